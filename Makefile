PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-flows test-operation test-pretrained lint wheel-check

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/twinbeat demo -w twinbeat-demo
	@echo "To put twinbeat on your PATH first: . $(BIN)/activate"

test: install
	$(BIN)/pytest -q -n 2 --dist loadfile --ignore tests/flows --ignore tests/meaning --ignore tests/operation

# Whole flows and commands, against a real Prefect server, and long runs of beats.
test-flows: install
	$(BIN)/pytest -q -n 2 --dist loadfile tests/flows tests/meaning

# These start `twinbeat up`, workers or a Dask cluster, or kill runs.
test-operation: install
	$(BIN)/pytest -q tests/operation

# An environment of its own, so that the main one stays without PyTorch.
.venv-pretrained/installed: pyproject.toml constraints.txt constraints-pretrained.txt
	$(PYTHON) -m venv .venv-pretrained
	.venv-pretrained/bin/pip install --quiet --no-compile --constraint constraints.txt \
		--constraint constraints-pretrained.txt --editable ".[pretrained]" hypothesis pytest
	touch $@

# The import comes first because the tests would skip without it.
test-pretrained: .venv-pretrained/installed
	.venv-pretrained/bin/python -c "import timm, transformers"
	.venv-pretrained/bin/pytest -q tests/pretrained

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# The demo, from a wheel installed outside the checkout.
wheel-check: install
	set -e; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir "$$away" .; \
	$(PYTHON) -m venv "$$away/venv"; \
	"$$away/venv/bin/pip" install --quiet --constraint constraints.txt "$$away"/twinbeat-*.whl; \
	cd "$$away"; venv/bin/twinbeat demo
