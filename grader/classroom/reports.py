"""Writing results.json, grades.csv, the feedback pages and the class report."""

from collections.abc import Iterator
from pathlib import Path

from grader.classroom.state import ClassState, file_stem
from grader.course.kata import Kata
from grader.files import replace_with_backup, retire, write_atomically
from grader.present.pages import ReportPage, render
from grader.present.results import class_json
from grader.present.spreadsheet import grades_csv
from grader.verdicts.reports import Notice
from grader.verdicts.results import Student


def write_reports(
    out: Path, state: ClassState, katas: list[Kata], seed: int, notices: list[Notice]
) -> Iterator[Student]:
    """Yields each student once their page is written."""
    backups, report, pages = out / "backups", ReportPage(katas), set()
    replace_with_backup(out / "results.json", class_json(seed, state), backups)
    replace_with_backup(out / "grades.csv", grades_csv(state, [kata.id for kata in katas]), backups)
    for student in state:
        pages.add(page := f"{file_stem(student.id)}.html")
        feedback = render("feedback.html", student=student)
        write_atomically(out / "feedback" / page, feedback, durable=False)
        report.add(student, page)
        yield student
    for path in out.glob("feedback/*.html"):
        if path.name not in pages:  # it is from another class's run
            retire(path, backups)
    write_atomically(out / "report.html", report.html(notices))
