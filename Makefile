PYTHON ?= python3
BIN := .venv/bin
FOLDERS := cli core figures formats learn problems solvers
MODULES := $(sort $(wildcard *.py) $(shell find $(FOLDERS) -name '*.py'))

# A strict editable install links each module, so it is redone when the list of modules changes.
STAMP := $(shell echo $(MODULES) | cksum | cut -d ' ' -f 1)
INSTALL := $(BIN)/python -m pip install --quiet --config-settings editable_mode=strict

.PHONY: demo test test-databases test-oldest test-newest lint docs wheel benchmark

demo: .venv/plain-$(STAMP)
	$(BIN)/lecam features examples/flights_route_delay.csv -k 4 --noise-floor 0 --estimate 0
	@echo
	$(BIN)/lecam bound --loss '0,1;4,0' --channel '0.8,0.1,0.1;0.1,0.4,0.5' --input-prior 0.5,0.5
	@echo
	$(BIN)/lecam modes examples/flights_route_delay.csv -k 2 | sed -n 1,5p
	@echo
	$(BIN)/lecam figures --out demo-output > /dev/null
	@echo "The figures are in demo-output/."

test: .venv/dev-$(STAMP)
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 tests

test-databases: .venv/databases-$(STAMP)
	bash .ci/test-databases $(BIN)/pytest -q tests/formats/test_databases.py

test-oldest:
	bash .ci/test-versions 3.11 lowest-direct

test-newest:
	bash .ci/test-versions 3.14 highest

lint: .venv/dev-$(STAMP)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict -p lecam
	$(BIN)/lint-imports

docs: .venv/dev-$(STAMP)
	$(BIN)/mkdocs build --strict --quiet

wheel: .venv/dev-$(STAMP)
	bash .ci/check-wheel $(BIN)/python

benchmark: .venv/benchmark-$(STAMP)
	$(BIN)/python benchmarks/run.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/plain-$(STAMP): pyproject.toml | $(BIN)/python
	$(INSTALL) -e .
	touch $@

.venv/%-$(STAMP): pyproject.toml | $(BIN)/python
	$(INSTALL) -e '.[$*]'
	touch $@ .venv/plain-$(STAMP)
