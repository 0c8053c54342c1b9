# Each target sets up what it needs in .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check --constraint constraints.txt
CPP_FILES = $(shell find precisionlab experiments/ascendc -name '*.h' -o -name '*.hpp' -o -name '*.cpp')

.PHONY: report test lint baseline-check nightly bench atlas lab lock

report: .venv/base.stamp
	$(BIN)/precisionlab run --out reports/standard

# Many tests start Python anew, which takes several times as long without bytecode.
test: export PYTHONDONTWRITEBYTECODE :=
test: export PYTHONPYCACHEPREFIX := $(CURDIR)/.venv/bytecode
test: .venv/dev.stamp .venv/compiler.stamp
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile --quiet

lint: .venv/dev.stamp .venv/compiler.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/python .ci/check_cpp.py

baseline-check: .venv/base.stamp
	$(BIN)/precisionlab run --out reports/standard --baseline reports/baseline.json

nightly: .venv/base.stamp
	$(BIN)/precisionlab run experiments/nightly.toml --out reports/nightly --history reports/history

bench: .venv/dev.stamp .venv/compiler.stamp
	set -e; for name in kernels sweep binades emulation references operators rows investigate scaling check \
		matmul startup first_verdict recording layers; do \
		$(BIN)/python experiments/benchmarks/$$name.py; done

atlas: .venv/base.stamp
	$(BIN)/precisionlab run experiments/atlas.toml --out reports/atlas
	$(BIN)/python experiments/atlas_page.py reports/atlas/results.json

lab: .venv/lab.stamp .venv/compiler.stamp
	$(BIN)/jupyter lab notebooks

lock:
	uv pip compile pyproject.toml --extra dev --extra cluster --extra lab --extra compiler --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt

.venv/base.stamp: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/dev.stamp: .venv/base.stamp
	$(INSTALL) --editable '.[dev,cluster]'
	touch $@

# The extra is large, so it is installed only where the system has no C++ compiler that works.
.venv/compiler.stamp: .venv/base.stamp
	$(BIN)/precisionlab doctor > /dev/null || $(INSTALL) --editable '.[compiler]'
	touch $@

.venv/lab.stamp: .venv/base.stamp
	$(INSTALL) --editable '.[lab]'
	touch $@

# Tests of torch tensors skip without it. torch is large, so only CI installs it unasked.
.venv/torch.stamp: .venv/base.stamp
	$(INSTALL) torch==2.13.0
	touch $@
