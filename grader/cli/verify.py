"""`kata verify`."""

from grader.course.katas import Course
from grader.errors import GraderFault, KataError
from grader.judge import verify as checks
from grader.judge.grader import Grader
from grader.judge.store import Store
from grader.run.runner import Runner


def verify(choices: list[str], seeds: int) -> int:
    if seeds < 1:
        raise KataError("--seeds must be 1 or more.")
    course, sound = Course.here(), True
    with Runner(course.root) as runner:
        for kata in course.select(choices or ["all"]):
            faults: list[str] = []
            try:
                faults += checks.faults(Grader(course, runner, Store()), kata, seeds)
            except GraderFault as fault:
                faults.append(str(fault))
            counts = f"{len(kata.catalogue.mistake)} mistakes, {len(kata.catalogue.right)} right"
            verdict = "not sound" if faults else "sound"
            print(f"{kata.name}: {verdict} ({counts} answers, {seeds} seeds)", flush=True)
            for reason in faults[:20]:
                print(f"  {reason}")
            sound = sound and not faults
    return int(not sound)
