# Each target makes the virtual environment that it needs.
PYTHON ?= python3
DEMO_MODEL ?= hf:HuggingFaceTB/SmolLM2-360M-Instruct
TORCH ?= torch==2.13.0

.PHONY: demo test lint test-browser test-models test-packaging bench simulate

demo: .venv-local/ready
	.venv-local/bin/pytest --model=$(DEMO_MODEL) --eval-judge=$(DEMO_MODEL) \
		--eval-data=starter --eval-limit=4 --html=report.html \
		--eval-generation-config='{"max_tokens": 120}' --eval-judge-config='{"max_tokens": 40}'

test: .venv/ready
	.venv/bin/pytest -n2 --dist=worksteal

lint: .venv/ready
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

test-browser test-packaging: test-%: .venv/ready
	.venv/bin/pytest -m $*

test-models: .venv-local/ready
	.venv-local/bin/pip install --quiet '$(TORCH)' 'transformers[serving]' --editable '.[test]'
	.venv-local/bin/pytest -m real_model

bench simulate: export EVALBENCH_FIXTURES ?= ../shared

bench: .venv-bench/ready .venv-evalscope/ready
	.venv-bench/bin/python -m benchmarks.speed --evalscope=.venv-evalscope/bin/evalscope

simulate: .venv-bench/ready
	.venv-bench/bin/python -m benchmarks.simulation

.venv/ready: PACKAGES = --editable '.[test,lint]'
.venv-local/ready: PACKAGES = '$(TORCH)' --editable '.[local]'
.venv-bench/ready: PACKAGES = --editable .
.venv-evalscope/ready: PACKAGES = evalscope

%/ready: pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/pip install --quiet --disable-pip-version-check $(PACKAGES)
	touch $@
