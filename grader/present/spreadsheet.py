"""grades.csv, which is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable

from grader.present.text import inert, number
from grader.verdicts.results import Student


def grades_csv(students: Iterable[Student], ids: list[str]) -> bytes:
    def text(value: str) -> str:
        """A leading apostrophe keeps a spreadsheet from taking it for a formula."""
        value = inert(value).replace("\n", " ")
        return f"'{value}" if value.lstrip().startswith(tuple("=+-@")) else value

    def score(value: float | None) -> str:
        return "" if value is None else number(value)

    table = io.StringIO()
    writer = csv.writer(table, quoting=csv.QUOTE_ALL)  # or a ; in a name could start a new cell
    columns = [f"ex{kata}{part}" for kata in ids for part in ("", " status")]
    writer.writerow(["id", "name", "status", "score", "max_score", *columns, "late", "note"])
    for s in students:
        marks = [cell for kata in s.katas for cell in (score(kata.score), kata.status)]
        who = [text(s.id), text(s.name), s.status, score(s.score), score(s.max_score)]
        writer.writerow([*who, *marks, "late" if s.late else "", text(s.note)])
    return table.getvalue().encode("utf-8-sig")  # without the BOM, Excel garbles other scripts
