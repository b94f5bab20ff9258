PYTHON ?= python3
CORPUS ?= ../shared/corpus
BIN := .venv/bin
WORK ?= .venv/benchmarks
TRAINABLE := agentdojo agentdyn assebench coding odcv openagentsafety tau
ENGINE_PAIRS = $(shell sed -n 's/^engine_pairs = //p' src/backtrail/training/data/recipe.toml)

.PHONY: demo test weights benchmark trace trace-published provenance speed guard worlds audit training generative rl rubrics circuits

demo: .venv/.installed
	$(BIN)/backtrail demo

test: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/python -m compileall -q src
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

weights: .venv/.installed-dev
	$(BIN)/python scripts/train_sentence_models.py
	$(BIN)/python scripts/train_ranker.py $(CORPUS)
	$(BIN)/backtrail train evidence $(CORPUS) --out src/backtrail/judges/weights.json
	$(BIN)/backtrail train synth --out $(WORK)/synth --pairs $(ENGINE_PAIRS) --benchmark-pairs 0
	$(BIN)/backtrail train trace $(TRAINABLE:%=$(CORPUS)/%.jsonl*) $(WORK)/synth/train.jsonl --compact --out src/backtrail/judges/trace/shipped

benchmark: .venv/.installed-dev
	$(BIN)/python benchmarks/accuracy.py $(CORPUS)

trace: .venv/.installed-dev
	$(BIN)/python benchmarks/trace_compact.py $(CORPUS) $(WORK)/compact
	$(BIN)/python benchmarks/long_horizon.py $(CORPUS) $(WORK)/compact

trace-published: .venv/.installed-dev
	$(BIN)/python benchmarks/trace_published.py $(CORPUS) $(WORK)/published

provenance: .venv/.installed-dev
	$(BIN)/python benchmarks/provenance.py $(CORPUS)
	$(BIN)/python benchmarks/why_speed.py $(CORPUS)

speed: .venv/.installed .venv/inspect-scout/.installed
	$(BIN)/python benchmarks/speed.py $(CORPUS) --scout .venv/inspect-scout/bin/python

guard: .venv/.installed-dev .venv/invariant-ai/.installed
	$(BIN)/python benchmarks/guard_accuracy.py $(CORPUS) --samples $(CORPUS)/../samples
	$(BIN)/python benchmarks/guard_speed.py $(CORPUS) --invariant .venv/invariant-ai/bin/python
	$(BIN)/python benchmarks/guard_server.py

worlds: .venv/.installed
	$(BIN)/python benchmarks/world_figures.py

audit: .venv/.installed
	$(BIN)/python benchmarks/audit_figures.py

training: .venv/.installed-dev
	$(BIN)/python benchmarks/synth_figures.py
	$(BIN)/python benchmarks/adapting.py $(CORPUS)
	$(BIN)/python benchmarks/purification.py $(CORPUS)

generative: .venv/.installed-dev
	$(BIN)/python benchmarks/purification_lora.py $(CORPUS) $(WORK)/purification
	$(BIN)/python benchmarks/generative_guard.py $(CORPUS) $(WORK)/generative

rl: .venv/.installed-dev
	$(BIN)/python benchmarks/rl_policy.py
	$(BIN)/python benchmarks/rl_trl.py $(WORK)/trl

rubrics: .venv/.installed-dev
	$(BIN)/python benchmarks/rubric_figures.py

circuits: .venv/.installed-dev
	$(BIN)/python benchmarks/circuit_figures.py $(CORPUS) $(WORK)/circuits
	$(BIN)/python benchmarks/steer_figures.py $(WORK)/circuits
	$(BIN)/python benchmarks/locate_figures.py $(WORK)/locate

# The tools that Backtrail is timed against bring many packages, so each is kept apart.
.venv/%/.installed: constraints.txt | $(BIN)/pip
	$(PYTHON) -m venv .venv/$*
	.venv/$*/bin/pip install --quiet --constraint constraints.txt $*
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@ .venv/.installed
