# Each target sets up its own virtual environment. All you need is Python 3.11+ and make.
PYTHON ?= python3
# No test lets litellm download its price list, as it does when it is imported first.
test test-oldest test-newest: export LITELLM_LOCAL_MODEL_COST_MAP = True
# `make test` runs every case. Set this to 1 to do so on the other versions too.
test-oldest test-newest: export PROVIDER_CASES_ONE_IN ?= 6

.PHONY: demo test test-oldest test-newest test-servers lint check-install bench

demo: .venv/.demo
	@.venv/bin/python examples/demo.py

test: .venv/.dev
	.venv/bin/python -m pytest -q -n 2 --dist loadfile

# Every dependency at its lower bound, on the tests that lean on them most.
test-oldest: .venv-oldest/.ready
	.venv-oldest/bin/python -m pytest -q -n 2 --dist loadfile \
		tests/providers tests/api tests/schema tests/learn tests/stores/test_formats.py \
		--ignore tests/providers/test_embedded.py

# Python 3.13, and whichever litellm is the newest today.
test-newest: | .venv-newest/bin/python
	.venv-newest/bin/python -m pip install -q --upgrade -e '.[test]' litellm
	.venv-newest/bin/python -m pytest -q -n 2 --dist loadfile tests/api tests/learn tests/providers \
		--ignore tests/providers/test_embedded.py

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

.venv/bin/python .venv-bench/bin/python .venv-oldest/bin/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "llmdef needs Python 3.11 or later. Try: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv $(@:/bin/python=)

.venv-newest/bin/python:
	python3.13 -m venv .venv-newest 2>/dev/null || \
		micromamba create -q -y -p "$(CURDIR)/.venv-newest" -c conda-forge python=3.13 pip

.venv-oldest/.ready: pyproject.toml | .venv-oldest/bin/python
	sed -nE '/^dependencies/,/^test =/p' pyproject.toml | grep -oE '[a-z-]+(\[[a-z]+\])?>=[0-9.]+' \
		| sed -E 's/(\[.*\])?>=/==/' > .venv-oldest/bounds.txt
	.venv-oldest/bin/python -m pip install -q -e '.[local,test]' -c .venv-oldest/bounds.txt
	@touch $@

.venv/.demo: pyproject.toml | .venv/bin/python
	.venv/bin/python -m pip install -q -e '.[local]'
	@touch $@

.venv/.dev: pyproject.toml | .venv/bin/python
	.venv/bin/python -m pip install -q -e '.[dev]'
	@touch $@

.venv-bench/.ready: pyproject.toml benchmarks/requirements.txt | .venv-bench/bin/python
	.venv-bench/bin/python -m pip install -q -e '.[learn]' -r benchmarks/requirements.txt
	@touch $@
