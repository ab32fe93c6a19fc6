"""The class report and each student's page. In HTML, every value is escaped."""

import collections
import statistics
from dataclasses import dataclass
from typing import Any

import jinja2

from grader.course.catalogue import messages
from grader.course.course import Course
from grader.course.kata import Kata
from grader.present.notices import sentence
from grader.present.text import borrowing, inert, number, points, standing_in
from grader.verdicts.reports import Notice
from grader.verdicts.results import SETTLED, Student, TaskResult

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
    "dropped_result": "Computes a new tensor, and throws it away",
    "not_called": "Names a method, and never calls it",
    "star_for_product": "Uses `*` for a matrix product",
    "in_place": "Changes an input in place",
    "gradient": "Right values, but a wrong gradient",
    "timeout": "Runs out of time",
    "stalled": "Runs out of time",
    "flood": "Runs out of time",
}
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("grader.present"),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    finalize=lambda value: inert(value) if type(value) is str else value,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)
TEMPLATES.filters |= {f.__name__: f for f in (points, number, borrowing, standing_in)}
TEMPLATES.filters["words"] = lambda status: status.replace("_", " ")


def render(template: str, **values: Any) -> str:
    return TEMPLATES.get_template(template).render(**values)


@dataclass(slots=True)
class ReportRow:
    """As much of a student as the class report shows."""

    label: str
    page: str
    status: str
    score: float | None
    katas: list[tuple[float | None, str]]
    concern: str


class ReportPage:
    """Takes one student at a time, so that a large class is never all in memory."""

    def __init__(self, katas: list[Kata]) -> None:
        self._katas, self._rows, self._passed = katas, list[ReportRow](), collections.Counter[str]()
        self._mistakes = {kata.id: collections.Counter[str]() for kata in katas}
        self._known = {kata.id: _known_mistakes(kata) for kata in katas}

    def add(self, student: Student, page: str) -> None:
        marks = [(kata.score, str(kata.status)) for kata in student.katas]
        concern = _concern(student)
        self._rows.append(
            ReportRow(student.label, page, student.status, student.score, marks, concern)
        )
        for kata in student.katas:
            self._passed[kata.id] += kata.status == "passed"
            causes = {_cause(task, self._known[kata.id]): 1 for task in kata.tasks}
            self._mistakes[kata.id].update(filter(None, causes))

    def html(self, notices: list[Notice]) -> str:
        rows, max_score = self._rows, sum(sum(kata.points.values()) for kata in self._katas)
        scores = [row.score for row in rows if row.score is not None and row.status in SETTLED]
        tenths = [min(int(10 * score / (max_score or 1) + 1e-9), 9) for score in scores]
        return render(
            "report.html",
            rows=rows,
            katas=self._katas,
            max_score=max_score,
            scores=scores,
            median=statistics.median(scores or [0]),
            histogram=[tenths.count(tenth) for tenth in range(10)],
            attention=sorted((r for r in rows if r.concern), key=lambda r: r.status == "graded"),
            notices=list(map(sentence, notices)),
            mistakes=self._mistakes,
            passed=self._passed,
        )


def _known_mistakes(kata: Kata) -> dict[str, str]:
    earlier = Course(kata.root).prerequisites(kata)
    return messages(kata.catalogue, (other.catalogue for other in earlier))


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
