"""The jobs that write a learner's files: starting a workspace, resetting, and packing."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from grader.course import workspace
from grader.course.course import Course
from grader.course.kata import Kata
from grader.errors import KataError
from grader.files import write_atomically, zipped
from grader.practice.guidance import statuses
from grader.verdicts.reports import Notice


def start_workspace(folder: Path, program: str) -> Iterator[Notice]:
    course, is_new = Course.bundled(), not (folder / "exercises").exists()
    for change in workspace.copy_course(course, folder):
        if not (is_new and change.kind == "stub_written"):
            yield change
    quoted = shlex.quote(str(folder))
    yield Notice(
        "workspace_ready", count=len(course.katas), folder=folder, quoted=quoted, program=program
    )


def reset_katas(katas: list[Kata]) -> Iterator[Notice]:
    for kata in katas:
        if backup := workspace.reset(kata):
            yield Notice("reset_with_backup", kata=kata.name, backup=backup.relative_to(kata.root))
        else:
            yield Notice("reset", kata=kata.name)


def pack_submission(course: Course) -> Iterator[Notice]:
    work = {f"exercises/{name}.py": content for name, content in course.exercises().items()}
    if not work:
        raise KataError("There is nothing in exercises/ to hand in.")
    write_atomically(course.root / "submission.zip", zipped(work))
    assigned, unfinished = {kata.id for kata in course.assignment()}, dict[str, list[str]]()
    for kata in statuses(course):
        if kata.id in assigned and kata.status != "passed":
            unfinished.setdefault(kata.status, []).append(kata.id)
    for status, ids in unfinished.items():
        yield (
            Notice("not_tested", ids=ids)
            if status == "edited"
            else Notice("not_green", status=status, ids=ids)
        )
    yield Notice("packed", count=len(work))
