PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TENSORRT_10 := ==10.16.*; python_version < "3.14"
TENSORRT_11 := ==11.5.*

.PHONY: demo test soak lint bench bindings docs

demo: $(VENV)/.installed
	$(BIN)/airwatch demo $(ARGS)

test: $(VENV)/.installed
	$(BIN)/pytest --numprocesses 3 --dist worksteal $(ARGS)

soak: $(VENV)/.installed
	$(BIN)/pytest -m soak $(ARGS)

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p airwatch
	$(BIN)/lint-imports

bench: $(VENV)/.installed
	$(BIN)/airwatch bench $(ARGS)

docs: $(VENV)/.installed
	$(BIN)/python tests/wire_page.py

# NVIDIA's Python bindings, without TensorRT itself. The tests compare their stand-in with them.
# TensorRT 10 has none for Python 3.14.
bindings: $(VENV)/tensorrt-10 $(VENV)/tensorrt-11

$(VENV)/tensorrt-%: | $(VENV)/.installed
	$(BIN)/pip install --quiet --no-deps --target $@ 'tensorrt-cu12-bindings$(TENSORRT_$*)'

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
