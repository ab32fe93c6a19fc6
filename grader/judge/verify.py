"""Proving that a kata is sound: right answers pass, and wrong ones are caught and named."""

import ast
from collections.abc import Iterator

from msgspec.structs import replace

from grader.course.katas import Kata
from grader.errors import GraderFault
from grader.judge.compare import first_problem
from grader.judge.grader import Grader
from grader.judge.keys import LiveKey, reference_job
from grader.judge.results import KataResult
from grader.judge.slips import UNKNOWN_NAME
from grader.judge.store import Store

MIN_MISTAKES = 8
MIN_RIGHT = 2
HINTS = 3


def faults(grader: Grader, kata: Kata, seeds: int) -> Iterator[str]:
    yield from faults_of_form(kata)
    # A slip in any of these would spoil every check below, so it is said once, here.
    for variant in *kata.catalogue.mistake, *kata.catalogue.right:
        variant.apply(kata.solution)
    _ = kata.stub, grader.key(kata).expected
    yield from faults_of_seeding(grader, kata)
    yield from faults_of_messages(grader, kata)
    yield from faults_of_scoring(grader, kata, seeds)


def faults_of_form(kata: Kata) -> Iterator[str]:
    for task in kata.points:
        if not kata.reference.find(task):
            raise GraderFault(
                f"{task!r} is in POINTS, but is no function or class of the solution."
            )
    if not ast.get_docstring(kata.reference.tree):
        yield "its solution needs a docstring, which is the lesson"
    if not kata.catalogue_file.exists():
        yield f"there is no {kata.catalogue_file.relative_to(kata.root)}"
    catalogue = kata.catalogue
    if len(catalogue.mistake) < MIN_MISTAKES:
        yield f"it needs at least {MIN_MISTAKES} known mistakes"
    if len(catalogue.right) < MIN_RIGHT:
        yield f"it needs at least {MIN_RIGHT} other right answers"
    for part in "name", "message":
        if len({getattr(mistake, part) for mistake in catalogue.mistake}) < len(catalogue.mistake):
            yield f"two mistakes share a {part}"
    for task in kata.points:
        if (count := len(set(filter(None, kata.hints.get(task, []))))) != HINTS:
            yield f"HINTS has {count} hints under {task!r}, and needs {HINTS}"


def faults_of_seeding(grader: Grader, kata: Kata) -> Iterator[str]:
    """Where the seed changes nothing, remembered outputs would earn marks."""
    first = grader.key(kata).expected
    second = LiveKey(grader.course, kata, grader.seed + 1, grader.runner, Store()).expected
    for test, outcome in first.items():
        numbers = [[o.array for o in run[test].observations if o.array] for run in (first, second)]
        if not outcome.drew:
            yield f"{test} does not depend on the seed: take its inputs from `draw`"
        elif numbers[0] and numbers[0] == numbers[1]:
            yield f"{test} observes the same numbers at two seeds: draw more of its inputs"


def faults_of_scoring(grader: Grader, kata: Kata, seeds: int = 1) -> Iterator[str]:
    """At each seed, no right answer may fail and no known mistake may pass."""
    rights, mistakes = kata.catalogue.right, kata.catalogue.mistake
    sources = [variant.apply(kata.solution) for variant in [*mistakes, *rights]]
    known = grader.key(kata)
    # One failing test is enough, so each mistake first tries the one that caught it before.
    likely = [list(mistake.symptoms)[:1] or list(known.expected) for mistake in known.mistakes()]
    tests = [*likely, *[list(known.expected)] * len(rights)]
    only = [f"{number}/{test}" for number, own in enumerate(tests) for test in own]

    blamed: set[str] = set()  # each is reported at its first bad seed only
    for seed in range(seeds):
        seeded = Grader(grader.course, grader.runner, Store(), seed)
        job = replace(reference_job(grader.course, kata, seed), only=only)
        try:
            expected = seeded.key(kata).expected
        except GraderFault as fault:
            yield f"seed {seed}: {fault}"
            continue
        runs = grader.runner.run_variants(job, sources)
        for variant, source, run in zip([*mistakes, *rights], sources, runs, strict=True):
            fails = any(first_problem(expected[test], run[test]) for test in run)
            if variant.name in blamed:
                continue
            if variant in rights and fails:
                blamed.add(variant.name)
                messages = (task.message for task in _grade(seeded, kata, source).tasks)
                why = next(filter(None, messages), "").replace("\n", "\n    ")
                yield f"seed {seed}: right answer '{variant.name}' fails: {why}"
            elif variant in mistakes and not fails and not _grade(seeded, kata, source).message:
                blamed.add(variant.name)
                yield f"seed {seed}: mistake '{variant.name}' passes"


def faults_of_messages(grader: Grader, kata: Kata) -> Iterator[str]:
    """The whole path that a learner's file takes."""
    if (result := _grade(grader, kata, kata.solution)).status != "passed":
        yield f"the solution does not pass: {result.message}"
    if (result := _grade(grader, kata, kata.stub)).status != "not_started" or result.score:
        yield f"the stub is {result.status}, and should be not started"
    for mistake in kata.catalogue.mistake:
        result = _grade(grader, kata, mistake.apply(kata.solution))
        cause = next((task.cause for task in result.tasks if task.cause), mistake.name)
        if cause != mistake.name:
            yield f"mistake '{mistake.name}' is reported as '{cause}': {result.message}"
    for known in grader.key(kata).mistakes():
        errors = [seen.failure.text if seen.failure else "" for seen in known.symptoms.values()]
        if errors and not known.raises and all(map(UNKNOWN_NAME.search, errors)):
            yield f"mistake '{known.name}' only raises, perhaps from a typo: {errors[0]}"
    if kata.catalogue.steps and not any(
        outcome.steps for outcome in grader.key(kata).steps.values()
    ):
        yield "none of its named steps is ever reached"
    for function, variables in kata.catalogue.steps.items():
        name, _, path = function.rpartition(":")
        source = grader.course.katas.get(name, kata).reference
        unknown = sorted(variables.keys() - source.names_used_by(path) - {"return"})
        if lacking := unknown if source.find(path) else [path]:
            yield f"the steps of {function} name `{lacking[0]}`, which the solution lacks"


def _grade(grader: Grader, kata: Kata, source: str) -> KataResult:
    return grader.grade(kata, {kata.name: source.encode()})
