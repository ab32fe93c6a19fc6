"""Making and updating a learner's folder, without ever overwriting their work."""

import json
from collections.abc import Iterator
from pathlib import Path

from grader.course.course import Course
from grader.course.kata import Kata
from grader.errors import KataError
from grader.files import back_up, digest, write_atomically
from grader.verdicts.reports import Notice

# The digest of each stub as it was handed out. A file that still has it holds no work.
STUB_DIGESTS = "exercises/.stubs.json"
PYTEST_INI = """\
[pytest]
addopts = -p grader.plain_pytest
testpaths = tests
norecursedirs = grader private references models .*
"""


def stub_digests(stubs: dict[str, str]) -> str:
    return json.dumps({name: digest(stub) for name, stub in stubs.items()}, indent=2) + "\n"


def write_stubs(course: Course) -> Iterator[Notice]:
    """Bring unedited and missing exercises up to date, and say what was done."""
    record = course.root / STUB_DIGESTS
    try:
        handed_out = dict(json.loads(record.read_bytes()))
    except (OSError, ValueError, TypeError):
        handed_out = {}  # so every file that is there counts as edited
    for kata in course.katas.values():
        path = kata.exercise_file
        current = digest(path.read_bytes().replace(b"\r\n", b"\n")) if path.exists() else None
        if current == digest(kata.stub):
            continue
        if current in (None, handed_out.get(kata.name)):
            write_atomically(path, kata.stub)
            yield Notice("stub_written", file=path.name)
        elif handed_out.get(kata.name) != digest(kata.stub):
            yield Notice("stub_kept", file=path.name, kata=kata.id)
    write_atomically(record, stub_digests({kata.name: kata.stub for kata in course.katas.values()}))


def packed(course: Course, katas: list[Kata]) -> dict[str, bytes]:
    """All that it takes to grade these katas, by path."""
    own = [file for k in katas for file in (k.solution_file, k.catalogue_file, *k.test_files)]
    helpers = [path for kata in katas for path in kata.helpers]
    paths = [*filter(Path.exists, own), *helpers, *course.root.glob("recorded/*")]
    return {path.relative_to(course.root).as_posix(): path.read_bytes() for path in paths}


def copy_course(course: Course, target: Path) -> Iterator[Notice]:
    """Put the course into `target`. Changed course files are backed up, exercises are kept."""
    if target.exists() and not target.is_dir():
        raise KataError(f"{target} is a file. Name a folder.")
    demos = {f"demos/{path.name}": path.read_bytes() for path in course.root.glob("demos/*.py")}
    for name, content in (packed(course, list(course.katas.values())) | demos).items():
        path = target / name
        if path.exists():
            if path.read_bytes() == content:
                continue
            backup = back_up(path, target / ".kata" / "backups" / path.parent.name)
            yield Notice("course_file_updated", file=name, backup=backup.relative_to(target))
        write_atomically(path, content)
    if not (target / "pytest.ini").exists():
        write_atomically(target / "pytest.ini", PYTEST_INI)
    yield from write_stubs(Course(target))


def reset(kata: Kata) -> Path | None:
    """Put the stub back. Returns the backup, if there was work to keep."""
    path = kata.exercise_file
    edited = path.exists() and path.read_bytes() != kata.stub.encode()
    backup = back_up(path, kata.root / ".kata" / "backups") if edited else None
    write_atomically(path, kata.stub)
    return backup
