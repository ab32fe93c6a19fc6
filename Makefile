# `make test EX=03` is all that a learner needs. The first run sets up .venv.
PYTHON ?= python3
KATA := KATA_MAKE=1 .venv/bin/kata
# Passed through the environment, so that the shell never reads it as code.
export EX
CHOICE = $(if $(EX),"$$EX")

.PHONY: test watch hint solution reset list demo grade setup stubs check bench FORCE

test watch hint solution reset: .venv/has-core
	@$(KATA) $@ $(CHOICE) $(ARGS)

demo: .venv/has-demo
	@$(KATA) demo $(CHOICE) $(ARGS)

grade: .venv/has-core
	@$(KATA) grade $(if $(EX),--ex "$$EX") $(ARGS)

setup: .venv/has-dev

list stubs: .venv/has-core
	@$(KATA) $@

check: .venv/has-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/pytest -q -n auto tests/grader

bench: .venv/has-dev
	.venv/bin/python -m benchmarks $(ARGS)

# A .venv that was moved or copied here still points at its old place.
ifneq ($(shell cat .venv/has-core 2>/dev/null),$(CURDIR))
STALE := FORCE
endif

.venv/has-%: pyproject.toml $(STALE)
	@$(PYTHON) scripts/bootstrap.py $*
