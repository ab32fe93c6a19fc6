"""Commands that write a workspace's files."""

import shlex
from pathlib import Path

from grader.course.katas import Course
from grader.course.workspace import copy_course, write_stubs


def init(folder: Path) -> None:
    course, is_new = Course.bundled(), not (folder / "exercises").exists()
    for change in copy_course(course, folder):
        if not (is_new and change.startswith("wrote")):
            print(change)
    print(f"{len(course.katas)} katas are ready in {folder}. To start:")
    print(f"  cd {shlex.quote(str(folder))}\n  kata test")


def stubs() -> None:
    for change in write_stubs(Course.here()):
        print(change)
