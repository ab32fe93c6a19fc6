"""What earlier uploads said, so that our marks can be told from a person's.

Only the latest mark that we gave out is ours. An older one may be there because the latest was
never uploaded, or because a person put it back, and the export cannot show which.
"""

from pathlib import Path

import msgspec

from grader.classroom.gradebooks.changes import Marks, find_changes, old_mark
from grader.classroom.gradebooks.sheets import Sheet, column_key, read_table
from grader.errors import KataError
from grader.files import digest, write_atomically
from grader.verdicts.results import Student

FILE = ".state/uploads.json"


class History(msgspec.Struct):
    """Of one column."""

    export: str = ""  # tells one download of the gradebook from the next
    ours: Marks = {}  # the marks in that export that came from us
    sent: Marks = {}  # the latest that we gave out


class Results(msgspec.Struct):
    students: list[Student]


def export_id(path: Path) -> str:
    """With the time, since a mark that was put back makes a new export the same as an old one."""
    return digest(path.read_bytes(), str(path.stat().st_mtime_ns))


def read_history(out: Path, sheet: Sheet) -> History:
    return _columns(out).get(column_key(sheet)) or History(sent=_in_last_upload(out, sheet))


def write_history(out: Path, sheet: Sheet, history: History) -> None:
    write_atomically(out / FILE, msgspec.json.encode(_columns(out) | {column_key(sheet): history}))


def after_export(history: History, sheet: Sheet, export: str) -> History:
    """Once a person has changed a mark it is theirs, even if they later change it to ours."""
    if export == history.export:
        return history
    old = {sheet.own_id(row): old_mark(sheet, row) for row in sheet.people}
    ours = {
        who: mark for who, mark in history.sent.items() if sheet.value(old.get(who, "")) == mark
    }
    sent = {who: mark for who, mark in history.sent.items() if who in ours or not old.get(who)}
    return History(export, ours, sent)


def _columns(out: Path) -> dict[str, History]:
    try:
        return msgspec.json.decode((out / FILE).read_bytes(), type=dict[str, History])
    except (FileNotFoundError, ValueError):
        return {}


def _in_last_upload(out: Path, sheet: Sheet) -> Marks:
    """For a folder with no history, as versions up to 0.2 left it.

    Their upload.csv also repeats people's marks, so only those that results.json explains count.
    """
    try:
        upload = read_table(out / "upload.csv")
        upload.column = upload.header.index(sheet.header[sheet.column])
        students = msgspec.json.decode((out / "results.json").read_bytes(), type=Results).students
    except (OSError, ValueError, KataError):
        return {}
    cells = {upload.own_id(row): sheet.value(row[upload.column]) for row in upload.people}
    for row in upload.people:
        row[upload.column] = ""
    upload.maximum = sheet.maximum
    marks = find_changes(upload, students, ours={}, sent={}).marks
    return {who: mark for who, mark in marks.items() if cells[who] == mark}
