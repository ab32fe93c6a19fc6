"""Commands that write a workspace's files."""

import shlex
from pathlib import Path

from grader.cli.learn import statuses
from grader.cli.screen import screen
from grader.course.katas import Course
from grader.course.workspace import copy_course, write_stubs
from grader.errors import KataError
from grader.files import write_atomically, zipped
from grader.report.terminal import Terminal


def init(folder: Path) -> None:
    course, is_new = Course.bundled(), not (folder / "exercises").exists()
    for change in copy_course(course, folder):
        if not (is_new and change.startswith("wrote")):
            print(change)
    print(f"{len(course.katas)} katas are ready in {folder}. To start:")
    print(f"  cd {shlex.quote(str(folder))}\n  kata test")


def stubs() -> None:
    course = Course.here()
    for change in write_stubs(course):
        print(change)
    for path in sorted(course.root.glob("solutions/ex*.py")):
        if path.stem not in course.katas:
            print(f"solutions/{path.name} is not a kata until tests/test_{path.name} exists")


def pack() -> None:
    course = Course.here()
    work = {f"exercises/{name}.py": content for name, content in course.exercises().items()}
    if not work:
        raise KataError("There is nothing in exercises/ to hand in.")
    write_atomically(course.root / "submission.zip", zipped(work))
    found = statuses(course)
    unfinished: dict[str, list[str]] = {}
    for kata in course.assignment():
        if found[kata] != "passed":
            unfinished.setdefault(found[kata], []).append(kata.id)
    for status, ids in unfinished.items():
        words = "not tested as it is now" if status == "edited" else status.replace("_", " ")
        print(*Terminal(*screen()).wrap(f"Not green ({words}): {', '.join(ids)}"), sep="\n")
    print(f"submission.zip holds your {len(work)} exercise files. Hand it in as it is.")
