"""Writing scores into nbgrader's gradebook. Manual marks and comments are left alone."""

import contextlib
import json
import os
import re
import sysconfig
import warnings
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from grader.classroom.ledger import Student
from grader.classroom.notebooks import KERNEL, test_cell
from grader.course.katas import Kata
from grader.errors import KataError, needs_extra
from grader.files import back_up


def beside(submissions: Path) -> Path | None:
    """The gradebook of the nbgrader course that `submissions` is, or is the submitted/ of."""
    folder = submissions.resolve()
    course = folder.parent if folder.name == "submitted" else folder
    is_course = (course / "gradebook.db").is_file() and (course / "submitted").is_dir()
    return course / "gradebook.db" if is_course else None


class Book:
    def __init__(self, path: Path, katas: list[Kata], assignment: str | None) -> None:
        try:
            from nbgrader.api import Gradebook
            from sqlalchemy.exc import DatabaseError
        except ImportError:
            raise needs_extra(f"Writing to {path}", "nbgrader") from None
        # nbgrader runs `alembic` by name, and this environment may not have been activated.
        os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
        self._path, self._katas = path.resolve(), katas
        self._open = lambda: Gradebook(f"sqlite:///{self._path}")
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
        if own and (lacking := names - own.keys()):
            raise KataError(
                f"{self.assignment} in {path} has no notebook {min(lacking)}. "
                f"Choose its katas with --ex: it has {', '.join(sorted(own))}."
            )
        self.notices = [
            f"Kata {kata.id} is out of {theirs:g} in nbgrader and {ours:g} in POINTS. "
            "The gradebook's scores follow nbgrader, and the files here follow POINTS."
            for kata in katas
            for ours in [sum(kata.points.values())]
            if (theirs := own.get(kata.name, ours)) != ours
        ]

    def write(self, students: Iterable[Student], backups: Path) -> int:
        """Returns how many students' scores were written."""
        from nbgrader.api import MissingEntry

        back_up(self._path, backups)
        name, written = self.assignment, 0
        # nbgrader's own queries set off SQLAlchemy warnings that nobody here can act on.
        with warnings.catch_warnings(action="ignore"), self._open() as book:
            book.update_or_create_assignment(name)
            scales = {}
            for kata in self._katas:
                book.update_or_create_notebook(kata.name, name, kernelspec=json.dumps(KERNEL))
                for task, points in kata.points.items():
                    place = test_cell(task), kata.name, name
                    try:
                        cell = book.find_grade_cell(*place)
                    except MissingEntry:
                        cell = book.add_grade_cell(*place, max_score=points, cell_type="code")
                    # The instructor may have changed the points in the notebook.
                    scales[kata.name, cell.name] = cell.max_score / (points or 1)

            for student in students:
                folder = self._path.parent / "submitted" / student.id / name
                if not student.is_settled or (student.status == "missing" and not folder.is_dir()):
                    continue
                book.update_or_create_student(student.id)
                submission = book.update_or_create_submission(name, student.id)
                with contextlib.suppress(OSError, ValueError, OverflowError):
                    stamp = (folder / "timestamp.txt").read_text(encoding="utf-8-sig").strip()
                    book.update_or_create_submission(name, student.id, timestamp=_in_utc(stamp))
                scores = {
                    (k.name, test_cell(t.name)): t.score for k in student.katas for t in k.tasks
                }
                for notebook in submission.notebooks:
                    for grade in notebook.grades:
                        if (
                            score := scores.pop(key := (notebook.name, grade.name), None)
                        ) is not None:
                            grade.auto_score, grade.needs_manual_grade = score * scales[key], False
                if scores:
                    raise KataError(
                        f"{student.id}'s submission in {self._path} lacks these katas' test cells. "
                        f"Is {name} the right assignment?"
                    )
                book.db.commit()
                written += 1
        return written


def _in_utc(stamp: str) -> datetime:
    """nbgrader itself would read an offset such as +0200 as 200 seconds."""
    if re.search(r" [+-]\d{4}$", stamp):
        return datetime.fromisoformat(stamp[:-6] + stamp[-5:]).astimezone(UTC).replace(tzinfo=None)
    from nbgrader.utils import parse_utc

    return parse_utc(stamp)
