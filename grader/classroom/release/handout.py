"""The files of a handout. Each is named here, so that nothing gets in by accident."""

from pathlib import Path

import msgspec

from grader.classroom.release.answer_keys import record_keys
from grader.classroom.release.leaks import refuse_leaks
from grader.course.course import ASSIGNMENT, Assignment, Course
from grader.course.kata import Kata
from grader.course.stubs import solved
from grader.course.workspace import PYTEST_INI, STUB_DIGESTS, stub_digests
from grader.location import PACKAGE
from grader.present.pages import render

Files = dict[str, bytes]
AUTHORS_PART = "\n# For instructors and authors."
SCRIPTS = [
    f"scripts/{name}.py"
    for name in ("__init__", "bootstrap", "bundle_course", "launch", "pythons", "torches")
]


def program_files() -> Files:
    """The grader, and what sets it up."""
    package, home = Path(PACKAGE), Course.bundled().root
    code = [path for path in package.rglob("*.py") if package / "bundled" not in path.parents]
    code += package.glob("present/templates/*")
    files = {f"grader/{path.relative_to(package).as_posix()}": path.read_bytes() for path in code}
    for name in "pyproject.toml", "LICENSE", "kata", "kata.cmd", *SCRIPTS:
        files[name] = (home / name).read_bytes()
    files["Makefile"] = (home / "Makefile").read_bytes().partition(AUTHORS_PART.encode())[0]
    return files


def with_prerequisites(course: Course, katas: list[Kata]) -> list[Kata]:
    needed = {other for kata in katas for other in [*course.prerequisites(kata), kata]}
    return [kata for kata in course.katas.values() if kata in needed]


def make_handout(course: Course, katas: list[Kata], earlier_given: bool) -> Files:
    included = with_prerequisites(course, katas)
    earlier = [kata for kata in included if kata not in katas]
    given = earlier if earlier_given else []
    starts = {kata.name: kata.stub for kata in included}
    starts |= {kata.name: solved(kata.solution) for kata in given}

    files = program_files()
    demos = [path for path in course.root.glob("demos/*.py") if not path.name.startswith("demo_")]
    own = [path for kata in included for path in (kata.test_file, kata.demo_file) if path.exists()]
    for path in *(path for kata in included for path in kata.helpers), *demos, *own:
        files[path.relative_to(course.root).as_posix()] = path.read_bytes()
    for kata, key in record_keys(course, included).items():
        start = starts[kata.name].encode()
        files[f"exercises/{kata.name}.py"] = files[f"recorded/{kata.name}.stub"] = start
        files[f"recorded/{kata.name}.key"] = key
    files[ASSIGNMENT] = msgspec.json.encode(Assignment(1, [kata.id for kata in katas]))
    files[STUB_DIGESTS] = stub_digests(starts).encode()
    files["pytest.ini"] = PYTEST_INI.encode()
    files[".gitignore"] = b".venv/\n.kata/\n__pycache__/\npictures/\n"
    files["README.md"] = render("student.md", katas=katas, earlier=earlier, given=given).encode()
    refuse_leaks(files, hidden=[kata for kata in included if kata not in given], given=given)
    return files
