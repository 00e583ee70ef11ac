PYTHON ?= python3
OUT ?= demo/results
BIN := .venv/bin

# Paths reach the shell as variables, so that spaces and quotes in them stay text.
export DEMO_AUDIO := $(or $(value AUDIO),demo/synthetic-voices)
export DEMO_OUT := $(value OUT)

.PHONY: demo gpu-check test lint pytest test-gpu test-grid test-kills test-slurm install

demo: install
ifndef AUDIO
	$(BIN)/python -m atlas.demo "$$DEMO_AUDIO"
endif
	$(BIN)/audio-atlas select "$$DEMO_AUDIO" -e wav2vec2-base-960h -e whisper-tiny \
		--whisper-window trimmed -o "$$DEMO_OUT"

test: lint pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

pytest: install
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test-gpu test-grid test-kills: install
	$(BIN)/pytest -m $(@:test-%=%)

gpu-check: install
	$(BIN)/python -m benchmarks.gpu

test-slurm: install
	tests/slurm/with-cluster $(BIN)/pytest -m slurm

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
