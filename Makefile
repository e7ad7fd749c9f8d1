PYTHON ?= python3
VENV ?= .venv
TORCH ?= 2.13.0
BIN := $(VENV)/bin

.PHONY: demo docs install lint test

demo: $(VENV)/installed
	$(BIN)/python tutorials/demo.py demo

docs: $(VENV)/installed
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs docs/_build/html

install: $(VENV)/installed

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: $(VENV)/installed
	$(MAKE) --jobs 2 docs lint
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile torch==$(TORCH) --editable ".[test]"
	@# pip would compile on one core. Some packages ship files for later Pythons, which fail and do no harm.
	$(BIN)/python -m compileall -qq -j0 -x /tests/ $(VENV) src || true
	touch $@
