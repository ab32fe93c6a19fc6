"""`kata class ...`."""

from pathlib import Path
from typing import Any

from tqdm import tqdm

from grader.classroom.grade import ClassRequest, ClassRun, WhichKatas
from grader.classroom.gradescope import grade_on_gradescope
from grader.classroom.release import formats
from grader.classroom.tuning import tune_process
from grader.cli.screen import tell, terminal
from grader.course.course import instructors_course
from grader.errors import KataError
from grader.present.teaching import class_summary, which_katas


def release(ex: str, out: Path, assignment: str | None, kind: str, earlier: str) -> None:
    tune_process()
    course, given = instructors_course(private=False), earlier == "given"
    katas = course.select([ex])
    match kind:
        case "folder":
            tell(formats.release_folder(course, katas, given, out))
        case "notebooks":
            tell(formats.release_notebooks(course, katas, given, out))
        case "nbgrader":
            tell(formats.release_nbgrader(course, katas, given, out, assignment or "katas"))
        case "gradescope":
            tell(formats.release_gradescope(course, katas, out))


def grade(**options: Any) -> int:
    tune_process()
    shown = terminal()
    try:
        run = ClassRun(ClassRequest(**options))
    except WhichKatas as question:
        raise KataError(which_katas(question.started, question.likely, shown.make)) from None
    with tqdm(total=len(run.students), unit="student", disable=None, leave=False) as bar:
        report = run.grade(bar.update)
    shown.show(class_summary(shown, report))
    return 2 if report.statuses["grader_error"] else 0


def gradescope(folder: Path) -> None:
    grade_on_gradescope(folder)
