"""`kata class ...`."""

import collections
import tempfile
import textwrap
from collections.abc import Iterable
from pathlib import Path

from grader.classroom import gradescope as autograder
from grader.classroom import handed_in, history, nbgrader_book, sheets
from grader.classroom import release as releases
from grader.classroom.batch import Batch
from grader.classroom.ledger import SETTLED, Ledger
from grader.classroom.lms import Owner, find_students
from grader.classroom.marking import Exam
from grader.classroom.pools import cores, dask_pool, local_pool
from grader.classroom.reports import Row, write_reports
from grader.classroom.upload import write_upload
from grader.cli import notices as words
from grader.cli.screen import screen
from grader.course.katas import Course, Kata
from grader.course.workspace import packed
from grader.errors import KataError
from grader.files import retire, zipped
from grader.judge.keys import grader_digest
from grader.report.terminal import Terminal
from grader.run.confine import refusal, why_not_confinable
from grader.settings import time_limit

SHOWN = 10  # students who are held back


def _course(private: bool) -> Course:
    course = Course(Course.here(or_bundled=True).root, private)
    if any(kata.is_recorded for kata in course.katas.values()):
        raise KataError(
            "This is a handout, with no solutions. Run this in the course's own folder."
        )
    return course


def release(ex: str, out: Path, assignment: str | None, kind: str, earlier: str) -> None:
    course, given = _course(private=False), earlier == "given"
    katas = course.select([ex])
    match kind:
        case "folder":
            print(releases.release_folder(course, katas, given, out))
        case "notebooks":
            print(releases.release_notebooks(course, katas, given, out))
        case "nbgrader":
            print(releases.release_nbgrader(course, katas, given, out, assignment or "katas"))
        case "gradescope":
            print(releases.release_gradescope(course, katas, out))


def _assignment_folder(submissions: Path, owners: list[Owner], name: str | None) -> str | None:
    """The sub-folder of each student's to read. Only nbgrader's layout has one."""
    if not name or "submitted" not in {
        submissions.resolve().name,
        *(p.name for p in submissions.glob("*")),
    }:
        return None
    folders = (node for owner in owners for upload in owner.uploads for node in upload.node.list())
    if not any(node.name == name for node in folders):
        raise KataError(f"No student in {submissions} has a folder for the assignment {name}.")
    return name


def gradescope(folder: Path) -> None:
    autograder.run(folder)


def grade(
    submissions: Path,
    ex: str | None,
    out: Path,
    assignment: str | None,
    gradebook: Path | None,
    column: str | None,
    replace_marks: bool,
    seed: int | None,
    jobs: int | None,
    scheduler: str | None,
    unconfined: bool,
) -> int:
    # All that can be wrong with the call is found before any grading.
    course = _course(private=True)
    katas = course.select(["all" if ex is None else ex])
    if not (unconfined or scheduler) and (reason := why_not_confinable()):
        raise KataError(refusal(reason))
    if jobs is not None and jobs < 1:
        raise KataError("--jobs must be 1 or more.")
    if out.resolve() == submissions.resolve():
        raise KataError("--out must be another folder than the submissions.")
    if gradebook and not gradebook.is_file():
        raise KataError(f"{gradebook} does not exist.")
    owners, strays = find_students(submissions, skip=out)
    is_database = gradebook and gradebook.suffix.lower() == ".db"
    database = gradebook if is_database else nbgrader_book.beside(submissions)
    book = nbgrader_book.Book(database, katas, assignment, ex is not None) if database else None
    katas = book.katas if book else katas
    sheet = sheets.read_sheet(gradebook, column) if gradebook and not is_database else None
    export = history.export_id(gradebook) if gradebook and sheet else ""
    folder = _assignment_folder(submissions, owners, book.assignment if book else assignment)
    started = handed_in.started_by_each(course, katas, owners, folder)
    notices = _check_katas(katas, started, ex is not None or bool(book and book.names_katas))
    notices += [f"These belong to no student: {', '.join(strays[:10])}"] if strays else []
    written = [f"{out / 'report.html'}: start here", f"{out / 'grades.csv'}, and results.json"]
    written.append(f"{out / 'feedback'}: a page for each student")

    ledger = Ledger(out)
    with ledger.lock():
        seed, regraded = _mark(
            course, katas, owners, folder, ledger, seed, jobs, scheduler, unconfined
        )
        if book:
            entered = book.write(ledger, out / "backups")
            notices += book.notices + words.of_nbgrader(entered)
            written.append(f"{database}: scores of {entered.count} students")
        if sheet:
            changes = write_upload(out, sheet, export, ledger, replace_marks)
            notices += words.of_upload(sheet, changes)
            written.append(f"{out / 'upload.csv'}: {words.upload_summary(sheet, changes)}")
        elif (out / "upload.csv").exists():
            retire(out / "upload.csv", out / "backups")
            notices.append("With no gradebook to fill in, the earlier upload.csv went to backups/.")
        rows = write_reports(out, ledger, katas, seed, notices)
    return _summarise(rows, regraded, notices, written)


def _check_katas(katas: list[Kata], started: Iterable[set[str]], chosen: bool) -> list[str]:
    """A kata that was never assigned would cost everyone its points."""
    make = Terminal(*screen()).make
    if chosen:
        return words.of_unstarted(handed_in.by_nobody(katas, started), make)
    if len(handed_in.by_most(started := list(started))) < len(katas):
        raise KataError(words.which_katas(started, make))
    return []


def _mark(
    course: Course,
    katas: list[Kata],
    owners: list[Owner],
    folder: str | None,
    ledger: Ledger,
    seed: int | None,
    jobs: int | None,
    scheduler: str | None,
    unconfined: bool,
) -> tuple[int, int]:
    """Returns the seed, and for how many students anything had changed."""
    files, names = zipped(packed(course, list(course.katas.values()))), [k.name for k in katas]
    seed = ledger.seed(seed)
    width = min(jobs or cores(), len(owners))
    with tempfile.TemporaryDirectory(prefix="kata-keys-", ignore_cleanup_errors=True) as shared:
        keys = None if scheduler else Path(shared)
        exam = Exam(files, tuple(names), seed, not unconfined, time_limit(), grader_digest(), keys)
        batch = Batch(course, exam, ledger, folder)
        batch.run(owners, lambda: dask_pool(scheduler, exam) if scheduler else local_pool(width))
    return seed, batch.regraded


def _summarise(rows: list[Row], regraded: int, notices: list[str], written: list[str]) -> int:
    terminal, counts = Terminal(*screen()), collections.Counter(row.status for row in rows)
    tally = ", ".join(
        f"{count} {status.replace('_', ' ')}" for status, count in counts.most_common()
    )
    print(f"Students: {tally}. {len(rows) - regraded} unchanged since last time.")
    held = [f"{r.label}: {r.concern}" for r in rows if r.status not in SETTLED]
    more = [f"{len(held) - SHOWN} more are held back; see the report."] * (len(held) > SHOWN)
    for notice in *notices, *held[:SHOWN], *more:
        print(*terminal.wrap(textwrap.shorten(notice, 300), "  "), sep="\n")
    print("", *written, sep="\n")
    return 2 if counts["grader_error"] else 0
