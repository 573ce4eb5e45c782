PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

# Without cached bytecode, every start spends seconds compiling its libraries again. Installing
# imports these once, which caches what is used in a fraction of the time of compiling everything.
unexport PYTHONDONTWRITEBYTECODE
WARM_UP := import agent.builtin.engine, agent.loop, fastembed, rebooking.config.processes, \
	rebooking.config.urls

.PHONY: install demo test test-postgresql test-sqlite check bench pins stored

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@echo "Installing into .venv" >&2
	@test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet --no-input "uv>=0.9,<1"; }
	@$(BIN)/uv pip install --quiet --python .venv --constraint constraints.txt --editable ".[dev]"
	@home=$$(mktemp -d); DESK_HOME=$$home $(BIN)/rebooking-desk shell --no-imports \
		--command "$(WARM_UP)" || true; rm -rf "$$home"
	@touch $@

demo: install
	@$(BIN)/rebooking-desk demo --port $(PORT)

# The two databases side by side. tests/shares.py says which tests run on which.
test: install
	@$(MAKE) --no-print-directory --jobs 2 --keep-going test-postgresql test-sqlite

test-postgresql:
	$(BIN)/pytest --share --numprocesses 2 --no-loadscope-reorder

# The system tests run the migrations on SQLite.
test-sqlite:
	TEST_DATABASE=sqlite $(BIN)/pytest --share --quiet --no-migrations

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# For only some of them: make bench ONLY="turn_loop startup"
bench: install
	@$(BIN)/uv pip install --quiet --python .venv --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python -m benchmarks $(ONLY)

# Run once for each release, after setting its version. Later releases must open what it stores.
stored: install
	$(BIN)/pytest --quiet tests/stored/make.py
	TEST_DATABASE=sqlite $(BIN)/pytest --quiet tests/stored/make.py

# Run after changing dependencies. Unlike a lock file, the result names no package index.
pins: install
	$(BIN)/uv pip compile --quiet pyproject.toml --universal --all-extras --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt
