"""results.json, grades.csv, the feedback pages and the class report."""

import collections
import csv
import io
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from grader.classroom.ledger import SETTLED, Ledger, Student, file_stem
from grader.classroom.pages import number, render
from grader.course.katas import Kata
from grader.files import replace_with_backup, retire, write_atomically
from grader.judge.results import FORMAT, TaskResult
from grader.report.terminal import inert

# What the class report calls a cause that is no known mistake.
CAUSES = {
    "not_started": "Not started",
    "unwritten": "Partly written",
    "missing_file": "No file was handed in",
    "syntax_error": "The file does not load",
    "missing_import": "Imports a package or a file that is not there",
    "built_in": "Uses the built-in that the kata rebuilds",
    "returns_none": "A `return` is missing",
    "missing_name": "A name from the stub is missing or misspelt",
    "in_place": "Changes an input in place",
    "gradient": "Right values, but a wrong gradient",
    "timeout": "Runs out of time",
    "stalled": "Runs out of time",
    "flood": "Runs out of time",
}


@dataclass(slots=True)
class Row:
    """As much of a student as the class report shows."""

    label: str
    page: str
    status: str
    score: float | None
    katas: list[tuple[float | None, str]]
    concern: str


def write_reports(
    out: Path, ledger: Ledger, katas: list[Kata], seed: int, notices: list[str]
) -> list[Row]:
    replace_with_backup(out / "results.json", _results(ledger, seed), out / "backups")
    replace_with_backup(out / "grades.csv", _grades(ledger, katas), out / "backups")

    rows, passed = [], collections.Counter[str]()
    mistakes = {kata.id: collections.Counter[str]() for kata in katas}
    known = {kata.id: {m.name: m.message for m in kata.catalogue.mistake} for kata in katas}
    for student in ledger:
        page = f"{file_stem(student.id)}.html"
        feedback = render("feedback.html", student=student)
        write_atomically(out / "feedback" / page, feedback, durable=False)
        marks = [(kata.score, str(kata.status)) for kata in student.katas]
        rows.append(
            Row(student.label, page, student.status, student.score, marks, _concern(student))
        )
        for kata in student.katas:
            passed[kata.id] += kata.status == "passed"
            causes = {_cause(task, known[kata.id]): 1 for task in kata.tasks}
            mistakes[kata.id].update(filter(None, causes))

    pages = {row.page for row in rows}
    for path in out.glob("feedback/*.html"):
        if path.name not in pages:  # it is from another class's run
            retire(path, out / "backups")

    max_score = sum(sum(kata.points.values()) for kata in katas)
    scores = [row.score for row in rows if row.score is not None and row.status in SETTLED]
    tenths = [min(int(10 * score / (max_score or 1) + 1e-9), 9) for score in scores]
    report = render(
        "report.html",
        rows=rows,
        katas=katas,
        max_score=max_score,
        scores=scores,
        median=statistics.median(scores or [0]),
        histogram=[tenths.count(tenth) for tenth in range(10)],
        attention=sorted((r for r in rows if r.concern), key=lambda r: r.status == "graded"),
        notices=notices,
        mistakes=mistakes,
        passed=passed,
    )
    write_atomically(out / "report.html", report)
    return rows


def _results(ledger: Ledger, seed: int) -> Iterator[bytes]:
    yield f'{{"format": {FORMAT}, "seed": {seed}, "students": ['.encode()
    for index, student in enumerate(ledger):
        yield (b",\n" if index else b"\n") + msgspec.json.encode(student)
    yield b"\n]}\n"


def _grades(ledger: Ledger, katas: list[Kata]) -> bytes:
    def text(value: str) -> str:
        """A leading apostrophe keeps a spreadsheet from taking it for a formula."""
        value = inert(value).replace("\n", " ")
        return f"'{value}" if value.lstrip().startswith(tuple("=+-@")) else value

    def score(value: float | None) -> str:
        return "" if value is None else number(value)

    table = io.StringIO()
    writer = csv.writer(table, quoting=csv.QUOTE_ALL)  # or a ; in a name could start a new cell
    columns = [f"ex{kata.id}{part}" for kata in katas for part in ("", " status")]
    writer.writerow(["id", "name", "status", "score", "max_score", *columns, "late", "note"])
    for s in ledger:
        marks = [cell for kata in s.katas for cell in (score(kata.score), kata.status)]
        who = [text(s.id), text(s.name), s.status, score(s.score), score(s.max_score)]
        writer.writerow([*who, *marks, "late" if s.late else "", text(s.note)])
    return table.getvalue().encode("utf-8-sig")  # without the BOM, Excel garbles other scripts


def _cause(task: TaskResult, known: dict[str, str]) -> str:
    if task.status in ("passed", "blocked", "grader_error") or task.cause == "calls_failing":
        return ""
    if task.status == "crashed":
        return "Ends or crashes its process"
    if task.cause == "exception":
        return f"{task.name} raises an error"
    if task.status == "missing" and task.cause not in CAUSES:
        return ""
    return known.get(task.cause) or CAUSES.get(task.cause) or f"Another mistake in {task.name}"


def _concern(student: Student) -> str:
    if student.status != "graded":
        held = "" if student.is_settled else " The score is kept out of the gradebook."
        return student.note.rstrip(".") + "." + held
    stuck = [
        f"Kata {kata.id}: {kata.message}"
        for kata in student.katas
        if kata.status in ("timeout", "crashed")
        or any(task.cause in ("syntax_error", "missing_import") for task in kata.tasks)
    ]
    if student.score is not None and student.score < student.max_score / 2:
        stuck.insert(0, f"Under half of the points: {number(student.score)}.")
    return " ".join(stuck[:2])
