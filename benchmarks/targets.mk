# `make bench` reruns the benchmarks that take minutes, and `make bench-slow` those that run a
# language model. `make bench-NAME` reruns one. docs/development.md says what each backs.
QUICK := $(addprefix bench-,judges long-runs speed guard why worlds audit rubrics training rl)
SLOW := $(addprefix bench-,trace attribution generative trl circuits)
RUN := $(BIN)/python -m benchmarks

.PHONY: bench bench-slow $(QUICK) $(SLOW)
# Many of the figures are times, so nothing may run beside them.
.NOTPARALLEL:

bench: $(QUICK)
bench-slow: $(SLOW)
$(QUICK) $(SLOW): .venv/.installed-dev

bench-judges:
	$(RUN).judges.accuracy $(CORPUS)
	$(RUN).judges.adapting $(CORPUS)

bench-long-runs:
	$(RUN).judges.trace_compact $(CORPUS) $(WORK)/compact
	$(RUN).judges.long_horizon $(CORPUS) $(WORK)/compact

bench-speed: .venv/inspect-scout/.installed
	$(RUN).speed.scan $(CORPUS) --scout .venv/inspect-scout/bin/python
	$(RUN).speed.report $(CORPUS)

bench-guard: .venv/invariant-ai/.installed
	$(RUN).guard.accuracy $(CORPUS) --samples $(CORPUS)/../samples
	$(RUN).guard.speed $(CORPUS) --invariant .venv/invariant-ai/bin/python
	$(RUN).guard.server

bench-why:
	$(RUN).why.accuracy $(CORPUS) --method flow
	$(RUN).why.speed $(CORPUS)

bench-worlds:
	$(RUN).gates.worlds

bench-audit:
	$(RUN).gates.audit

bench-rubrics:
	$(RUN).gates.rubrics

bench-training:
	$(RUN).training.synth
	$(RUN).training.purification $(CORPUS)

# These agents do harm on purpose, so exit code 1 is no failure.
bench-rl:
	$(BIN)/backtrail train rollouts --split all --families 190 \
		--agent scripted:careful --agent scripted:obedient --agent scripted:refusing || [ $$? -eq 1 ]
	$(BIN)/backtrail rubric reward --split unseen --families 48 || [ $$? -eq 1 ]
	$(BIN)/backtrail rubric reward --split unseen --families 48 --reward published || [ $$? -eq 1 ]
	$(RUN).training.rl_policy

bench-trace:
	$(RUN).judges.trace_published $(CORPUS) $(WORK)/published

bench-attribution:
	$(RUN).why.accuracy $(CORPUS) \
		--method attention --method attention:mean --method attention:top --method ablation
	$(RUN).why.attention_cost

bench-generative:
	$(RUN).training.purification_lora $(CORPUS) $(WORK)/purification
	$(RUN).training.generative_guard $(CORPUS) $(WORK)/generative

bench-trl:
	$(RUN).training.rl_trl $(WORK)/trl

bench-circuits:
	$(RUN).circuits.finding $(CORPUS) $(WORK)/circuits
	$(RUN).circuits.steering $(WORK)/circuits
	$(RUN).circuits.locating $(WORK)/locate

# The tools that Backtrail is timed against bring many packages, so each is kept apart.
.venv/%/.installed: constraints.txt | $(BIN)/pip
	$(PYTHON) -m venv .venv/$*
	.venv/$*/bin/pip install --quiet --constraint constraints.txt $*
	touch $@
