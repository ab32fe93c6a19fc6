"""Grading a class, from its download to the reports and the gradebook."""

import collections
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from grader.classroom.batch import Batch
from grader.classroom.gradebooks import history, nbgrader_book
from grader.classroom.gradebooks.nbgrader_book import Book
from grader.classroom.gradebooks.sheets import read_sheet
from grader.classroom.gradebooks.upload import write_upload
from grader.classroom.marking import Settings
from grader.classroom.pools import cores, dask_pool, local_pool
from grader.classroom.reports import write_reports
from grader.classroom.state import ClassState
from grader.classroom.submissions import handed_in
from grader.classroom.submissions.downloads import find_students
from grader.course.course import instructors_course
from grader.course.workspace import packed
from grader.errors import KataError
from grader.files import retire, zipped
from grader.grading.setup import CLASS, UNCONFINED_CLASS, choose_confinement
from grader.judge.keys import grader_digest
from grader.settings import time_limit
from grader.verdicts.reports import ClassReport, Notice

SHOWN = 10  # students who are held back


@dataclass
class ClassRequest:
    submissions: Path
    out: Path
    ex: str | None = None
    assignment: str | None = None  # its name in nbgrader
    gradebook: Path | None = None
    column: str | None = None
    replace_marks: bool = False
    seed: int | None = None
    jobs: int | None = None
    scheduler: str | None = None
    unconfined: bool = False


class WhichKatas(KataError):
    """None were named, and one that was never assigned would cost everyone its points."""

    def __init__(self, started: list[set[str]]) -> None:
        self.started, self.likely = started, handed_in.by_most(started)


class ClassRun:
    def __init__(self, request: ClassRequest) -> None:
        """All that can be wrong with the call is found here, before any grading."""
        self._request, self._course = request, instructors_course(private=True)
        self._purpose = UNCONFINED_CLASS if request.unconfined else CLASS
        katas = self._course.select(["all" if request.ex is None else request.ex])
        self._check_options()
        self.students, strays = find_students(request.submissions, skip=request.out)

        gradebook, is_chosen = request.gradebook, request.ex is not None
        sheet = gradebook if gradebook and gradebook.suffix.lower() != ".db" else None
        database = (
            gradebook if gradebook and not sheet else nbgrader_book.beside(request.submissions)
        )
        book = self._book = (
            Book(database, katas, request.assignment, is_chosen) if database else None
        )
        self._sheet = read_sheet(sheet, request.column) if sheet else None
        self._export = history.export_id(sheet) if sheet else ""
        self._katas = book.katas if book else katas
        self._folder = self._assignment_folder(book.assignment if book else request.assignment)
        self._notices = self._check_katas(is_chosen or bool(book and book.names_katas))
        self._notices += [Notice("strays", files=strays[:10])] if strays else []

    def grade(self, on_student: Callable[[], object] = lambda: None) -> ClassReport:
        out, state = self._request.out, ClassState(self._request.out)
        with state.lock():
            seed = state.seed(self._request.seed)
            regraded = self._mark(state, seed, on_student)
            written = [Notice("reports", out=out), *self._fill_gradebooks(state)]
            statuses, held = collections.Counter[str](), []
            for student in write_reports(out, state, self._katas, seed, self._notices):
                statuses[student.status] += 1
                held += [] if student.is_settled else [(student.label, student.note)]
        unchanged = statuses.total() - regraded
        return ClassReport(statuses, unchanged, self._notices, held[:SHOWN], written)

    def _check_options(self) -> None:
        request = self._request
        if not request.scheduler:
            choose_confinement(self._purpose)
        if request.jobs is not None and request.jobs < 1:
            raise KataError("--jobs must be 1 or more.")
        if request.out.resolve() == request.submissions.resolve():
            raise KataError("--out must be another folder than the submissions.")
        if request.gradebook and not request.gradebook.is_file():
            raise KataError(f"{request.gradebook} does not exist.")

    def _assignment_folder(self, name: str | None) -> str | None:
        """The sub-folder of each student's to read. Only nbgrader's layout has one."""
        path = self._request.submissions
        if not name or not (path.resolve().name == "submitted" or (path / "submitted").exists()):
            return None
        uploads = (upload for student in self.students for upload in student.uploads)
        if not any(node.name == name for upload in uploads for node in upload.node.list()):
            raise KataError(f"No student in {path} has a folder for the assignment {name}.")
        return name

    def _check_katas(self, is_chosen: bool) -> list[Notice]:
        started = handed_in.started_by_each(self._course, self._katas, self.students, self._folder)
        if is_chosen:
            ids = handed_in.by_nobody(self._katas, started)
            return [Notice("nobody_started", ids=ids)] if ids else []
        if len((question := WhichKatas(list(started))).likely) < len(self._katas):
            raise question
        return []

    def _mark(self, state: ClassState, seed: int, on_student: Callable[[], object]) -> int:
        """Returns for how many students anything had changed."""
        address, names = self._request.scheduler, tuple(kata.name for kata in self._katas)
        files = zipped(packed(self._course, list(self._course.katas.values())))
        width = min(self._request.jobs or cores(), len(self.students))
        with tempfile.TemporaryDirectory(prefix="kata-keys-", ignore_cleanup_errors=True) as shared:
            keys = None if address else Path(shared)
            settings = Settings(
                files, names, seed, self._purpose, time_limit(), grader_digest(), keys
            )
            batch = Batch(self._course, settings, state, self._folder)
            pool = partial(dask_pool, address, settings) if address else partial(local_pool, width)
            batch.run(self.students, pool, on_student)
        return batch.regraded

    def _fill_gradebooks(self, state: ClassState) -> Iterator[Notice]:
        """Adds to the notices, and yields what was written."""
        out, upload = self._request.out, self._request.out / "upload.csv"
        if book := self._book:
            entered = book.write(state, out / "backups")
            self._notices += book.notices + entered.notices()
            yield Notice("database", path=book.path, count=entered.count)
        if sheet := self._sheet:
            changes = write_upload(out, sheet, self._export, state, self._request.replace_marks)
            self._notices += changes.notices(sheet)
            count = len(changes.marks)
            yield Notice(
                "upload", path=upload, title=sheet.title, count=count, maximum=sheet.maximum
            )
            yield from [Notice("upload_unchanged", count=changes.unchanged)] * bool(
                changes.unchanged
            )
        elif upload.exists():
            retire(upload, out / "backups")
            self._notices.append(Notice("upload_retired"))
