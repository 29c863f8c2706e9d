PYTHON ?= python3
BIN := .venv/bin
FOLDERS := cli dialects indexing lowering normalize simulator testing

.PHONY: install demo test fuzz bench lint types

install: .venv/.installed

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/python examples/demo.py

test: install
	$(BIN)/pytest -q -n auto

# FUZZ_EXAMPLES=N sets the number of examples that each property gets.
fuzz: install
	HYPOTHESIS_PROFILE=long $(BIN)/pytest -q -n auto -m hypothesis

bench: install
	$(BIN)/python benchmarks/run.py $(BENCH_FLAGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy cannot see through the editable install, so it gets the package as a folder of links.
types: install
	mkdir -p build/typed/stickwise
	for folder in $(FOLDERS); do ln -sfn ../../../$$folder build/typed/stickwise/$$folder; done
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p stickwise
