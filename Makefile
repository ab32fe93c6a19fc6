# `make test EX=03` is all that a learner needs. The first run sets up .venv.
PYTHON ?= python3
KATA := KATA_MAKE=1 .venv/bin/kata
# Passed through the environment, so that the shell never reads it as code.
export EX
CHOICE = $(if $(EX),"$$EX")

.PHONY: test grade setup check stubs FORCE

test: .venv/has-core
	@$(KATA) test $(CHOICE)

grade: .venv/has-core
	@$(KATA) grade $(if $(EX),--ex "$$EX") $(ARGS)

setup: .venv/has-dev

stubs: .venv/has-core
	@$(KATA) stubs

check: .venv/has-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/pytest -q -n auto --dist loadgroup tests/grader

# A .venv that was moved or copied here still points at its old place.
ifneq ($(shell cat .venv/has-core 2>/dev/null),$(CURDIR))
STALE := FORCE
endif

.venv/has-%: pyproject.toml $(STALE)
	@$(PYTHON) scripts/bootstrap.py $*
