"""Reading the instructor's own export from Canvas, Moodle or Blackboard.

Bytes that are not UTF-8 pass through as they are, and nothing is matched against them.
"""

import csv
import functools
import io
import re
from dataclasses import dataclass
from pathlib import Path

from grader.classroom.gradebooks.numerals import decimal_sign, possible_values
from grader.errors import KataError

MAX_BYTES = 50_000_000
BOM = "\ufeff"
NOT_UTF8 = re.compile("[\udc80-\udcff]")
# In Shift-JIS, GBK and Big5, a letter's second byte can look like ASCII.
UNKNOWN_LETTER = re.compile(r"[^\0-\x7f][@-~]?")
PARTICIPANT = re.compile(r"(\D+?)\s*(\d+)")
ASSIGNMENT_COLUMN = re.compile(
    r"(?P<title>.*?)\s*(\(\d+\)|\[total pts: (?P<maximum>\d[^a-z\]]*).*\]\s*\|\d+)", re.S
)
HOW_TO_SAVE = "Use the file as it was downloaded, or save it from Excel as CSV UTF-8."

Row = list[str]


@dataclass
class Sheet:
    lms: str
    rows: list[Row]  # the header first
    delimiter: str
    has_bom: bool
    column: int = 0
    maximum: float = 0  # 0 is for extra credit
    decimal_sign: str = "."

    @functools.cached_property
    def header(self) -> list[str]:
        return [plain(cell) for cell in self.rows[0]]

    @functools.cached_property
    def people(self) -> list[Row]:
        return list(filter(self.own_id, self.rows[1:]))

    @property
    def title(self) -> str:
        """Of the column to fill."""
        return shown(self.rows[0][self.column])

    def cell(self, row: Row, title: str) -> str:
        return row[self.header.index(title)].strip() if title in self.header else ""

    def own_id(self, row: Row) -> str:
        """What the LMS's downloads call this row's person. Nothing, for a row of another kind."""
        if self.lms == "canvas":
            return self.cell(row, "id").removesuffix(".0")  # as pandas saves a column with gaps
        if self.lms == "blackboard":
            return self.cell(row, "username")
        participant = PARTICIPANT.fullmatch(self.cell(row, "identifier") or row[0].strip())
        return participant[2] if participant else ""

    def value(self, text: str) -> float | None:
        """To two decimals, as gradebooks compare marks."""
        found = possible_values(text)
        return round(found.get(self.decimal_sign, min(found.values())), 2) if found else None


def plain(text: str) -> str:
    return " ".join(text.split()).casefold()


def shown(cell: str) -> str:
    return (UNKNOWN_LETTER.sub("?", cell) if NOT_UTF8.search(cell) else cell).strip()


def read_sheet(path: Path, column: str | None) -> Sheet:
    sheet = read_table(path)
    titles = _assignments(sheet)
    sheet.column = _choose_column(sheet, titles, column)
    _read_maximum(sheet, [row[i] for row in sheet.rows[1:] for i in {*titles, sheet.column}])
    return sheet


def read_table(path: Path) -> Sheet:
    """With no column chosen yet."""
    if path.stat().st_size > MAX_BYTES:
        raise KataError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB.")
    text = path.read_bytes().decode(errors="surrogateescape")
    if "\0" in text:
        raise KataError(f"{path} is UTF-16, or a workbook. Save it again as CSV UTF-8.")
    is_utf8 = not NOT_UTF8.search(text)
    for delimiter in ",;\t|" if is_utf8 else ",;\t":  # a | can be half of a letter
        try:
            table = csv.reader(io.StringIO(text.lstrip(BOM), newline=""), delimiter=delimiter)
            rows = [row for row in table if any(map(str.strip, row))]
        except csv.Error:
            continue
        for start in range(min(len(rows), 20)):  # there may be a title above the header
            if lms := _recognise(rows[start:]):
                padded = [row + [""] * (len(rows[start]) - len(row)) for row in rows[start:]]
                return Sheet(lms, padded, delimiter, text.startswith(BOM))
    raise KataError(
        f"{path} is not a Canvas gradebook export (with Student and ID columns), a Moodle grading "
        "worksheet, or a Blackboard download (with a Username column)."
        + ("" if is_utf8 else f" It is not UTF-8. {HOW_TO_SAVE}")
    )


def _recognise(rows: list[Row]) -> str:
    header = [plain(cell) for cell in rows[0]]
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


