PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

COLAB_PYTHON ?= python3.13
COLAB_VENV := .venv-colab
# Which contract tests to run on Colab's stack, as pytest's -k; by default all.
COLAB_TESTS ?=

# The tests import a small part of what is installed, in many processes. So Python compiles just that, and once.
unexport PYTHONDONTWRITEBYTECODE
INSTALL_LAZILY := install --quiet --no-compile

.PHONY: run test test-colab lint

run: $(VENV)/installed
	$(BIN)/jaxufl sweep

test: $(VENV)/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses=4 --dist=worksteal

# jaxufl is not installed here, but by the notebook's own install cell.
test-colab:
	$(COLAB_PYTHON) -m venv --clear $(COLAB_VENV)
	$(COLAB_VENV)/bin/pip $(INSTALL_LAZILY) --requirement colab/stack.txt ipykernel nbclient pytest pytest-xdist
	$(COLAB_VENV)/bin/pytest -q tests/test_notebooks.py -k install_cell
	JAX_DISABLE_MOST_OPTIMIZATIONS=0 $(COLAB_VENV)/bin/pytest -q -n auto --maxprocesses=4 tests/test_contract.py -k "$(COLAB_TESTS)"

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PYTHONPATH=$(VENV)/numpy-types $(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/pip install --quiet --editable .
	touch $@

# With NumPy 2.6's types, mypy sometimes never ends. So it alone reads those of an older NumPy.
$(VENV)/installed-dev: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/pip $(INSTALL_LAZILY) --editable ".[dev]"
	$(BIN)/pip $(INSTALL_LAZILY) --upgrade --no-deps --target $(VENV)/numpy-types "numpy<2.5"
	touch $@
