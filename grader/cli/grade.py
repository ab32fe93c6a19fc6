"""`kata grade`."""

import contextlib
import sys
from pathlib import Path

from grader.cli.screen import screen, write
from grader.course.katas import Course
from grader.errors import KataError
from grader.judge.grader import Grader
from grader.judge.keys import PRACTICE_SEED, new_seed
from grader.judge.results import Result, as_json, totals
from grader.judge.store import Store
from grader.practice import remember
from grader.report.terminal import Terminal, bar, points
from grader.run.confine import Confinement, why_not_confinable
from grader.run.runner import Runner
from grader.settings import may_use_gpu

FEW = 10  # with more katas than this, an untouched one gets a single line


def grade(folder: Path | None, ex: str | None, json: bool, seed: int | None) -> int:
    course = Course(Course.here(or_bundled=folder is not None).root, private=True)
    katas = course.select([ex]) if ex else course.assignment()
    if folder and not folder.is_dir():
        raise KataError(f"{folder} is not a folder.")
    if folder and (folder / "exercises").is_dir() and not course.read_submission(folder):
        folder /= "exercises"
    submission = course.read_submission(folder) if folder else course.exercises()
    # A handout has no reference to run on fresh inputs.
    recorded = any(kata.is_recorded for kata in course.katas.values())
    if recorded and seed not in (None, PRACTICE_SEED):
        raise KataError(
            f"A handout has only the practice inputs, which are --seed {PRACTICE_SEED}."
        )
    seed = PRACTICE_SEED if recorded else new_seed() if seed is None else seed
    obstacle = why_not_confinable()
    if may_use_gpu() and any(kata.uses_device for kata in katas) and not obstacle:
        obstacle = "it would shut out the GPU's driver; KATA_GPU=0 does without"
    if obstacle and folder:
        print(f"This code runs without confinement: {obstacle}.", file=sys.stderr)
    confinement = None if obstacle else Confinement()

    terminal, results = Terminal(*screen()), []
    with Runner(course.root, confinement) as runner:
        grader = Grader(course, runner, Store(), seed, secret=True)
        for kata in katas:
            results.append(result := grader.grade(kata, submission))
            if not folder:
                with contextlib.suppress(KataError):  # a grade never depends on progress
                    remember(kata, submission, result)
            if not json:
                brief = result.status == "not_started" and len(katas) > FEW
                write(terminal.headline(result) + "\n" if brief else terminal.summary(result))

    total = Result(seed=seed, katas=results, **totals(results))
    if json:
        write(as_json(total))
    else:
        passed = sum(result.status == "passed" for result in results)
        tally = f"{points(total)} points, {passed} of {len(results)} katas passed"
        device = terminal.device(next((result.device for result in results if result.device), ""))
        write("\n".join(["", *device, f"{bar(total.score or 0, total.max_score)} {tally}\n"]))
    return 2 if any(result.status == "grader_error" for result in results) else 0