def _assignments(sheet: Sheet) -> dict[int, str]:
    """The columns that hold marks, and their titles without the LMS's additions."""
    header = sheet.header
    if sheet.lms != "moodle":
        found = enumerate(map(ASSIGNMENT_COLUMN.fullmatch, header))
        return {i: match["title"] for i, match in found if match}
    if "grade" in header:
        return {header.index("grade"): "grade"}
    # The grade stands just before the maximum, which is the same number in every row.
    fixed = [i for i in range(1, len(header)) if _fixed_number(sheet, i)]
    return {i - 1: header[i - 1] for i in fixed[-1:]}


def _fixed_number(sheet: Sheet, column: int) -> str:
    cells = {cell.strip() for row in sheet.people for cell in row[column : column + 1]}
    return min(cells) if len(cells) == 1 and possible_values(min(cells)) else ""


def _choose_column(sheet: Sheet, titles: dict[int, str], wanted: str | None) -> int:
    sure, doubtful = _named(sheet, titles, plain(wanted)) if wanted else (list(titles), [])
    if len(sure) == 1 and not doubtful:
        return sure[0]
    cause = f"{wanted!r} fits {len(sure)} columns. " if wanted and not doubtful else ""
    if wanted and NOT_UTF8.search("".join(sheet.header)):
        cause += f"Some titles are not UTF-8, and cannot be compared. {HOW_TO_SAVE} "
    choices = titles or range(len(sheet.header))
    listed = "".join(f"\n  {shown(sheet.rows[0][i])}" for i in choices)
    raise KataError(f"{cause}Say which column of the gradebook to fill, with --column:{listed}")


def _named(sheet: Sheet, titles: dict[int, str], wanted: str) -> tuple[list[int], list[int]]:
    """The columns with this whole title or, failing that, the assignments with it as a part.

    Then those that have the part only if a byte is ASCII, and is not half of a letter.
    """
    header = {
        i: cell
        for i, cell in enumerate(sheet.header)
        if wanted.isascii() or not NOT_UTF8.search(cell)
    }
    if whole := [i for i, cell in header.items() if wanted in (cell, titles.get(i))]:
        return whole, []
    if by_id := [i for i in titles if _column_id(sheet.header[i]) == wanted]:
        return by_id, []
    part = re.compile(rf"(?<!\w){re.escape(wanted)}(?!\w)")
    possible = [i for i in titles if i in header and part.search(header[i])]
    sure = [i for i in possible if "?" not in wanted and part.search(plain(shown(header[i])))]
    return sure, [i for i in possible if i not in sure]


def _column_id(title: str) -> str:
    found = re.search(r"[(|](\d+)\)?$", title)
    return found[1] if found else ""


def column_key(sheet: Sheet) -> str:
    """Stays the same when the assignment is renamed. Moodle's row ids are the assignment's own."""
    title = plain(sheet.title)
    return sheet.lms if sheet.lms == "moodle" else f"{sheet.lms} {_column_id(title) or title}"


def _maximum_cell(sheet: Sheet) -> str:
    if sheet.lms == "canvas":
        cells = [row[sheet.column] for row in sheet.rows if "points possible" in map(plain, row)]
    elif sheet.lms == "blackboard":
        match = ASSIGNMENT_COLUMN.fullmatch(sheet.header[sheet.column])
        cells = [match["maximum"] or ""] if match else []
    elif "maximum grade" in sheet.header:
        cells = [sheet.cell(row, "maximum grade") for row in sheet.people]
    else:
        cells = [_fixed_number(sheet, sheet.column + 1)]
    return next(filter(None, map(str.strip, cells)), "")


def _read_maximum(sheet: Sheet, marks: list[str]) -> None:
    """And the decimal sign, on which it may depend."""
    if not (text := _maximum_cell(sheet)):
        raise KataError(
            f"The gradebook gives no maximum for {shown(sheet.title)!r}, so no score can be scaled "
            "to it. Export it again, with its Points Possible row or its maximum's column."
        )
    sign = decimal_sign([text]) or decimal_sign(marks)
    usual = "," if sheet.delimiter == ";" else "."
    sheet.decimal_sign = sign or usual
    found = possible_values(text)
    if not found or min(found.values()) < 0:
        raise KataError(f"The gradebook's maximum, {shown(text)!r}, is not a plain number.")
    small, large = min(found.values()), max(found.values())
    sheet.maximum = found.get(sheet.decimal_sign, large)
    # Only Moodle can be set to write three decimals, and its sign goes by its language.
    is_sure = sheet.maximum == large
    if sheet.lms == "moodle":
        is_sure = bool(sign) or ("grade" in sheet.header and sheet.delimiter == ",")
    if small != large and not is_sure:
        raise KataError(
            f"The gradebook's maximum, {text!r}, may mean {large:.0f} or {small:g}, since its "
            "separator may stand for thousands or for decimals. Write the one you mean in the file."
        )
