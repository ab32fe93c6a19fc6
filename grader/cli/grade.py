"""`kata grade`."""

import secrets
from pathlib import Path

from grader.cli.screen import screen, write
from grader.course.katas import Course
from grader.errors import KataError
from grader.judge.grader import Grader
from grader.judge.keys import Store
from grader.judge.results import Result, as_json, totals
from grader.report.terminal import Terminal, bar, points
from grader.run.runner import Runner


def grade(folder: Path | None, ex: str, json: bool, seed: int | None) -> int:
    course = Course.here(or_bundled=folder is not None)
    katas = course.select([ex])
    if folder and not folder.is_dir():
        raise KataError(f"{folder} is not a folder.")
    if folder and (folder / "exercises").is_dir() and not course.read_submission(folder):
        folder /= "exercises"
    submission = course.read_submission(folder) if folder else course.exercises()
    seed = secrets.randbits(52) if seed is None else seed  # 52 bits survive any JSON reader
    if not 0 <= seed < 2**63:
        raise KataError("--seed must be from 0 to 2**63 - 1.")

    terminal, results = Terminal(*screen()), []
    with Runner(course.root) as runner:
        grader = Grader(course, runner, Store(), seed, secret=True)
        for kata in katas:
            results.append(result := grader.grade(kata, submission))
            if not json:
                write(terminal.summary(result))

    total = Result(seed=seed, katas=results, **totals(results))
    if json:
        write(as_json(total))
    else:
        passed = sum(result.status == "passed" for result in results)
        tally = f"{points(total)} points, {passed} of {len(results)} katas passed"
        write(f"\n{bar(total.score, total.max_score)} {tally}\n")
    return 2 if any(result.status == "grader_error" for result in results) else 0
