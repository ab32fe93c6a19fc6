"""Gradescope: the autograder's zip, and grading inside its container."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from grader.classroom.collect import gather
from grader.classroom.handout import Files, program_files
from grader.classroom.ledger import SETTLED
from grader.classroom.lms import Owner, Upload
from grader.classroom.marking import mark
from grader.classroom.pages import render
from grader.classroom.tree import from_path
from grader.course.katas import Course, Kata
from grader.errors import GraderFault, KataError
from grader.files import digest, write_atomically
from grader.judge.doubts import DISTURBED
from grader.judge.grader import Grader
from grader.judge.keys import new_seed
from grader.judge.results import KataResult, TaskResult
from grader.judge.store import Store
from grader.report.terminal import borrowing, inert, standing_in
from grader.run.confine import Confinement, why_not_confinable
from grader.run.runner import Runner

NOBODY = 65534
MEMORY_MB = 256  # what is left of the default 768 MB, with room to spare
NOT_FINAL = (
    "So this score may be too low. Put that right and hand in again, or tell your instructor."
)


def autograder(katas: list[Kata], course: Files) -> Files:
    settings = {"format": 1, "katas": [kata.id for kata in katas], "seed": new_seed()}
    return {
        "setup.sh": render("setup.sh").encode(),
        "run_autograder": render("run_autograder").encode(),
        "settings.json": json.dumps(settings).encode(),
        "program/README.md": b"The grader.\n",
        **{f"program/{name}": content for name, content in program_files().items()},
        **{f"course/{name}": content for name, content in course.items()},
    }


def run(folder: Path) -> None:
    source, output = folder / "source", folder / "results" / "results.json"
    settings = json.loads((source / "settings.json").read_bytes())
    course = Course((source / "course").resolve(), private=True)
    katas = course.select(settings["katas"])
    work = gather(
        course, katas, Owner("student", uploads=[Upload(from_path(folder / "submission"))])
    )

    # Students read their feedback and resubmit, so each edit changes the inputs.
    seed = int(digest(str(settings["seed"]), *work.submission.values())[:13], 16)
    output.parent.mkdir(exist_ok=True)
    output.unlink(missing_ok=True)
    confinement = _confinement(source, output.parent)

    def marks(course: Course) -> Iterator[KataResult]:
        with Runner(course.root, confinement) as runner:
            grader = Grader(course, runner, Store(), seed, gpu=False, secret=True)
            for kata in course.select(settings["katas"]):
                result = mark(grader, kata, work)
                if result.score is None or result.held == DISTURBED:
                    raise GraderFault(result.held or result.message)
                yield result

    # What students see at once comes from workers that never had the private tests.
    public = list(marks(Course(course.root)))
    whole = list(marks(course)) if course.has_private_tests else public
    doubts = [work.note] * (work.status not in SETTLED)
    doubts += [f"Kata {kata.id}: {kata.held}" for kata in public if kata.held]
    remark = "\n".join([*doubts, NOT_FINAL]) if doubts else work.note
    tests = [test for pair in zip(public, whole, strict=True) for test in _tests(*pair)]
    held = {
        "held": doubts + [f"Kata {k.id}: {k.held}" for k in whole if k.held and k not in public]
    }
    results = {"tests": tests, "output": inert(remark), "output_format": "text", "extra_data": held}
    # Written once, since without it Gradescope reports a failure, and not a low score.
    write_atomically(output, json.dumps(results))


def _confinement(*closed: Path) -> Confinement:
    if not (reason := why_not_confinable()):
        return Confinement(MEMORY_MB)
    if os.geteuid() != 0:
        raise KataError(f"Submitted code cannot be confined here: {reason}, and this is not root.")
    for folder in closed:
        folder.chmod(0o700)
    return Confinement(MEMORY_MB, user=NOBODY)


def _tests(public: KataResult, whole: KataResult) -> Iterator[dict[str, object]]:
    """Each task's public tests now, and what its private ones add once grades are published."""
    for number, (seen, task) in enumerate(zip(public.tasks, whole.tasks, strict=True), 1):
        share = seen.tests / task.tests if seen.tests and task.tests else 1
        score, most = round((seen.score or 0) * share, 4), round(task.max_score * share, 4)
        place = {"name": f"{public.id} {task.name}", "number": f"{int(public.id)}.{number}"}
        yield place | _outcome(public, seen) | {"score": score, "max_score": most}
        if share < 1 or task.score != seen.score:
            rest = {
                "name": f"{place['name']}: private tests",
                "score": round((task.score or 0) - score, 4),
                "max_score": round(task.max_score - most, 4),
                "visibility": "after_published",
            }
            yield place | _outcome(whole, task) | rest


def _outcome(kata: KataResult, task: TaskResult) -> dict[str, object]:
    stand_in = f"Ran {standing_in(task)}." * bool(task.borrowed)
    return {
        "status": "passed" if task.status == "passed" else "failed",
        "output": inert(
            "\n".join(filter(None, [task.message, stand_in, borrowing(kata.borrowed)]))
        ),
        "output_format": "text",
    }
