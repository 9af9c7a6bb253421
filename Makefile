PYTHON ?= python3
BIN := .venv/bin
# uv is installed with any python3. It then selects the interpreter that .python-version names.
UV := .uv/bin/uv

# uv installs no bytecode, so each large library would otherwise recompile at every start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-fast lint benchmark constraints

demo: .venv/.demo
	$(BIN)/starwise demo

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist loadgroup

# Skips the tests that tests/conftest.py marks as slow.
test-fast: .venv/.dev
	$(BIN)/pytest -n 2 --dist loadgroup -m "not slow"

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# DATA holds data/ and data-extra/; see docs/benchmarks.md.
benchmark: .venv/.peers
	$(BIN)/python -m benchmarks $(DATA)

constraints: $(UV)
	$(UV) pip compile -q pyproject.toml --all-extras --universal --upgrade \
		--no-header --no-annotate -o constraints.txt

$(UV):
	$(PYTHON) -m venv .uv
	.uv/bin/python -m pip install -q uv

.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv -q --clear .venv

.venv/.demo .venv/.dev .venv/.peers: .venv/.%: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(UV) pip install -q --python $(BIN)/python -c constraints.txt -e '.[demo,$*]'
	touch $@
