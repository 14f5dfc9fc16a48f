PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: run test lint snapshots

run: .venv/app-installed
	$(BIN)/hierviz app $(FLAGS)

test: .venv/dev-installed
	$(BIN)/python -m pytest -n 2 --dist loadfile $(FLAGS)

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
