# `make test EX=03` is all that a learner needs. The first run sets up .venv.
# A verdict is so quick that make's own work shows. So it tries no built-in rules, the common
# recipes need no shell, and they skip .venv/bin/kata, whose imports are slow.
MAKEFLAGS += --no-builtin-rules
.SUFFIXES:
KATA := .venv/bin/python -P -c 'import sys; from grader.cli import main; sys.exit(main())'
# Values are quoted or go through the environment, so that no shell reads them as code.
EX ?= $(ex)
override TEXT := $(value TEXT)
export EX TEXT FILE MODEL
EX_OPTION = $(if $(EX),--ex "$$EX")

.PHONY: test explain watch hint solution reset demo grade list pack help FORCE

# `make test 03` would test some other kata, and only then complain about the 03.
GOALS := test explain watch hint solution reset demo grade list pack help release class setup stubs check% bench
ifneq ($(filter-out $(GOALS) .venv/%,$(MAKECMDGOALS)),)
$(error No such command. Name a kata as in `make test EX=03`, or see `make help`)
endif

test explain watch hint solution reset: .venv/has-core
	@$(KATA) $@ $(if $(EX),'$(subst ','\'',$(EX))') $(ARGS)

demo: .venv/has-demo
	@$(KATA) demo $(if $(EX),"$$EX") $(if $(value TEXT),--text="$$TEXT") \
		$(if $(FILE),--file="$$FILE") $(if $(MODEL),--model="$$MODEL") $(ARGS)

grade: .venv/has-core
	@$(KATA) grade $(EX_OPTION) $(ARGS)

list pack: .venv/has-core
	@$(KATA) $@

help:
	@echo 'make test | explain | watch | hint | solution | reset | demo, each with EX=03 to choose a kata'
	@echo 'make list | grade | pack'
	@echo 'README.md has the rest.'

# A .venv that was moved or copied here still points at its old place.
ifneq ($(realpath .venv/made-for),$(CURDIR)/pyproject.toml)
ifneq ($(shell cat .venv/has-core 2>/dev/null),$(CURDIR))
STALE := FORCE
endif
endif
# An upgrade of the system can take its Python away.
ifeq ($(realpath .venv/bin/python),)
STALE := FORCE
endif

.venv/has-%: pyproject.toml $(STALE)
	@sh kata setup $*

# So that messages name make's commands.
test explain watch hint solution reset demo grade list pack release class stubs: export KATA_MAKE := 1

# For instructors and authors. A handout's Makefile ends above this line.
.PHONY: release class setup stubs check check-models bench
CODE := grader solutions tests demos scripts benchmarks
SUBMISSIONS ?= submissions
export OUT FORMAT SUBMISSIONS GRADEBOOK

release: .venv/has-core $(if $(filter nbgrader,$(FORMAT)),.venv/has-nbgrader)
	@$(KATA) class release $(EX_OPTION) --format "$${FORMAT:-folder}" --out "$${OUT:-handout}" $(ARGS)

# With the demos' packages, since students have those and may import them.
class: .venv/has-demo $(if $(findstring --scheduler,$(ARGS)),.venv/has-cluster)
	@if [ -f "$$SUBMISSIONS/gradebook.db" -o -f "$$SUBMISSIONS/../gradebook.db" \
		-o "$${GRADEBOOK##*.}" = db ]; then $(MAKE) -s .venv/has-nbgrader; fi
	@$(KATA) class grade "$$SUBMISSIONS" $(EX_OPTION) --out "$${OUT:-grades}" \
		$(if $(GRADEBOOK),--gradebook "$$GRADEBOOK") $(ARGS)

setup: .venv/has-dev

stubs: .venv/has-core
	@$(KATA) stubs

check: .venv/has-dev
	.venv/bin/ruff check $(CODE)
	.venv/bin/ruff format --check $(CODE)
	.venv/bin/mypy
	.venv/bin/lint-imports
	.venv/bin/pytest -q -n auto --maxprocesses 8 --dist worksteal tests/grader tests/references

# Downloads about 2 GB of checkpoints.
check-models: .venv/has-dev
	.venv/bin/pytest -q -s tests/models

bench: .venv/has-dev
	.venv/bin/python -m benchmarks $(ARGS)
