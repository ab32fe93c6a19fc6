"""Which rows of a gradebook are a student's."""

import collections
import re
import unicodedata

from grader.classroom.gradebooks.sheets import NOT_UTF8, Row, Sheet, plain
from grader.verdicts.results import Student

# Where the name of a student's folder may be found.
ID_COLUMNS = ["sis user id", "sis login id", "username", "student id", "id number", "email address"]


class Roster:
    def __init__(self, sheet: Sheet) -> None:
        self._lms = sheet.lms
        self._rows: dict[tuple[str, str], list[Row]] = collections.defaultdict(list)
        for row in sheet.people:
            for key in _keys(sheet, row):
                self._rows[key].append(row)

    def rows_of(self, student: Student) -> list[Row]:
        """One row, or each member's for a group, or none if there is any doubt."""
        rows = self._rows.get((student.lms, plain(student.id)), [])
        if student.lms == "moodle" == self._lms:
            # A group's folder carries the group's id, which may equal a stranger's participant id.
            if members := self._rows.get(("group", plain(student.name))):
                return members
            rows = [row for row in rows if any(_is_name(student.name, cell) for cell in row)]
        return rows if len(rows) == 1 else []


def _keys(sheet: Sheet, row: Row) -> set[tuple[str, str]]:
    """How the row is known: by the LMS's own downloads, and by folders that a person named."""
    own, group = sheet.own_id(row), sheet.cell(row, "group").replace("_", " ")
    others = [own, *(sheet.cell(row, title) for title in ID_COLUMNS)]
    keys = {(sheet.lms, own), ("group", group), *(("", key) for key in others)}
    return {(kind, plain(key)) for kind, key in keys if key.strip()}


def _is_name(name: str, cell: str) -> bool:
    """Whatever Moodle cleaned out of it. With blind marking, the cell also has a number."""
    if NOT_UTF8.search(cell):
        return False
    ours, theirs = (
        sorted(re.findall(r"[^\W_]", unicodedata.normalize("NFC", text).casefold()))
        for text in (name, cell)
    )
    return bool(ours) and ours in (theirs, [c for c in theirs if not c.isdigit()])
