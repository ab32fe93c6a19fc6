"""Proving that a kata is sound: right answers pass, and wrong ones are caught and named."""

import ast
from collections.abc import Iterator

from grader.course.course import Course
from grader.course.kata import Kata
from grader.diagnosis.meanings import UNKNOWN_NAME
from grader.errors import GraderFault
from grader.grading.grader import Grader
from grader.grading.setup import PRACTICE, open_grader, with_changes
from grader.judge.compare import first_problem
from grader.judge.keys import reference_job
from grader.protocol.jobs import VariantsJob
from grader.verdicts.reports import Notice
from grader.verdicts.verdict import Verdict

MIN_MISTAKES = 8
MIN_RIGHT = 2
HINTS = 3


def verify_katas(
    course: Course, katas: list[Kata], seeds: int
) -> Iterator[tuple[Notice, list[Notice]]]:
    """For each kata, a summary and its flaws."""
    with open_grader(course, PRACTICE) as grader:
        for kata in katas:
            found: list[Notice] = []
            try:
                found += flaws(grader, kata, seeds)
            except GraderFault as fault:
                found.append(Notice("fault", reason=str(fault)))
            mistakes, right = len(kata.catalogue.mistake), len(kata.catalogue.right)
            about = {
                "kata": kata.name,
                "mistakes": mistakes,
                "right": right,
                "seeds": seeds,
            }
            yield Notice("unsound", **about) if found else Notice("sound", **about), found


def flaws(grader: Grader, kata: Kata, seeds: int) -> Iterator[Notice]:
    yield from flaws_of_form(kata)
    # A slip in any of these would spoil every check below, so it is said once, here.
    for variant in *kata.catalogue.mistake, *kata.catalogue.right:
        variant.apply(kata.solution)
    check_recurring(grader.course, kata)
    _ = kata.stub, grader.judge.key(kata).expected, grader.judge.key(kata).mistakes([])
    yield from flaws_of_seeding(grader, kata)
    yield from flaws_of_messages(grader, kata)
    yield from flaws_of_scoring(grader, kata, seeds)


def flaws_of_form(kata: Kata) -> Iterator[Notice]:
    for task in kata.points:
        if not kata.reference.find(task):
            raise GraderFault(
                f"{task!r} is in POINTS, but is no function or class of the solution."
            )
    if not ast.get_docstring(kata.reference.tree):
        yield Notice("no_lesson")
    if not kata.catalogue_file.exists():
        yield Notice("no_catalogue", path=kata.catalogue_file.relative_to(kata.root))
    catalogue = kata.catalogue
    if len(catalogue.mistake) < MIN_MISTAKES:
        yield Notice("few_mistakes", count=MIN_MISTAKES)
    if len(catalogue.right) < MIN_RIGHT:
        yield Notice("few_right", count=MIN_RIGHT)
    for part in "name", "message":
        given = [getattr(mistake, part) for mistake in catalogue.mistake if getattr(mistake, part)]
        if len(set(given)) < len(given):
            yield Notice("mistakes_alike", part=part)
    for task in kata.points:
        if (count := len(set(filter(None, kata.hints.get(task, []))))) != HINTS:
            yield Notice("few_hints", task=task, count=count, needed=HINTS)


def check_recurring(course: Course, kata: Kata) -> None:
    earlier = [other for other in course.katas.values() if other.name < kata.name]
    taken = {m.name for other in earlier for m in other.catalogue.mistake if m.recurs}
    for mistake in (mistake for mistake in kata.catalogue.mistake if mistake.recurs):
        lines = mistake.lines(kata.solution)
        tasks = {task for task in kata.points for n in lines if kata.reference.spans(task, n)}
        if mistake.code or len(tasks) != 1:
            raise GraderFault(f"'{mistake.name}' recurs, so it must be edits to one task alone.")
        if mistake.message and mistake.name in taken:  # the class report has only the name
            raise GraderFault(f"'{mistake.name}' already recurs. Rename it, or drop its message.")


