"""What a kata's notebook calls: `start` once, and `check` after each task."""

import atexit
import contextlib
import os
import re
import sys
from pathlib import Path

from grader.course.cells import assemble, read_notebook
from grader.course.katas import Course, Submission
from grader.errors import GraderFault
from grader.judge.grader import Grader
from grader.judge.keys import PRACTICE_SEED
from grader.judge.results import KataResult
from grader.judge.store import Store
from grader.report.terminal import Terminal, points
from grader.run.confine import Confinement, why_not_confinable
from grader.run.runner import Runner

# Where an nbgrader course keeps the solutions and the secret seed. Students never get it.
INSTRUCTORS_FOLDER = "katas"


class Checker:
    def __init__(self, kata_id: str) -> None:
        course, seed, confinement = Course.bundled(), PRACTICE_SEED, None
        grading = os.environ.get("NBGRADER_EXECUTION") == "autograde"
        if grading:  # nbgrader runs notebooks in autograded/STUDENT/ASSIGNMENT
            root = Path("..", "..", "..", INSTRUCTORS_FOLDER, Path.cwd().name).resolve()
            course, seed = Course(root, private=True), int((root / "seed").read_text())
            confinement = None if why_not_confinable() else Confinement()
        [self.kata] = course.select([kata_id])
        self.runner = Runner(course.root, confinement)
        self._get_ready()
        self.grader = Grader(course, self.runner, Store(), seed, gpu=not grading, secret=grading)
        self._last: tuple[Submission, KataResult] | None = None

    def earlier_work(self) -> Submission:
        """Earlier katas, from notebooks or files beside this one, or as they were handed out."""
        work = {}
        for kata in self.grader.course.prerequisites(self.kata):
            work[kata.name] = kata.stub.encode()
            with contextlib.suppress(OSError):
                work[kata.name] = Path(f"{kata.name}.py").read_bytes()
            with contextlib.suppress(OSError, ValueError):
                work[kata.name] = read_notebook(Path(f"{kata.name}.ipynb").read_bytes(), kata)
        return work

    def result(self, source: str) -> KataResult:
        submission = self.earlier_work() | {self.kata.name: source.encode(errors="replace")}
        if self._last is None or self._last[0] != submission or self._last[1].status == "timeout":
            self._last = submission, self.grader.grade(self.kata, submission)
            self._get_ready()
        return self._last[1]

    def _get_ready(self) -> None:
        self.runner.warm_up([str(path) for path in self.kata.test_files])


_checker: Checker | None = None


def start(kata_id: str) -> None:
    """Get the grader ready, and make earlier katas importable for the learner's own experiments."""
    global _checker
    if _checker:
        _checker.runner.__exit__()
    _checker = Checker(kata_id)
    atexit.register(_checker.runner.__exit__)

    from grader.run.loader import load

    course, work = _checker.grader.course, _checker.earlier_work()
    usable: dict[str, str] = {}
    for name, content in work.items():
        try:
            load(usable := usable | {name: content.decode("utf-8-sig")})
        except Exception:  # `check` will say what is wrong with it
            load(usable := usable | {name: course.katas[name].stub})


def check(task_name: str) -> float:
    """Test a task as it was last run in this notebook. Returns its score, which nbgrader reads."""
    if _checker is None:
        raise RuntimeError("Run the first code cell of this notebook, and then this one again.")
    history = sys.modules["IPython"].get_ipython().history_manager.input_hist_raw
    source, lines = assemble(history, _checker.kata)
    result = _checker.result(source)
    task = next(task for task in result.tasks if task.name == task_name)
    if task.score is None:
        raise GraderFault(task.message)

    def in_cell(place: re.Match[str]) -> str:
        return f"line {lines[int(place[1]) - 1]}" if 0 < int(place[1]) <= len(lines) else place[0]

    message = re.sub(rf"(?:{result.name}\.py:|(?<!: )\b[Ll]ine )(\d+)", in_cell, task.message)
    if task.status == "not_started":
        message = "Write it in the cell above, run that cell, and then run this one again."
    terminal = Terminal(100, colour=True)
    print(f"{task.name}: {terminal.status(task.status)}, {points(task)}")
    for line in terminal.wrap(message) + terminal.printed(task):
        print(line)
    return float(min(task.score, task.max_score))
