"""What a kata's notebook calls: `start` once, and `check` after each task."""

import atexit
import contextlib
import os
import sys
from pathlib import Path
from typing import Any

from grader.course import beside
from grader.course.cells import script
from grader.course.katas import Course, Kata, Submission
from grader.course.readings import readings, trimmed
from grader.course.source import parse
from grader.errors import GraderFault
from grader.files import digest
from grader.judge.grader import Grader
from grader.judge.keys import PRACTICE_SEED
from grader.judge.results import KataResult, TaskResult
from grader.judge.store import Store
from grader.report.terminal import Terminal, points, standing_in
from grader.run.confine import Confinement, why_not_confinable
from grader.run.runner import Runner

# Where an nbgrader course keeps the solutions and the secret seed. Students never get it.
INSTRUCTORS_FOLDER = "katas"


class Checker:
    def __init__(self, kata_id: str) -> None:
        course, seed, confinement = Course.bundled(), PRACTICE_SEED, None
        self.folder = Path.cwd()
        self.grading = grading = os.environ.get("NBGRADER_EXECUTION") == "autograde"
        if grading:  # nbgrader runs notebooks in autograded/STUDENT/ASSIGNMENT
            root = Path("..", "..", "..", INSTRUCTORS_FOLDER, self.folder.name).resolve()
            course, seed = Course(root, private=True), int((root / "seed").read_text())
            confinement = None if why_not_confinable() else Confinement()
        [self.kata] = course.select([kata_id])
        self.runner = Runner(course.root, confinement)
        self._get_ready()
        self.grader = Grader(course, self.runner, Store(), seed, gpu=not grading, secret=grading)
        self._results: dict[tuple[str, str], KataResult] = {}

    def earlier_files(self) -> dict[Kata, beside.Saved | None]:
        katas = (kata for kata in self.grader.course.katas.values() if kata.name < self.kata.name)
        return {kata: next(iter(beside.saved(self.folder, kata)), None) for kata in katas}

    def work(self, own: bytes) -> Submission:
        """With earlier katas from the files beside this one, or else as they were handed out."""
        earlier = self.earlier_files().items()
        work = {kata.name: file.code if file else kata.stub.encode() for kata, file in earlier}
        return beside.with_modules_in(self.folder, work | {self.kata.name: own})

    def result(self, kata: Kata, work: Submission) -> KataResult:
        # Running a check or an experiment changes the history, but not what is read from it.
        read = [(source.text, source.places) for source in readings(work[kata.name], kata)]
        others = [content for name, content in work.items() if name != kata.name]
        if (key := (kata.name, digest(repr(read), *others))) not in self._results:
            result = self.grader.grade(kata, work)
            self._get_ready()
            if result.held or result.score is None:
                return result
            self._results[key] = result
        return self._results[key]

    def why_blocked(self, work: Submission) -> str:
        """What is wrong with the first earlier kata that is not green."""
        files = self.earlier_files()
        for kata in self.grader.course.prerequisites(self.kata):
            if (result := self.result(kata, work)).status == "passed":
                continue
            if file := files[kata]:
                return (
                    f"This builds on kata {kata.id}, which is not green as saved in {file.name}: "
                    f"{result.message}\nPut that right, save it, and run this cell again."
                )
            return (
                f"This builds on kata {kata.id}, and no file in this folder has work on it. If you "
                f"have done it, save it here as {kata.name}.ipynb, and run this cell again."
            )
        return ""

    def about_the_saved_file(self, task: TaskResult, running: bytes) -> str:
        """The saved notebook is what gets handed in, so say when it would score otherwise."""
        if not (file := beside.this_notebook(self.folder, self.kata, _notebook_name())):
            return "No saved copy of this notebook was found here, so hand in just what has run."
        if file.damage:
            return f"The saved {file.name} cannot be read: {file.damage}."
        texts = [
            source.text for code in (file.code, running) for source in readings(code, self.kata)
        ]
        if len(set(texts)) == 1:
            return ""
        saved = _task(self.result(self.kata, self.work(file.code)), task.name)
        if saved.score == task.score:
            return ""
        why = "It still has the stub." if saved.status == "not_started" else saved.message
        return (
            f"But the saved {file.name} differs from what has run here, and would get "
            f"{points(saved)}. Save it, and run this cell again.\n{why}"
        )

    def _get_ready(self) -> None:
        self.runner.warm_up([str(path) for path in self.kata.test_files])


_checker: Checker | None = None
_cell_ids: dict[int, str] = {}  # by execution count, where the front end sends them


def start(kata_id: str) -> None:
    """Get the grader ready, and make earlier katas importable for the learner's own experiments."""
    global _checker
    if _checker:
        _checker.runner.__exit__()
    elif shell := _shell():
        shell.events.register("post_run_cell", _note_cell)
    _checker = Checker(kata_id)
    atexit.register(_checker.runner.__exit__)

    from grader.run.loader import load

    usable: dict[str, str] = {}
    for kata, file in _checker.earlier_files().items():
        options = []
        if file:
            defined = frozenset(beside.DEFINED.findall(parse(file.code).text))
            options = [readings(file.code, kata, defined)[0], trimmed(file.code, kata)]
        for text in *(source.text for source in options if not source.error), kata.stub:
            with contextlib.suppress(Exception):  # `check` will say what is wrong with it
                load(usable := usable | {kata.name: text})
                break


def check(task_name: str) -> float:
    """Test a task as it was last run in this notebook. Returns its score, which nbgrader reads."""
    if _checker is None:
        raise RuntimeError("Run the first code cell of this notebook, and then this one again.")
    work = _checker.work(running := _history())
    task = _task(_checker.result(_checker.kata, work), task_name)
    if task.score is None:
        raise GraderFault(task.message)

    message = task.message
    if task.status == "not_started":
        message = "Write it in the cell above, run that cell, and then run this one again."
    elif task.cause == "blocked":
        message = _checker.why_blocked(work) or message
    elif task.status == "passed" and not _checker.grading:
        message = _checker.about_the_saved_file(task, running)
    terminal = Terminal(100, colour=True)
    print(
        f"{task.name}: {terminal.status(task.status)}, {points(task)} {standing_in(task)}".strip()
    )
    for line in terminal.wrap(message) + terminal.printed(task):
        print(line)
    return float(min(task.score, task.max_score))


def _task(result: KataResult, name: str) -> TaskResult:
    return next(task for task in result.tasks if task.name == name)


def _shell() -> Any:
    return "IPython" in sys.modules and sys.modules["IPython"].get_ipython()


def _note_cell(result: Any) -> None:
    if cell_id := getattr(result and result.info, "cell_id", None):
        _cell_ids[result.execution_count] = cell_id


def _history() -> bytes:
    """What has run, less what a cell held before it was edited and run again."""
    runs = {}
    for _, count, code in _shell().history_manager.get_range():
        runs[_cell_ids.get(count, code)] = count, code
    return script((f"[{count}]", code) for count, code in sorted(runs.values()))


def _notebook_name() -> str:
    """As VS Code or Jupyter gives it."""
    names = _shell().user_ns
    return Path(names.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME", "")).name
