"""`kata mutate`."""

import msgspec

from grader.course.katas import Course
from grader.course.mutants import mutants
from grader.errors import GraderFault
from grader.judge.compare import first_problem
from grader.judge.keys import PRACTICE_SEED, LiveKey, reference_job
from grader.judge.store import Store
from grader.run.confine import Confinement, why_not_confinable
from grader.run.runner import Runner
from grader.settings import time_limit

BATCH = 20  # mutants to a worker


def mutate(choices: list[str]) -> int:
    """Exits with 1 if an edit survives that the catalogue does not show to be equivalent."""
    course, total, survived, unexplained = Course.here(), 0, 0, 0
    # Confined, since an edit can ask for any amount of memory.
    with Runner(course.root, None if why_not_confinable() else Confinement()) as runner:
        for kata in course.select(choices or ["all"]):
            expected = LiveKey(course, kata, PRACTICE_SEED, runner, Store()).expected
            job = reference_job(course, kata, PRACTICE_SEED)
            job = msgspec.structs.replace(job, time_limit=time_limit())
            edits, survivors = mutants(kata.solution), []
            for start in range(0, len(edits), BATCH):
                batch = edits[start : start + BATCH]
                # The unedited answer goes last. If it fails, the others' failures prove nothing.
                runs = runner.run_variants(job, [*(m.source for m in batch), kata.solution])
                runner.dismiss()
                fails = [any(first_problem(expected[t], run[t]) for t in expected) for run in runs]
                if fails.pop():
                    raise GraderFault(f"Kata {kata.id}'s own solution fails beside its mutants.")
                survivors += [m for m, failed in zip(batch, fails, strict=True) if not failed]

            print(
                f"{kata.name}: {len(edits) - len(survivors)} of {len(edits)} lose marks", flush=True
            )
            for mutant in survivors:
                reason = kata.catalogue.equivalent.get(mutant.edit)
                print(
                    f"  line {mutant.line}: {mutant.edit}\n    {reason or 'A HOLE IN THE TESTS?'}"
                )
                unexplained += not reason
            total, survived = total + len(edits), survived + len(survivors)
    share = 1 - survived / (total or 1)
    print(f"\n{total - survived} of {total} edits lose marks ({share:.1%}).")
    print(
        f"Of the rest, {survived - unexplained} are equivalent and {unexplained} are unexplained."
    )
    return int(unexplained > 0)
