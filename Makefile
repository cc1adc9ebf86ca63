PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PACKAGES := daemon drivers hardware_sim processing ui
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: demo test torch lint types hooks bench windows constraints

demo: $(VENV)/.run
	$(BIN)/footfall demo --walks 6

test: $(VENV)/.test
	$(BIN)/pytest --numprocesses 3 --dist loadfile

# After this, `make test` also runs the tests of training.
torch: $(VENV)/.torch

lint: types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy needs the directories under their installed names, which a link inside the environment provides.
types: $(VENV)/.lint $(VENV)/.test $(VENV)/.torch
	ln -sfn $(CURDIR) $(VENV)/footfall
	cd $(VENV) && bin/mypy --config-file footfall/pyproject.toml $(PACKAGES:%=-p footfall.%)

hooks: $(VENV)/.lint
	$(BIN)/pre-commit install

bench: $(VENV)/.test
	$(BIN)/python benchmarks/run.py

# The headless demo and the tests, in Windows Python under Wine. TESTS selects a subset.
windows: $(VENV)/.test
	$(BIN)/python tests/under_wine.py $(VENV)/windows $(TESTS)

# Pins the versions installed in $(VENV). torch pins its own CUDA packages, which differ between its builds.
constraints:
	echo "# The tested versions. Regenerate with: make constraints" > constraints.txt
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip \
	| grep -Ev '^(cuda|nvidia|triton)' | sed 's/+.*//' >> constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.test: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --group test --editable ".[dask,mqtt,lsl,health,osdp,postgres,web]"
	$(INSTALL) --upgrade --target $(VENV)/pyosdp osdp==1.6  # an independent panel, whose module name clashes
	touch $@ $(VENV)/.run

$(VENV)/.lint: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --group lint
	touch $@

# The default Linux build of torch includes CUDA, so PyTorch's CPU build is tried first.
$(VENV)/.torch: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --no-deps --retries 0 --index-url https://download.pytorch.org/whl/cpu torch 2>/dev/null \
	|| echo "No CPU build of torch was found. The default Linux build is a download of about 3 GB."
	$(INSTALL) --editable ".[train]"
	touch $@
