# Every target first builds the virtual environment, with the Python of .python-version or else a newer one.
VENV = .venv
_least := $(shell cat .python-version)
# Asked from another folder, since pyenv would refuse every name here if it lacked that version.
_python = $(shell cd / && for each in python$(_least) python3 python3.15; do $$each -c '$(_new_enough); print(sys.executable)' 2>/dev/null && break; done)
_new_enough = import sys; sys.version_info < tuple(map(int, "$(_least)".split("."))) and sys.exit(1)
PYTHON = $(if $(VENV),$(or $(_python),python3),python3)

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

_ready := $(if $(VENV),$(VENV)/installed,python)
_ready_to_test := $(if $(VENV),$(VENV)/installed-tests,python)
_run := $(if $(VENV),$(VENV)/bin/python,$(PYTHON)) -m
_install := $(_run) pip install --quiet --no-compile --constraint constraints.txt
# Use this checkout's code, even if the environment has another installed.
_here := PYTHONPATH="$$PWD:$$PWD/notebooks$${PYTHONPATH:+:$$PYTHONPATH}"

.PHONY: help $(_commands) test test-browser test-package install python

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile
	@echo "Add VENV= to any of them to use the active environment, such as conda's, in place of $(VENV)."

figures: ## Run the notebooks [PROFILE=quick|paper|extended] [DATASETS=a,b] [NOTEBOOKS=a,b] [any parameter of theirs: K=6 Jr=8]
bench: ## Measure speed and memory [DATASETS=a,b]
compare: ## Compare methods on your labelled rows: DATA=my.csv LABEL=outcome [IGNORE=a,b] [METHODS=a,b]
label: ## Label your rows in a notebook: DATA=my.csv[,more.ris] [LABEL=outcome] [IGNORE=a,b] [ANNOTATOR=ann] [OVERLAP=0.1] [FIND=class] [RECALL=0.9] [HIGHLIGHT=a,b]
lab: ## Open the notebooks in JupyterLab [ALLOW_ROOT=1] [IP=0.0.0.0] [PORT=8888]
notebooks: ## Refresh the outputs stored in the notebooks [NOTEBOOKS=a,b]

$(_commands): $(_ready)
	@$(_here) $(_run) support.runner $@

test: $(_ready_to_test) ## Run ruff, mypy, import-linter, pytest, the doctests and nbval
	$(_run) ruff check
	$(_run) ruff format --check
	$(_run) mypy
	$(if $(VENV),$(VENV)/bin/)lint-imports --no-logo
	$(_here) $(_run) pytest -q -n auto --dist loadfile --doctest-modules --nbval-lax --nbval-current-env tests notebooks caal_core

test-browser: $(_ready_to_test) ## Test the labelling widget in Chromium, which must be on the PATH
	$(_run) pytest -q -m browser

test-package: $(_ready_to_test) ## Install the wheel on the newest Python here, with no extras, and try the result
	$(_run) pytest -q -m package

install: $(_ready_to_test) ## Only build the virtual environment

_too_old = $(error Python $(_least) or newer is needed. Install it, or name it: make PYTHON=/path/to/python)
_check = $(if $(shell $(PYTHON) -c '$(_new_enough); print(1)' 2>/dev/null),,$(_too_old))

python:
	@$(_check)

# The text extra is taken where onnxruntime has a wheel. An environment of ours on an older Python is replaced.
$(VENV)/installed: pyproject.toml constraints.txt
	@$(_check)
	@$(VENV)/bin/python -c '$(_new_enough); import pip' 2>/dev/null || $(PYTHON) -m venv $(if $(wildcard $@),--clear) $(VENV)
	@echo "Installing into $(VENV), which takes a minute."
	@text=$$($(_install) --dry-run --no-deps --only-binary :all: onnxruntime >/dev/null 2>&1 && echo ,text); \
		$(_install) --editable ".[notebooks,peers,cluster$$text]"
	@touch $@

# imbalanced-learn works with our scikit-learn, but does not say so yet.
$(VENV)/installed-tests: $(VENV)/installed
	$(_install) --editable ".[test]"
	$(_install) --no-deps imbalanced-learn sklearn-compat
	@touch $@