def flaws_of_seeding(grader: Grader, kata: Kata) -> Iterator[Notice]:
    """Where the seed changes nothing, remembered outputs would earn marks."""
    first = grader.judge.key(kata).expected
    second = with_changes(grader, seed=grader.judge.seed + 1).judge.key(kata).expected
    for test, outcome in first.items():
        numbers = [[o.array for o in run[test].observations if o.array] for run in (first, second)]
        if not outcome.drew:
            yield Notice("unseeded", test=test)
        elif numbers[0] and numbers[0] == numbers[1]:
            yield Notice("same_numbers", test=test)


def flaws_of_scoring(grader: Grader, kata: Kata, seeds: int = 1) -> Iterator[Notice]:
    """At each seed, no right answer may fail and no known mistake may pass."""
    rights, mistakes = kata.catalogue.right, kata.catalogue.mistake
    sources = [variant.apply(kata.solution) for variant in [*mistakes, *rights]]
    known = grader.judge.key(kata)
    # One failing test is enough, so each mistake first tries the one that caught it before.
    own = known.mistakes(names=[mistake.name for mistake in mistakes])
    likely = [list(mistake.symptoms)[:1] or list(known.expected) for mistake in own]
    tests = [*likely, *[list(known.expected)] * len(rights)]
    only = [f"{number}/{test}" for number, its in enumerate(tests) for test in its]

    blamed: set[str] = set()  # each is reported at its first bad seed only
    for seed in range(seeds):
        seeded = with_changes(grader, seed=seed)
        job = reference_job(grader.course, kata, seed)
        try:
            expected = seeded.judge.key(kata).expected
        except GraderFault as fault:
            yield Notice("fault_at_seed", seed=seed, reason=str(fault))
            continue
        runs = grader.judge.runner.run_variants(VariantsJob(job.program, job.tests, only, sources))
        for variant, source, run in zip([*mistakes, *rights], sources, runs, strict=True):
            fails = any(first_problem(expected[test], run[test]) for test in run)
            if variant.name in blamed:
                continue
            if variant in rights and fails:
                blamed.add(variant.name)
                verdict = _grade(seeded, kata, source)
                yield Notice("right_fails", seed=seed, name=variant.name, verdict=verdict)
            elif variant in mistakes and not fails and not _grade(seeded, kata, source).unfinished:
                blamed.add(variant.name)
                yield Notice("mistake_passes", seed=seed, name=variant.name)


def flaws_of_messages(grader: Grader, kata: Kata) -> Iterator[Notice]:
    """The whole path that a learner's file takes."""
    if (verdict := _grade(grader, kata, kata.solution)).status != "passed":
        yield Notice("solution_fails", verdict=verdict)
    if (verdict := _grade(grader, kata, kata.stub)).status != "not_started" or verdict.score:
        yield Notice("stub_runs", status=verdict.status)
    for mistake in kata.catalogue.mistake:
        verdict = _grade(grader, kata, mistake.apply(kata.solution))
        cause = next((task.cause for task in verdict.tasks if task.cause), mistake.name)
        if cause != mistake.name:
            yield Notice("misnamed", name=mistake.name, cause=cause, verdict=verdict)
    for known in grader.judge.key(kata).mistakes(names=[m.name for m in kata.catalogue.mistake]):
        errors = [seen.failure.text if seen.failure else "" for seen in known.symptoms.values()]
        if errors and not known.raises and all(map(UNKNOWN_NAME.search, errors)):
            yield Notice("only_raises", name=known.name, error=errors[0])
    if kata.catalogue.steps and not any(
        outcome.steps for outcome in grader.judge.key(kata).steps.values()
    ):
        yield Notice("steps_unreached")
    for function, variables in kata.catalogue.steps.items():
        name, _, path = function.rpartition(":")
        source = grader.course.katas.get(name, kata).reference
        unknown = sorted(variables.keys() - source.names_used_by(path) - {"return"})
        if lacking := unknown if source.find(path) else [path]:
            yield Notice("unknown_step", function=function, name=lacking[0])


def _grade(grader: Grader, kata: Kata, source: str) -> Verdict:
    return grader.grade(kata, {kata.name: source.encode()}, blame=False)
