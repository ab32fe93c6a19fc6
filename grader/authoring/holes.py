"""Looking for holes in a kata's tests, by making small edits to its answers."""

from collections.abc import Iterator

from msgspec.structs import replace

from grader.authoring.mutants import Mutant, mutants
from grader.course.course import Course
from grader.course.kata import Kata
from grader.errors import GraderFault
from grader.grading.setup import MUTATION, open_grader
from grader.judge.compare import first_problem
from grader.judge.judge import Judge
from grader.judge.keys import reference_job
from grader.protocol.jobs import VariantsJob
from grader.verdicts.reports import Notice

BATCH = 20  # mutants to a worker


def survivors(judge: Judge, kata: Kata) -> tuple[int, list[Mutant]]:
    """How many edits were tried, and those that lose no marks."""
    expected, job = judge.key(kata).expected, reference_job(judge.course, kata, judge.seed)
    tests = replace(job.tests, time_limit=judge.time_limit)
    edits, left = mutants(kata.solution), []
    for start in range(0, len(edits), BATCH):
        batch = edits[start : start + BATCH]
        # The unedited answer goes last. If it fails, the others' failures prove nothing.
        sources = [*(mutant.source for mutant in batch), kata.solution]
        runs = judge.runner.run_variants(VariantsJob(job.program, tests, None, sources))
        judge.runner.dismiss()
        fails = [any(first_problem(expected[test], run[test]) for test in expected) for run in runs]
        if fails.pop():
            raise GraderFault(f"Kata {kata.id}'s own solution fails beside its mutants.")
        left += [mutant for mutant, failed in zip(batch, fails, strict=True) if not failed]
    return len(edits), left


def mutate_katas(course: Course, katas: list[Kata]) -> Iterator[Notice]:
    """A "hole" is an edit that survives, and that the catalogue does not explain."""
    total = equivalent = holes = 0
    with open_grader(course, MUTATION) as grader:
        for kata in katas:
            tried, left = survivors(grader.judge, kata)
            yield Notice("mutated", kata=kata.name, caught=tried - len(left), total=tried)
            for mutant in left:
                edit = {"line": mutant.line, "edit": mutant.edit}
                reason = kata.catalogue.equivalent.get(mutant.edit)
                yield (
                    Notice("equivalent", reason=reason, **edit)
                    if reason
                    else Notice("hole", **edit)
                )
                equivalent, holes = equivalent + bool(reason), holes + (not reason)
            total += tried
    caught = total - equivalent - holes
    counts = {
        "caught": caught,
        "total": total,
        "equivalent": equivalent,
        "holes": holes,
    }
    yield Notice("mutation_total", share=caught / total if total else 1, **counts)
