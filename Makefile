PYTHON ?= python3
CORPUS ?= ../shared/corpus
BIN := .venv/bin

.PHONY: demo test weights benchmark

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
	$(BIN)/backtrail train evidence $(CORPUS) --out src/backtrail/judges/weights.json

benchmark: .venv/.installed-dev
	$(BIN)/python benchmarks/accuracy.py $(CORPUS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@ .venv/.installed
