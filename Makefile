# Each target sets up what it needs in $(VENV). Only Python 3.11 or newer is assumed.
PYTHON ?= python3
VENV ?= .venv
TOOLS ?= $(VENV)/tools
LAB_FLAGS ?=
ifeq ($(OS),Windows_NT)
SCRIPTS := Scripts
else
SCRIPTS := bin
endif
BIN := $(VENV)/$(SCRIPTS)

.PHONY: demo test test-tools lint lab

demo: $(VENV)/.installed
	"$(BIN)/python" -m audit_helpers demo

test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 "$(BIN)/python" -m pytest -n 2 --dist loadfile

# Opt-in: installs Label Studio and Argilla's SDK, each in its own environment, and tries a plan's files in them.
test-tools: $(VENV)/.installed-dev $(TOOLS)/label-studio/.installed $(TOOLS)/argilla/.installed
	LABEL_STUDIO="$(abspath $(TOOLS))/label-studio/$(SCRIPTS)/label-studio" \
	ARGILLA_PYTHON="$(abspath $(TOOLS))/argilla/$(SCRIPTS)/python" \
	"$(BIN)/python" -m pytest tests/tools/plan/test_real_tools.py

# Argilla's SDK imports requests without requiring it.
$(TOOLS)/%/.installed:
	"$(PYTHON)" -m venv "$(@D)"
	"$(@D)/$(SCRIPTS)/python" -m pip install --quiet --disable-pip-version-check "$*" requests
	@touch "$@"

lint: $(VENV)/.installed-dev
	"$(BIN)/python" -m ruff check .
	"$(BIN)/python" -m ruff format --check .
	"$(BIN)/python" -m mypy

lab: $(VENV)/.installed-lab
	"$(BIN)/python" -m jupyterlab notebooks $(LAB_FLAGS)

$(VENV)/pyvenv.cfg:
	@"$(PYTHON)" -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed. Name one: make PYTHON=python3.12")'
	"$(PYTHON)" -m venv "$(VENV)"

$(VENV)/.installed: pyproject.toml | $(VENV)/pyvenv.cfg
	@echo "Installing into $(VENV). The first time takes a few minutes."
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --editable .
	@touch "$@"

$(VENV)/.installed-%: pyproject.toml | $(VENV)/pyvenv.cfg
	@echo "Installing into $(VENV). The first time takes a few minutes."
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch "$@" "$(VENV)/.installed"

# A half-made environment, as where Python's venv package is missing, must not pass for a whole one.
.DELETE_ON_ERROR:
