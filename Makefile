# Each target sets up $(VENV) first. To choose the Python: make test PYTHON=python3.13 VENV=.venv-new
PYTHON ?= python3
VENV ?= .venv

BIN := $(VENV)/bin
READY := $(VENV)/.ready
# The tests already use every core.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 VECLIB_MAXIMUM_THREADS=1
# Where Python may not write its own bytecode, every start would take seconds longer.
BYTECODE := $(if $(PYTHONDONTWRITEBYTECODE),--compile-bytecode)

.PHONY: help setup demo serve test lint docs

help:
	@echo "make demo    simulate loan applicants, into results/demo"
	@echo "make serve   start the dashboard"
	@echo "make test    run the tests; ARGS='-k network' goes to pytest"
	@echo "make lint    check style, types and the direction of imports"
	@echo "make docs    build the manual as a searchable site, in site/"
	@echo "make setup   only install, into $(VENV)"

setup: $(READY)

demo: $(READY)
	$(BIN)/gameable run lending --out results/demo

serve: $(READY)
	$(BIN)/gameable serve

test: $(READY)
	$(ONE_THREAD) $(BIN)/python -P -m pytest -q -n logical --dist loadfile $(ARGS)

docs: $(READY)
	$(BIN)/python docs/generate.py
	$(BIN)/mkdocs build --quiet --strict

# mypy takes the folders of scripts one at a time, since their file names may repeat.
lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	for scripts in $(wildcard server.py examples benchmarks docs); do $(BIN)/mypy $$scripts || exit; done
	PYTHONPATH=.typing $(BIN)/lint-imports --no-logo

# uv is several times faster, but only pip reads a mirror or certificate from pip's own settings.
$(READY): requirements.lock pyproject.toml | $(BIN)/pip3
	@echo "Installing into $(VENV)"
	@{ $(BIN)/python -m pip install -q --disable-pip-version-check uv \
		&& $(BIN)/uv pip install -q $(BYTECODE) --python $(BIN)/python -r requirements.lock -e .; } \
		|| { echo "Trying again with pip" && $(BIN)/python -m pip install -q -r requirements.lock -e .; }
	@$(BIN)/python -m compileall -q src core data agents model batch views dashboard
	@touch $@

$(BIN)/pip3:
	@test -x $(BIN)/python || $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "gameable needs Python 3.11 or newer, and $(PYTHON) is older or missing."; \
		echo "Name another, as in: make $(MAKECMDGOALS) PYTHON=python3.12"; exit 1; } >&2
	@test -x $(BIN)/python || $(PYTHON) -m venv --without-pip $(VENV)
	@$(BIN)/python -m ensurepip >/dev/null || { \
		echo "This Python cannot install pip. On Debian or Ubuntu: sudo apt install python3-venv"; exit 1; } >&2
