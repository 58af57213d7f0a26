PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow test-release lint check notebooks

demo: $(VENV)/.all
	$(BIN)/python examples/demo.py $(ARGS)

# The tests run side by side, and the maths libraries' idle threads would spin on each other's cores.
PYTEST := OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist worksteal

# Syncing and deleting thousands of small stores is slow on a disk, so they go in memory if it has 2 GB to spare.
# The slow tests, which kill processes and share folders between them, stay on the disk.
IN_MEMORY = $(shell df -Pk /dev/shm 2>/dev/null | awk 'NR == 2 && $$4 > 2000000 { print "TMPDIR=/dev/shm" }')

test: $(VENV)/.test
	$(IN_MEMORY) $(PYTEST) -o tmp_path_retention_count=1 -m "not slow" $(ARGS)

test-slow: $(VENV)/.test
	$(PYTEST) -m "slow and not release" $(ARGS)

test-release: $(VENV)/.test
	$(PYTEST) -m release $(ARGS)

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: test test-slow lint

notebooks: $(VENV)/.test
	$(BIN)/python tests/saved_notebooks.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Retentive needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv $(VENV)

# A stamp for each extra that has been installed.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
