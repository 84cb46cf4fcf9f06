# Each target sets up its own virtual environment. All you need is Python 3.11+ and make.
PYTHON ?= python3

.PHONY: demo test test-servers lint check-install bench

demo: .venv/.demo
	@.venv/bin/python examples/demo.py

test: .venv/.dev
	.venv/bin/python -m pytest -q -n 2 --dist loadfile

test-servers: .venv/.dev
	.venv/bin/python -m pytest -q -m servers

lint: .venv/.dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy --strict src

check-install: .venv/.dev
	.venv/bin/python scripts/check_install.py

bench: .venv-bench/.ready
	.venv-bench/bin/python -m benchmarks $(PARTS)

.venv/bin/python .venv-bench/bin/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "llmdef needs Python 3.11 or later. Try: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv $(@:/bin/python=)

.venv/.demo: pyproject.toml | .venv/bin/python
	.venv/bin/python -m pip install -q -e '.[local]'
	@touch $@

.venv/.dev: pyproject.toml | .venv/bin/python
	.venv/bin/python -m pip install -q -e '.[dev]'
	@touch $@

.venv-bench/.ready: pyproject.toml benchmarks/requirements.txt | .venv-bench/bin/python
	.venv-bench/bin/python -m pip install -q -e . -r benchmarks/requirements.txt
	@touch $@
