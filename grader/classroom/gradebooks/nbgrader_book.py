"""Writing scores into nbgrader's gradebook. Manual marks and comments are left alone."""

import json
import os
import re
import sysconfig
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from grader.classroom.gradebooks.nbgrader_late import LatePenalties
from grader.classroom.release.notebooks import KERNEL, test_cell
from grader.course.kata import Kata
from grader.errors import KataError, needs_extra
from grader.files import back_up
from grader.verdicts.reports import Notice, listing
from grader.verdicts.results import Student

Scales = dict[tuple[str, str], float]  # by notebook and cell: nbgrader's points for one of ours


@dataclass
class Written:
    count: int = 0
    stale: dict[str, float] = field(default_factory=dict)  # held, with an earlier score
    unmarked: list[str] = field(default_factory=list)  # held, with none
    undated: list[str] = field(default_factory=list)  # their timestamp.txt is unreadable

    def notices(self) -> list[Notice]:
        stale = ({"who": who, "mark": mark} for who, mark in self.stale.items())
        return [
            *listing("stale_in_nbgrader", stale),
            *listing("unmarked", ({"who": who} for who in self.unmarked)),
            *listing("undated", ({"who": who} for who in self.undated)),
        ]


def beside(submissions: Path) -> Path | None:
    """The gradebook of the nbgrader course that `submissions` is, or is the submitted/ of."""
    folder = submissions.resolve()
    course = folder.parent if folder.name == "submitted" else folder
    is_course = (course / "gradebook.db").is_file() and (course / "submitted").is_dir()
    return course / "gradebook.db" if is_course else None


class Book:
    def __init__(self, path: Path, katas: list[Kata], assignment: str | None, chosen: bool) -> None:
        """Unless the `katas` were `chosen`, they are narrowed to the assignment's notebooks."""
        try:
            from nbgrader.api import Gradebook
            from sqlalchemy.exc import DatabaseError
        except ImportError:
            raise needs_extra(f"Writing to {path}", "nbgrader") from None
        # nbgrader runs `alembic` by name, and this environment may not have been activated.
        os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
        self.path = path.resolve()
        self._open = lambda: Gradebook(f"sqlite:///{self.path}")
        names = {kata.name for kata in katas}
        try:
            with self._open() as book:
                worth = {
                    a.name: {n.name: n.max_score for n in a.notebooks} for a in book.assignments
                }
        except DatabaseError as error:
            raise KataError(f"{path} is not an nbgrader gradebook: {error.orig}") from None
        fitting = [name for name, own in worth.items() if names & own.keys()]
        if not assignment and len(fitting) != 1:
            raise KataError(f"Say which assignment of {path} this is, with --assignment NAME.")
        self.assignment = assignment or fitting[0]
        own = worth.get(self.assignment, {})
        self.names_katas = bool(names & own.keys())
        if self.names_katas and not chosen:
            katas = [kata for kata in katas if kata.name in own]
        self.katas = katas
        self._penalties = LatePenalties(self.path)
        if own and (lacking := {kata.name for kata in katas} - own.keys()):
            raise KataError(
                f"{self.assignment} in {path} has no notebook {min(lacking)}. "
                f"Choose its katas with --ex: it has {', '.join(sorted(own))}."
            )
        self.notices = [
            Notice("other_points", kata=kata.id, theirs=theirs, ours=ours)
            for kata in katas
            for ours in [sum(kata.points.values())]
            if (theirs := own.get(kata.name, ours)) != ours
        ]

    def write(self, students: Iterable[Student], backups: Path) -> Written:
        back_up(self.path, backups)
        written = Written()
        # nbgrader's own queries set off SQLAlchemy warnings that nobody here can act on.
        with warnings.catch_warnings(action="ignore"), self._open() as book:
            # nbgrader commits after every step, and each commit waits for the disk.
            commit, book.db.commit = book.db.commit, book.db.flush
            scales = self._add_cells(book)
            for student in students:
                folder = self.path.parent / "submitted" / student.id / self.assignment
                if not student.is_settled:
                    self._hold(book, student.id, scales, written)
                elif student.status != "missing" or folder.is_dir():
                    book.update_or_create_student(student.id)
                    submission = book.update_or_create_submission(self.assignment, student.id)
                    try:
                        submission.timestamp = _timestamp(folder) or submission.timestamp
                    except (OSError, ValueError, OverflowError):
                        written.undated.append(student.id)
                    self._set_scores(submission, student, scales)
                    if submission.total_seconds_late:  # the penalty opens the database again
                        commit()
                    names = {kata.name for kata in student.katas}
                    graded = [n for n in submission.notebooks if n.name in names]
                    self._penalties.assign(submission, graded)
                    written.count += 1
            commit()
        return written

    def _add_cells(self, book: Any) -> Scales:
        from nbgrader.api import MissingEntry

        book.update_or_create_assignment(self.assignment)
        scales = {}
        for kata in self.katas:
            book.update_or_create_notebook(
                kata.name, self.assignment, kernelspec=json.dumps(KERNEL)
            )
            for task, points in kata.points.items():
                place = test_cell(task), kata.name, self.assignment
                try:
                    cell = book.find_grade_cell(*place)
                except MissingEntry:
                    cell = book.add_grade_cell(*place, max_score=points, cell_type="code")
                # The instructor may have changed the points in the notebook.
                scales[kata.name, cell.name] = cell.max_score / (points or 1)
        return scales

    def _set_scores(self, submission: Any, student: Student, scales: Scales) -> None:
        grades = _grades(submission)
        for kata in student.katas:
            for task in kata.tasks:
                if (cell := (kata.name, test_cell(task.name))) not in grades:
                    raise KataError(
                        f"{student.id}'s submission in {self.path} lacks these katas' test cells. "
                        f"Is {self.assignment} the right assignment?"
                    )
                if task.score is not None:
                    grades[cell].auto_score = task.score * scales[cell]
                    grades[cell].needs_manual_grade = False

    def _hold(self, book: Any, student_id: str, scales: Scales, written: Written) -> None:
        """An earlier score stays, since nbgrader would export a cleared one as 0."""
        from nbgrader.api import MissingEntry

        try:
            submission = book.find_submission(self.assignment, student_id)
        except MissingEntry:
            written.unmarked.append(student_id)
            return
        grades = [grade for cell, grade in _grades(submission).items() if cell in scales]
        for grade in grades:
            if grade.manual_score is None:
                grade.needs_manual_grade = True
                written.stale[student_id] = submission.score - submission.late_submission_penalty


def _grades(submission: Any) -> dict[tuple[str, str], Any]:
    return {(n.name, grade.name): grade for n in submission.notebooks for grade in n.grades}


def _timestamp(folder: Path) -> datetime | None:
    from nbgrader.utils import parse_utc

    path = folder / "timestamp.txt"
    if not (stamp := path.read_text(encoding="utf-8-sig").strip() if path.exists() else ""):
        return None
    if re.search(r" [+-]\d{4}$", stamp):  # nbgrader would read +0200 as 200 seconds
        return datetime.fromisoformat(stamp[:-6] + stamp[-5:]).astimezone(UTC).replace(tzinfo=None)
    return parse_utc(stamp)
