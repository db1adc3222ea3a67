# Each target makes the virtual environment that it needs.
PYTHON ?= python3
DEMO_MODEL ?= hf:HuggingFaceTB/SmolLM2-360M-Instruct
TORCH ?= torch==2.13.0
RELEASED ?= 30e530b
DATA ?= $(firstword $(wildcard $(or $(EVALBENCH_FIXTURES),../shared)/official) evalbench-data)
LOWEST = $(shell sed -n '/^dependencies/,/^]/s/ *"\([^[]*\).*>=\([0-9.]*\).*/\1==\2/p' pyproject.toml)

.PHONY: demo test lint test-lowest test-browser test-models test-packaging test-lm-eval bench bench-local simulate

# Near temperature 0, so small a model rates every emotion 0, which is unreadable.
demo: .venv-local/ready
	.venv-local/bin/pytest --model=$(DEMO_MODEL) --eval-judge=$(DEMO_MODEL) \
		--eval-data=starter --eval-limit=6 --html=report.html \
		--eval-generation-config='{"max_tokens": 120, "temperature": 0.5}' \
		--eval-judge-config='{"max_tokens": 40}'

test: .venv/ready
	.venv/bin/pytest -n2 --dist=worksteal

# With each dependency at the lowest version that pyproject.toml allows.
test-lowest: .venv-lowest/ready
	.venv-lowest/bin/pytest -n2 --dist=worksteal

lint: .venv/ready
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

test-browser test-packaging: test-%: .venv/ready
	.venv/bin/pytest -m $*

test-lm-eval: .venv/ready .venv-lm-eval/ready
	LM_EVAL=$(CURDIR)/.venv-lm-eval/bin/lm-eval .venv/bin/pytest -m other_tool

test-models: .venv-local/ready
	.venv-local/bin/pip install --quiet '$(TORCH)' 'transformers[serving]' --editable '.[test]'
	.venv-local/bin/pytest -m real_model

bench: .venv-bench/ready .venv-evalscope/ready .venv-lm-eval/ready .venv-released/ready $(DATA)
	.venv-bench/bin/python -m measurements.speed --data=$(DATA) \
		--evalscope=.venv-evalscope/bin/evalscope --lm-eval=.venv-lm-eval/bin/lm-eval \
		--released=.venv-released/bin/python

bench-local: .venv-local/ready $(DATA)
	.venv-local/bin/python -m measurements.local --data=$(DATA)

evalbench-data: | .venv-bench/ready
	.venv-bench/bin/evalbench fetch $@ --datasets=eq_bench,arena_hard,gsm8k,mmlu_pro

simulate: export EVALBENCH_FIXTURES ?= ../shared
simulate: .venv-bench/ready
	.venv-bench/bin/python -m measurements.simulation
	.venv-bench/bin/python -m measurements.pass_fail
	.venv-bench/bin/python -m measurements.broken
	.venv-bench/bin/python -m measurements.rule_out
	.venv-bench/bin/python -m measurements.small_drops

.venv/ready: PACKAGES = --editable '.[test,lint]'
.venv-lowest/ready: PACKAGES = $(LOWEST) pyarrow==15.0.0 --editable '.[test]'
.venv-local/ready: PACKAGES = '$(TORCH)' --editable '.[local]'
.venv-bench/ready: PACKAGES = --editable .
.venv-evalscope/ready: PACKAGES = evalscope
.venv-lm-eval/ready: PACKAGES = 'lm-eval[api]'
.venv-released/ready: PACKAGES = 'git+file://$(CURDIR)@$(RELEASED)'

%/ready: pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/pip install --quiet --disable-pip-version-check $(PACKAGES)
	touch $@
