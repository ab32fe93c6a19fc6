"""upload.csv: the marks that change, and what the LMS needs in order to place them.

An importer takes every cell that it is given, blank or stale, so any other column or row could
undo what someone did in the LMS after the export.
"""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path

from grader.classroom.gradebooks.changes import Changes, Marks, find_changes
from grader.classroom.gradebooks.history import after_export, read_history, write_history
from grader.classroom.gradebooks.matching import ID_COLUMNS
from grader.classroom.gradebooks.sheets import BOM, Row, Sheet
from grader.files import replace_with_backup
from grader.present.text import number
from grader.verdicts.results import Student

# In the order that each LMS writes them. Canvas accepts no other.
CANVAS_SIS = ["SIS User ID", "SIS Login ID", "Integration ID", "Root Account"]
BLACKBOARD = ["last name", "first name", "username", "student id"]
MOODLE = ["identifier", "full name", *ID_COLUMNS, "grade", "maximum grade", "last modified (grade)"]
MOODLE_TIME = re.compile(r"-|(?=.{,80}$)\D*(\d+\D+){3,6}\d+\D*")  # day, year, hour and minute


def write_upload(
    out: Path, sheet: Sheet, export: str, students: Iterable[Student], replace: bool
) -> Changes:
    """Call this before results.json is replaced, which an older folder's history is read from."""
    earlier = read_history(out, sheet)
    history = after_export(earlier, sheet, export)
    changes = find_changes(sheet, students, history.ours, history.sent, replace)
    changes.is_repeat = export == earlier.export and bool(changes.marks)
    history.sent |= changes.marks
    write_history(out, sheet, history)
    replace_with_backup(out / "upload.csv", _content(sheet, changes.marks), out / "backups")
    return changes


def _content(sheet: Sheet, marks: Marks) -> bytes:
    def text(mark: float) -> str:
        return number(mark).replace(".", sheet.decimal_sign)  # Canvas would read 1,000 as 1

    rows = [list(row) for row in sheet.people if sheet.own_id(row) in marks]
    for row in rows:
        row[sheet.column] = text(marks[sheet.own_id(row)])
    if sheet.lms == "canvas":
        table = _for_canvas(sheet, rows, text(sheet.maximum))
    else:
        columns = _moodle_columns(sheet) if sheet.lms == "moodle" else _columns(sheet, BLACKBOARD)
        table = [[row[i] for i in columns] for row in (sheet.rows[0], *rows)]
    file = io.StringIO()
    csv.writer(file, delimiter=sheet.delimiter).writerows(table)
    return (BOM * sheet.has_bom + file.getvalue()).encode(errors="surrogateescape")


def _for_canvas(sheet: Sheet, rows: list[Row], maximum: str) -> list[Row]:
    names = ["Student"] if "student" in sheet.header else ["LastName", "FirstName"]
    sis = [title for title in CANVAS_SIS if title.lower() in sheet.header]
    if sis[:2] != CANVAS_SIS[:2]:  # the others are accepted only after both of these
        sis = [title for title in sis if title == "SIS Login ID"]
    titles = [*names, "ID", *sis, "Section"]
    table = [[*titles, sheet.rows[0][sheet.column].strip()]]
    if sheet.maximum:
        table.append(["    Points Possible", *[""] * (len(titles) - 1), maximum])
    return table + [[*(sheet.cell(r, t.lower()) for t in titles), r[sheet.column]] for r in rows]


def _columns(sheet: Sheet, titles: list[str]) -> list[int]:
    found = [sheet.header.index(title) for title in titles if title in sheet.header]
    return found if sheet.column in found else [*found, sheet.column]


def _moodle_columns(sheet: Sheet) -> list[int]:
    if "identifier" in sheet.header and "last modified (grade)" in sheet.header:
        return _columns(sheet, MOODLE)
    # The importer needs the time of the last grade. In another language, go by the cells' shape.
    times = [
        i
        for i in range(sheet.column + 1, len(sheet.header))
        if all(MOODLE_TIME.fullmatch(row[i].strip()) for row in sheet.people)
    ]
    known = _columns(sheet, MOODLE) if "identifier" in sheet.header else [0, 1, sheet.column]
    return list(dict.fromkeys([*known, *times]))
