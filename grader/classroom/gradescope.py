"""Gradescope: the autograder's zip, and grading inside its container."""

import json
import os
from pathlib import Path

from grader.classroom.collect import gather
from grader.classroom.handout import Files, program_files
from grader.classroom.lms import Owner, Upload
from grader.classroom.marking import mark
from grader.classroom.pages import render
from grader.classroom.tree import from_path
from grader.course.katas import Course, Kata
from grader.errors import GraderFault, KataError
from grader.files import digest, write_atomically
from grader.judge.grader import Grader
from grader.judge.keys import new_seed
from grader.judge.results import KataResult
from grader.judge.store import Store
from grader.report.terminal import borrowing, inert
from grader.run.confine import Confinement, why_not_confinable
from grader.run.runner import Runner

NOBODY = 65534
MEMORY_MB = 256  # what is left of the default 768 MB, with room to spare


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
    results: list[KataResult] = []
    remark = {"output": inert(work.note), "output_format": "text"}
    with Runner(course.root, _confinement(source, output.parent)) as runner:
        grader = Grader(course, runner, Store(), seed, gpu=False, secret=True)
        for kata in katas:
            results.append(result := mark(grader, kata, work))
            if result.score is None:
                output.unlink(missing_ok=True)  # Gradescope then reports a failure, and not a 0
                raise GraderFault(result.message)
            # After each kata, in case the container runs out of time.
            write_atomically(output, json.dumps({"tests": _tests(results), **remark}))


def _confinement(*closed: Path) -> Confinement:
    if not (reason := why_not_confinable()):
        return Confinement(MEMORY_MB)
    if os.geteuid() != 0:
        raise KataError(f"Submitted code cannot be confined here: {reason}, and this is not root.")
    for folder in closed:
        folder.chmod(0o700)
    return Confinement(MEMORY_MB, user=NOBODY)


def _tests(results: list[KataResult]) -> list[dict[str, object]]:
    return [
        {
            "name": f"{kata.id} {task.name}",
            "number": f"{int(kata.id)}.{number}",
            "score": task.score,
            "max_score": task.max_score,
            "status": "passed" if task.status == "passed" else "failed",
            "output": inert(f"{task.message}\n{borrowing(kata.borrowed)}".strip()),
            "output_format": "text",
        }
        for kata in results
        for number, task in enumerate(kata.tasks, 1)
    ]
