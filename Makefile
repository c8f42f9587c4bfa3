PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint docs gpu

# Each demo gets a new folder, since a result is never replaced unasked.
demo: $(VENV)/.core
	$(BIN)/dynamics demo --out out/demo-$$(date +%Y%m%d-%H%M%S)

test: $(VENV)/.dev
	$(BIN)/pytest -n 2

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Search needs a server: python3 -m http.server --directory out/site
docs: $(VENV)/.docs
	$(BIN)/mkdocs build --strict

# Every CUDA test and benchmark. The table goes to out/gpu.md. Without a GPU both say so and skip.
gpu: $(VENV)/.dev
	HF_HUB_OFFLINE=1 $(BIN)/pytest tests/gpu/test_cuda.py
	HF_HUB_OFFLINE=1 $(BIN)/python validation/benchmarks/bench_gpu.py --out out/gpu.md

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.docs: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[docs]'
	touch $@ $(VENV)/.core

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[dev]'
	touch $@ $(VENV)/.core $(VENV)/.docs
