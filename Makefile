PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
PYTEST := $(BIN)/pytest --quiet --numprocesses auto --maxprocesses 8 --dist loadfile --no-loadscope-reorder

# Without cached bytecode, every start spends seconds compiling its libraries again. Installing
# imports these once, which caches what is used in a fraction of the time of compiling everything.
unexport PYTHONDONTWRITEBYTECODE
WARM_UP := import agent.runtime.loop, onnx, onnxruntime, tokenizers, rebooking.config.processes, \
	rebooking.config.urls

.PHONY: install demo test test-all check messages bench train pins stored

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

# The everyday tests, on SQLite. They need no services. The tests of stored releases still migrate.
test: install
	TEST_DATABASE=sqlite $(PYTEST) --no-migrations -m "not slow and not postgresql"

# Every test, on PostgreSQL. The tests start it themselves, as they do Redis and Chromium.
# For only some of them: make test-all ONLY="approvals or stored"
test-all: install
	$(PYTEST) -m "not sqlite" -k "$(ONLY)"

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Run after changing what passengers read, and again after translating it. It needs GNU gettext.
messages: install
	$(BIN)/python manage.py makemessages --all
	$(BIN)/python manage.py compilemessages --ignore .venv

# For only some of them: make bench ONLY="turn_loop startup"
bench: install
	@$(BIN)/uv pip install --quiet --python .venv --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python -m benchmarks $(ONLY)

# Run after changing training/examples/. It takes about an hour and a half, and installs PyTorch.
# For only one classifier: make train ONLY=english, or ONLY=multilingual
train: install
	@$(BIN)/uv pip install --quiet --python .venv --group train
	$(BIN)/python -m training $(ONLY)

# Run once for each release, after setting its version. Later releases must open what it stores.
stored: install
	$(BIN)/pytest --quiet tests/stored/make.py
	TEST_DATABASE=sqlite $(BIN)/pytest --quiet tests/stored/make.py

# Run after changing dependencies. Unlike a lock file, the result names no package index.
pins: install
	$(BIN)/uv pip compile --quiet pyproject.toml --universal --all-extras --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt
