"""Filling in the instructor's own export from Canvas, Moodle or Blackboard.

Only the cells of one column change. Bytes that are not UTF-8 pass through as they are.
"""

import collections
import csv
import functools
import io
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from grader.classroom.ledger import Student
from grader.classroom.pages import number
from grader.errors import KataError

MAX_BYTES = 50_000_000
BOM = "\ufeff"
NUMBER = re.compile(r"\d+([.,]\d+)?")
NOT_UTF8 = re.compile("[\udc80-\udcff]")
PARTICIPANT = re.compile(r"(\D+?)\s*(\d+)")
ASSIGNMENT_COLUMN = re.compile(r"(.*?)\s*(\(\d+\)|\[Total Pts: ([\d.,]+).*\]\s*\|\d+)", re.I | re.S)
# Where the name of a student's folder may be found.
ID_COLUMNS = ["sis user id", "sis login id", "username", "student id", "id number", "email address"]


@dataclass
class Sheet:
    lms: str
    rows: list[list[str]]  # the header first
    delimiter: str
    has_bom: bool
    column: int = 0
    maximum: str = ""  # as the sheet writes it

    @functools.cached_property
    def header(self) -> list[str]:
        return [_plain(cell) for cell in self.rows[0]]

    @property
    def title(self) -> str:
        """Of the column to fill."""
        return _shown(self.rows[0][self.column])

    def cell(self, row: list[str], title: str) -> str:
        return row[self.header.index(title)].strip() if title in self.header else ""

    def own_id(self, row: list[str]) -> str:
        """What the LMS's downloads call this row's person. Nothing, for a row of another kind."""
        if self.lms != "moodle":
            return self.cell(row, "id" if self.lms == "canvas" else "username")
        participant = PARTICIPANT.fullmatch(self.cell(row, "identifier") or row[0].strip())
        return participant[2] if participant else ""

    @property
    def people(self) -> list[list[str]]:
        return list(filter(self.own_id, self.rows[1:]))


def _plain(text: str) -> str:
    return " ".join(text.split()).casefold()


def read_sheet(path: Path, column: str | None) -> Sheet:
    if path.stat().st_size > MAX_BYTES:
        raise KataError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB.")
    text = path.read_bytes().decode(errors="surrogateescape")
    if "\0" in text:
        raise KataError(f"{path} is UTF-16, or a workbook. Save it again as CSV UTF-8.")
    for delimiter in ",;\t|":
        try:
            table = csv.reader(io.StringIO(text.lstrip(BOM), newline=""), delimiter=delimiter)
            rows = [row for row in table if any(map(str.strip, row))]
        except csv.Error:
            continue
        for start in range(min(len(rows), 20)):  # there may be a title above the header
            if lms := _recognise(rows[start:]):
                padded = [row + [""] * (len(rows[start]) - len(row)) for row in rows[start:]]
                sheet = Sheet(lms, padded, delimiter, text.startswith(BOM))
                _choose_column(sheet, column)
                return sheet
    raise KataError(
        f"{path} is not a Canvas gradebook export (with Student and ID columns), a Moodle grading "
        "worksheet, or a Blackboard download (with a Username column)."
    )


def _recognise(rows: list[list[str]]) -> str:
    header = [_plain(cell) for cell in rows[0]]
    if "id" in header and {"student", "lastname"} & set(header):
        return "canvas"
    if "username" in header and any("[total pts" in cell for cell in header):
        return "blackboard"
    if "identifier" in header and "grade" in header:
        return "moodle"
    # Moodle's headers may be in another language, so go by the shape of its first column.
    first = [PARTICIPANT.fullmatch(row[0].strip()) for row in rows[1:]]
    labels = [match[1].casefold() for match in first if match]
    alike = first and first[0] and len(set(labels)) == 1 and 2 * len(labels) >= len(first)
    return "moodle" if alike and len(list(filter(None, header))) >= 4 else ""


def _choose_column(sheet: Sheet, wanted: str | None) -> None:
    header = sheet.header
    if sheet.lms == "moodle":
        # The grade stands just before the maximum, which is the same number in every row.
        people = sheet.people
        values = [{row[i].strip() for row in people} for i in range(len(header))]
        fixed = [i for i, v in enumerate(values) if len(v) == 1 and NUMBER.fullmatch(min(v))]
        choices = [header.index("grade")] if "grade" in header else [i - 1 for i in fixed[-1:]]
        titles = dict(enumerate(header))
    else:
        found = {i: ASSIGNMENT_COLUMN.fullmatch(cell) for i, cell in enumerate(header)}
        titles = {i: match[1] for i, match in found.items() if match}
        choices = list(titles)
    if len(chosen := _named(_plain(wanted), header, titles, choices) if wanted else choices) != 1:
        listed = "".join(f"\n  {_shown(sheet.rows[0][i])}" for i in choices or range(len(header)))
        wrong = f"{wanted!r} fits {len(chosen)} columns. " if wanted else ""
        raise KataError(f"{wrong}Say which column of the gradebook to fill, with --column:{listed}")
    sheet.column = column = chosen[0]

    if sheet.lms == "moodle":
        has_maximum = "maximum grade" in header
        maxima = [sheet.cell(row, "maximum grade") for row in people] if has_maximum else []
        maxima = maxima or [min(values[i]) for i in fixed if i == column + 1]
    elif sheet.lms == "canvas":
        maxima = [row[column] for row in sheet.rows if "points possible" in map(_plain, row)]
    else:
        maxima = re.findall(r"total pts: ([\d.,]+)", header[column])
    sheet.maximum = next(iter(maxima), "").strip()
    if sheet.maximum and not NUMBER.fullmatch(sheet.maximum):
        raise KataError(f"The gradebook's maximum, {sheet.maximum!r}, is not a plain number.")


def _named(wanted: str, header: list[str], titles: dict[int, str], choices: list[int]) -> list[int]:
    """The columns with this whole title or, failing that, the assignments with it as a part."""
    names = {i: [cell, titles.get(i, cell)] for i, cell in enumerate(header)}
    whole = [i for i in names if any(n == wanted or _is_mangled(wanted, n) for n in names[i])]
    return whole or [i for i in choices if re.search(rf"\b{re.escape(wanted)}\b", header[i])]


def _value(text: str) -> float:
    return float(text.replace(",", "."))


def _shown(cell: str) -> str:
    return cell.encode(errors="replace").decode().strip()


def fill(sheet: Sheet, students: Iterable[Student]) -> tuple[bytes, int, list[str]]:
    """The filled-in file, how many rows were filled, and what a person should know."""
    index: dict[tuple[str, str], list[list[str]]] = collections.defaultdict(list)
    for row in sheet.people:
        for key in _keys(sheet, row):
            index[key].append(row)
    maximum = _value(sheet.maximum or "0")
    comma = "," in sheet.maximum or (sheet.delimiter == ";" and "." not in sheet.maximum)

    claims: dict[int, list[tuple[str, str | None]]] = collections.defaultdict(list)
    notices, strangers = [], []
    if not maximum:
        notices.append("The gradebook gives no maximum, so the scores went in unscaled.")
    for student in students:
        if not (rows := _rows_of(student, sheet, index)):
            strangers.append(student.label)
        grade = None
        if student.is_settled and student.score is not None:
            scale = maximum / student.max_score if maximum and student.max_score else 1
            grade = number(student.score * scale).replace(".", "," if comma else ".")
        for row in rows:
            claims[id(row)].append((student.label, grade))

    filled, absent, lowered = 0, [], []
    for row in sheet.people:
        claimed = claims.get(id(row), [])
        if not claimed:
            absent.append(f"{_shown(row[sheet.lms == 'moodle'])} ({sheet.own_id(row)})")
        elif len(claimed) > 1:
            notices.append(f"{' and '.join(who for who, _ in claimed)} match the same row.")
        else:
            [(who, grade)], old = claimed, row[sheet.column].strip()
            if grade is None or old.upper() == "EX":  # held back, or excused
                continue
            if NUMBER.fullmatch(old) and _value(grade) < _value(old):
                lowered.append(f"{who}, from {old} to {grade}")
            row[sheet.column], filled = grade, filled + 1
    if lowered:
        notices.append(f"The upload lowers marks that the gradebook had: {'; '.join(lowered)}")
    if strangers:
        notices.append(f"No single row of the gradebook matches: {'; '.join(strangers)}")
    if absent:
        notices.append(f"No submission, so left as they were in the gradebook: {'; '.join(absent)}")

    table = io.StringIO()
    csv.writer(table, delimiter=sheet.delimiter).writerows(sheet.rows)
    content = (BOM * sheet.has_bom + table.getvalue()).encode(errors="surrogateescape")
    return content, filled, notices


def _keys(sheet: Sheet, row: list[str]) -> set[tuple[str, str]]:
    """How the row is known: by the LMS's own downloads, and by folders that a person named."""
    own = sheet.own_id(row)
    others = [own, *(sheet.cell(row, title) for title in ID_COLUMNS)]
    keys = {(sheet.lms, own), ("group", sheet.cell(row, "group")), *(("", key) for key in others)}
    return {
        (kind, _plain(key.replace("_", " ") if kind == "group" else key))
        for kind, key in keys
        if key
    }


def _rows_of(
    student: Student, sheet: Sheet, index: dict[tuple[str, str], list[list[str]]]
) -> list[list[str]]:
    rows = index.get((student.lms, _plain(student.id)), [])
    if student.lms == "moodle" == sheet.lms:
        # A group's folder carries the group's id, which may equal a stranger's participant id.
        if members := index.get(("group", _plain(student.name))):
            return members
        rows = [row for row in rows if any(_is_name(student.name, cell) for cell in row)]
    return rows if len(rows) == 1 else []


def _is_name(name: str, cell: str) -> bool:
    """Whatever Moodle cleaned out of it. With blind marking, the cell also has a number."""
    name, cell = (unicodedata.normalize("NFC", text) for text in (name, cell))
    if _is_mangled(name, cell.strip()):
        return True
    letter = r"[a-z\d]" if NOT_UTF8.search(cell) else r"[^\W_]"  # then only ASCII can be compared
    ours, theirs = (sorted(re.findall(letter, text.casefold())) for text in (name, cell))
    return bool(ours) and ours in (theirs, [c for c in theirs if not c.isdigit()])


def _is_mangled(name: str, cell: str) -> bool:
    """Whether this is the name as Excel saves it, in a code page of one or two bytes a letter.

    A letter that the code page lacks becomes a question mark or, if it is Latin, a plainer one.
    """

    def pattern(letter: str, encoded: bytes) -> bytes:
        if letter.isascii():
            return re.escape(letter.encode())
        return b"." if unicodedata.name(letter, "").startswith("LATIN") else rb"(\?|%b)" % encoded

    if not (cell.isascii() or NOT_UTF8.search(cell)):
        return False
    saved = cell.encode(errors="surrogateescape")
    return any(
        re.fullmatch(b"".join(pattern(letter, encoded) for letter in name), saved)
        for encoded in (rb"[\x80-\xff]", rb"[\x80-\xff].")
    )
