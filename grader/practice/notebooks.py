"""Checking a running notebook, with the saved work that is beside it."""

import contextlib
import os
from pathlib import Path

from grader.course import saved_work
from grader.course.course import INSTRUCTORS_FOLDER, Course
from grader.course.kata import Kata
from grader.course.readings import readings, trimmed
from grader.course.source import parse
from grader.course.submission import Submission
from grader.files import digest
from grader.grading.examination import Examination
from grader.grading.setup import NBGRADER, PRACTICE, open_grader
from grader.protocol.jobs import Program
from grader.verdicts.blame import Blame
from grader.verdicts.findings import Blocked
from grader.verdicts.reports import Check, SavedFile
from grader.verdicts.verdict import TaskVerdict, Verdict


class NotebookChecker:
    def __init__(self, kata_id: str) -> None:
        self._folder = Path.cwd()
        self._is_grading = os.environ.get("NBGRADER_EXECUTION") == "autograde"
        if self._is_grading:  # nbgrader runs notebooks in autograded/STUDENT/ASSIGNMENT
            root = Path("..", "..", "..", INSTRUCTORS_FOLDER, self._folder.name).resolve()
            seed = int((root / "seed").read_text())
            self.grader = open_grader(Course(root, private=True), NBGRADER, seed)
        else:
            self.grader = open_grader(Course.bundled(), PRACTICE)
        [self._kata] = self.grader.course.select([kata_id])
        self._examined: dict[tuple[str, str], Examination] = {}
        self._latest: Examination | None = None
        self._get_ready()

    def check(self, name: str, running: bytes, saved_as: str) -> Check:
        """`running` is a script of the cells that have run."""
        work = self._work(running)
        self._latest = self._examine(self._kata, work)
        task = self._latest.verdict.task(name)
        if task.findings and isinstance(task.findings[0], Blocked):
            return Check(task, blocker=self._blocker(work))
        if task.status == "passed" and not self._is_grading:
            return Check(task, saved=self._if_different(task, running, saved_as))
        return Check(task)

    def blame(self, task: TaskVerdict) -> Blame | None:
        """For the task of the last check."""
        if self._latest and self._latest.blame(task):
            self._get_ready()
        return task.blame

    def offer_earlier_katas(self) -> None:
        """Make them importable in this process, for the learner's own experiments."""
        from grader.worker.loader import load

        usable: dict[str, str] = {}
        for kata, file in self._earlier_files().items():
            options = []
            if file:
                defined = frozenset(saved_work.DEFINED.findall(parse(file.code).text))
                options = [readings(file.code, kata, defined)[0], trimmed(file.code, kata)]
            for text in *(source.text for source in options if not source.error), kata.stub:
                with contextlib.suppress(Exception):  # a check will say what is wrong with it
                    load(Program(usable := usable | {kata.name: text}))
                    break

    def _earlier_files(self) -> dict[Kata, saved_work.Saved | None]:
        katas = (kata for kata in self.grader.course.katas.values() if kata.name < self._kata.name)
        return {kata: next(iter(saved_work.saved(self._folder, kata)), None) for kata in katas}

    def _work(self, own: bytes) -> Submission:
        """With earlier katas from the files beside this one, or else as they were handed out."""
        earlier = self._earlier_files().items()
        work = {kata.name: file.code if file else kata.stub.encode() for kata, file in earlier}
        return saved_work.with_modules_in(self._folder, work | {self._kata.name: own})

    def _examine(self, kata: Kata, work: Submission) -> Examination:
        # Running a check or an experiment changes the history, but not what is read from it.
        read = [(source.text, source.places) for source in readings(work[kata.name], kata)]
        others = [content for name, content in work.items() if name != kata.name]
        if (key := (kata.name, digest(repr(read), *others))) not in self._examined:
            found = self.grader.examine(kata, work)
            self._get_ready()
            if found.verdict.doubt or found.verdict.score is None:
                return found
            self._examined[key] = found
        return self._examined[key]

    def _blocker(self, work: Submission) -> tuple[Verdict, SavedFile] | None:
        files = self._earlier_files()
        for kata in self.grader.course.prerequisites(self._kata):
            if (verdict := self._examine(kata, work).verdict).unfinished:
                return verdict, SavedFile(file.name if (file := files[kata]) else "")
        return None

    def _if_different(self, task: TaskVerdict, running: bytes, name: str) -> SavedFile | None:
        """The saved notebook is what gets handed in, so find whether it would score otherwise."""
        file = saved_work.this_notebook(self._folder, self._kata, name)
        if not file or file.damage:
            return SavedFile(file.name, file.damage) if file else SavedFile("")
        if len({s.text for code in (file.code, running) for s in readings(code, self._kata)}) == 1:
            return None
        saved = self._examine(self._kata, self._work(file.code)).verdict.task(task.name)
        return None if saved.score == task.score else SavedFile(file.name, task=saved)

    def _get_ready(self) -> None:
        self.grader.judge.warm_up(self._kata)
