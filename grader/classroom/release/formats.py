"""Writing an assignment out, in each of its formats."""

import itertools
import json
import shutil
import tempfile
from pathlib import Path

from grader.classroom.release.handout import Files, make_handout, program_files, with_prerequisites
from grader.classroom.release.notebooks import BUNDLE, make_notebook
from grader.course.course import ASSIGNMENT, INSTRUCTORS_FOLDER, Course
from grader.course.kata import Kata
from grader.course.workspace import packed
from grader.errors import KataError
from grader.files import replace_with_backup, write_atomically, zipped
from grader.judge.keys import new_seed
from grader.present.pages import render
from grader.verdicts.reports import Notice

NBGRADER_CONFIG = """\
c = get_config()  # noqa: F821
c.CourseDirectory.course_id = "transformer-katas"
# The grader has its own limits. This only has to outlast them.
c.Execute.timeout = 120
"""


def release_folder(course: Course, katas: list[Kata], given: bool, out: Path) -> list[Notice]:
    moved = _write_folder(make_handout(course, katas, given), out, ASSIGNMENT)
    return [*moved, Notice("released_folder", out=out)]


def release_notebooks(course: Course, katas: list[Kata], given: bool, out: Path) -> list[Notice]:
    files = {f"{kata.name}.ipynb": make_notebook(kata, with_answers=False) for kata in katas}
    files[BUNDLE] = zipped(make_handout(course, katas, given))
    moved = _write_folder(files, out, BUNDLE)
    return [*moved, Notice("released_notebooks", out=out, bundle=BUNDLE)]


def release_nbgrader(
    course: Course, katas: list[Kata], given: bool, out: Path, name: str
) -> list[Notice]:
    """Add an assignment to an nbgrader course, which is made if need be."""
    if not name or name != Path(name).name or name.startswith("."):
        raise KataError("--assignment must be a plain name, such as ps1.")
    source, secret = f"source/{name}", f"{INSTRUCTORS_FOLDER}/{name}"
    files = {f"{source}/{k.name}.ipynb": make_notebook(k, with_answers=True) for k in katas}
    files[f"{source}/{BUNDLE}"] = zipped(make_handout(course, katas, given))
    files |= {f"{secret}/{path}": content for path, content in _to_grade(course, katas).items()}
    for path, content in files.items():
        replace_with_backup(out / path, content, out / "backups")
    for path, text in (f"{secret}/seed", str(new_seed())), ("nbgrader_config.py", NBGRADER_CONFIG):
        if not (out / path).exists():
            write_atomically(out / path, text)
    return [Notice("released_nbgrader", out=out, name=name)]


def release_gradescope(course: Course, katas: list[Kata], out: Path) -> list[Notice]:
    settings = {"format": 1, "katas": [kata.id for kata in katas], "seed": new_seed()}
    files = {
        "setup.sh": render("setup.sh").encode(),
        "run_autograder": render("run_autograder").encode(),
        "settings.json": json.dumps(settings).encode(),
        "program/README.md": b"The grader.\n",
        **{f"program/{name}": content for name, content in program_files().items()},
        **{f"course/{name}": content for name, content in _to_grade(course, katas).items()},
    }
    replace_with_backup(out / "autograder.zip", zipped(files), out / "backups")
    return [Notice("released_gradescope", path=out / "autograder.zip")]


def _to_grade(course: Course, katas: list[Kata]) -> Files:
    private = Course(course.root, private=True)
    return packed(private, [private.katas[k.name] for k in with_prerequisites(course, katas)])


def _write_folder(files: Files, out: Path, mark: str) -> list[Notice]:
    """All or nothing. An earlier release, known by its `mark`, is moved aside and kept."""
    out = out.resolve()
    occupied = out.exists() and (not out.is_dir() or any(out.iterdir()))
    if occupied and not (out / mark).exists():
        raise KataError(f"{out} already holds other files, which would go to students too.")
    out.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(dir=out.parent, prefix=".release-"))
    try:
        for name, content in files.items():
            write_atomically(staging / "new" / name, content, durable=False)
        names = (out.with_name(f"{out.name}.old{number}") for number in itertools.count(1))
        old = out.rename(next(name for name in names if not name.exists())) if occupied else None
        (staging / "new").replace(out)
    finally:
        shutil.rmtree(staging)
    return [Notice("earlier_release", path=old)] if old else []
