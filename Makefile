PYTHON ?= python3
KAFKA_PORT ?= 9092
BIN := .venv/bin

.PHONY: demo test lint bench gpu kafka

demo: .venv/installed
	$(BIN)/oddframe demo $(ARGS)

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ARGS are for the first benchmark, which then runs alone.
bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed $(ARGS)
	$(if $(ARGS),,$(BIN)/python -m benchmarks.storage)

# Everything that needs a CUDA GPU.
gpu: .venv/installed-dev
	$(BIN)/pytest -m cuda
	$(BIN)/python -m benchmarks.models
	$(BIN)/python -m benchmarks.feed

kafka: .venv/installed-dev
	exec $(BIN)/python -m tests.support.kafka $(KAFKA_PORT)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[dev]'
	touch $@ .venv/installed
