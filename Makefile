PYTHON ?= python3
VENV ?= .venv
TORCH ?= 2.13.0
BIN := $(VENV)/bin

.PHONY: demo docs test

demo: $(VENV)/installed
	$(BIN)/python tutorials/demo.py demo

docs: $(VENV)/installed
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs docs/_build/html

test: docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet torch==$(TORCH) --editable ".[test]"
	touch $@
