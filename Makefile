PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

# A file's tests share servers and runs. In the files' own order, the quick ones come last.
PYTEST := $(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder

# The tests start hundreds of processes, and each would compile the same modules again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run check test snapshots lint

run: .venv/app-installed
	$(BIN)/hierviz app $(FLAGS)

check: lint
	$(PYTEST) -m "not slow and not browser" $(FLAGS)

test: .venv/dev-installed
	$(PYTEST) $(FLAGS)

snapshots: .venv/dev-installed
	REWRITE_SNAPSHOTS=1 $(BIN)/python -m pytest tests/snapshots

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/app-installed: requirements.txt pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install -e .
	touch $@

.venv/dev-installed: requirements.txt pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install -e ".[dev,ray]"
	touch $@
