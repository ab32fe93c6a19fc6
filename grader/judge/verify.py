"""Proving that a kata is sound: right answers pass, and wrong ones are caught and named."""

from collections.abc import Iterator

from grader.course.katas import Kata
from grader.judge.compare import first_problem
from grader.judge.grader import Grader
from grader.judge.keys import reference_job
from grader.judge.results import KataResult

MIN_MISTAKES = 8
MIN_RIGHT = 2
HINTS = 3


def faults_of_form(kata: Kata) -> Iterator[str]:
    catalogue = kata.catalogue
    if len(catalogue.mistake) < MIN_MISTAKES:
        yield f"it needs at least {MIN_MISTAKES} known mistakes"
    if len(catalogue.right) < MIN_RIGHT:
        yield f"it needs at least {MIN_RIGHT} other right answers"
    if len({mistake.message for mistake in catalogue.mistake}) < len(catalogue.mistake):
        yield "two mistakes share a message"
    for task in kata.points:
        if len(set(filter(None, kata.hints.get(task, [])))) != HINTS:
            yield f"{task} needs {HINTS} hints"


def faults_of_scoring(grader: Grader, kata: Kata) -> Iterator[str]:
    """At the grader's seed, no right answer may fail and no known mistake may pass."""
    key = grader.key(kata)
    job, rights = reference_job(grader.course, kata, grader.seed), kata.catalogue.right
    runs = grader.runner.run_variants(job, [right.apply(kata.solution) for right in rights])
    for right, run in zip(rights, runs, strict=True):
        if any(first_problem(key.expected[test], run[test]) for test in run):
            tasks = _grade(grader, kata, right.apply(kata.solution)).tasks
            yield f"right answer '{right.name}' fails: {' '.join(task.message for task in tasks)}"
    for mistake in key.mistakes:
        if not mistake.symptoms:
            yield f"mistake '{mistake.name}' passes"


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
    if not any(outcome.steps for outcome in grader.key(kata).steps.values()):
        yield "none of its named steps is ever reached"
    for function, variables in kata.catalogue.steps.items():
        name, _, path = function.rpartition(":")
        source = grader.course.katas.get(name, kata).reference
        if source.find(path) is None or variables.keys() - source.names_used_by(path) - {"return"}:
            yield f"the steps of {function} name something that the solution lacks"


def _grade(grader: Grader, kata: Kata, source: str) -> KataResult:
    return grader.grade(kata, {kata.name: source.encode()})
