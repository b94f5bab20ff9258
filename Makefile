PYTHON ?= python3
CORPUS ?= ../shared/corpus
FUZZ_SECONDS ?= 60
WORK ?= .venv/benchmarks
BIN := .venv/bin

.PHONY: demo test installs fuzz weights

demo: .venv/.installed
	$(BIN)/backtrail demo

test: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/python -m compileall -q src
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

installs: .venv/.installed
	$(BIN)/python scripts/check_installs.py

fuzz: .venv/fuzz/.installed
	.venv/fuzz/bin/python -m fuzz --seconds $(FUZZ_SECONDS) $(if $(LOGS),--logs $(LOGS))

TRAINABLE := agentdojo agentdyn assebench coding odcv openagentsafety tau
ENGINE_PAIRS = $(shell sed -n 's/^engine_pairs = //p' src/backtrail/training/data/recipe.toml)

weights: .venv/.installed-dev
	$(BIN)/python scripts/train_sentence_models.py
	$(BIN)/python scripts/train_ranker.py $(CORPUS)
	$(BIN)/backtrail train evidence $(CORPUS) --out src/backtrail/judges/weights.json
	$(BIN)/backtrail train synth --out $(WORK)/synth --pairs $(ENGINE_PAIRS) --benchmark-pairs 0
	$(BIN)/backtrail train trace $(TRAINABLE:%=$(CORPUS)/%.jsonl*) $(WORK)/synth/train.jsonl --compact --out src/backtrail/judges/trace/shipped

include benchmarks/targets.mk

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@ .venv/.installed

.venv/fuzz/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(PYTHON) -m venv .venv/fuzz
	.venv/fuzz/bin/pip install --quiet --constraint constraints.txt --editable ".[chat,serve]" atheris schemathesis
	touch $@
