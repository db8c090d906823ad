# Every target first builds the virtual environment, which needs only Python 3.11 or newer.
PYTHON = python3
VENV = .venv

# A NAME=value typed after make is a setting for the command, unless it is plainly for the environment.
# It travels as an environment variable, so that neither make nor the shell reads the value.
_environment := CAAL_% HF_% DASK_% JUPYTER_% LOKY_% NUMBA_% PIP_% PYTEST_% %_NUM_THREADS %_PROXY %_proxy
_typed := $(foreach _name,$(.VARIABLES),$(if $(findstring command line,$(origin $(_name))),$(_name)))
_settings := $(filter-out PYTHON VENV $(_environment),$(_typed))
$(foreach _name,$(_settings),$(eval export MAKE_SETTING_$(_name) := $$(value $(_name)))$(eval unexport $(_name)))

# These targets check their own settings. The others take none.
_commands := figures bench compare label lab notebooks
ifneq ($(if $(filter $(_commands),$(MAKECMDGOALS)),,$(_settings)),)
$(error Unknown setting $(_settings). Only these targets take settings: $(_commands))
endif

_ready := $(if $(VENV),$(VENV)/installed)
_run := $(if $(VENV),$(VENV)/bin/python,$(PYTHON)) -m
# Use this checkout's code, even if the environment has another installed.
_here := PYTHONPATH="$$PWD:$$PWD/notebooks$${PYTHONPATH:+:$$PYTHONPATH}"

.PHONY: help $(_commands) test test-browser test-package install

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile
	@echo "Add VENV= to any of them to use the active environment, such as conda's, in place of $(VENV)."

figures: ## Run the notebooks [PROFILE=quick|paper|extended] [DATASETS=a,b] [NOTEBOOKS=a,b] [any parameter of theirs: K=6 Jr=8]
bench: ## Measure speed and memory [DATASETS=a,b]
compare: ## Compare methods on your labelled rows: DATA=my.csv LABEL=outcome [IGNORE=a,b] [METHODS=a,b]
label: ## Label your rows in a notebook: DATA=my.csv [LABEL=outcome] [IGNORE=a,b]
lab: ## Open the notebooks in JupyterLab [ALLOW_ROOT=1] [IP=0.0.0.0] [PORT=8888]
notebooks: ## Refresh the outputs stored in the notebooks [NOTEBOOKS=a,b]

$(_commands): $(_ready)
	@$(_here) $(_run) support.runner $@

test: $(_ready) ## Run ruff, mypy, pytest, the doctests and nbval
	$(_run) ruff check
	$(_run) ruff format --check
	$(_run) mypy
	$(if $(VENV),$(VENV)/bin/)lint-imports --no-logo
	$(_here) $(_run) pytest -q -n auto --dist loadfile --doctest-modules --nbval-lax --nbval-current-env tests notebooks caal_core

test-browser: $(_ready) ## Test the labelling widget in Chromium, which must be on the PATH
	$(_run) pytest -q -m browser

test-package: $(_ready) ## Install from a wheel and from git, with no extras, and try the result
	$(_run) pytest -q -m package

install: $(_ready) ## Only build the virtual environment

$(VENV)/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=...")'
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(_run) pip install --quiet --no-compile --constraint constraints.txt --editable ".[notebooks,cluster,peers,text,test]"
	touch $@
