PYTHON ?= python3
CORPUS ?= ../shared/corpus
BIN := .venv/bin

.PHONY: demo test weights benchmark provenance speed

demo: .venv/.installed
	$(BIN)/backtrail demo

test: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/pytest

weights: .venv/.installed-dev
	$(BIN)/python scripts/train_sentence_models.py
	$(BIN)/python scripts/train_ranker.py $(CORPUS)
	$(BIN)/backtrail train evidence $(CORPUS) --out src/backtrail/judges/weights.json

benchmark: .venv/.installed-dev
	$(BIN)/python benchmarks/accuracy.py $(CORPUS)

provenance: .venv/.installed-dev
	$(BIN)/python benchmarks/provenance.py $(CORPUS)
	$(BIN)/python benchmarks/why_speed.py $(CORPUS)

speed: .venv/.installed .venv/scout/.installed
	$(BIN)/python benchmarks/speed.py $(CORPUS) --scout .venv/scout/bin/python

# The tool that the scan is timed against brings many packages, so it is kept apart.
.venv/scout/.installed: constraints.txt | $(BIN)/pip
	$(PYTHON) -m venv .venv/scout
	.venv/scout/bin/pip install --quiet --constraint constraints.txt inspect-scout
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@ .venv/.installed
