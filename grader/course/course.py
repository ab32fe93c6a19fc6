"""A course: the katas in a folder, found by file name alone."""

from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec

from grader.course.choices import choose
from grader.course.kata import Kata
from grader.course.source import KATA_NAME, Source, parse
from grader.course.submission import Submission, read_submission
from grader.errors import KataError
from grader.location import PACKAGE, find_workspace

ASSIGNMENT = "recorded/assignment.json"
# Where an nbgrader course keeps the solutions and the secret seed. Students never get it.
INSTRUCTORS_FOLDER = "katas"


class Assignment(msgspec.Struct):
    format: Literal[1]
    katas: list[str]


class Course:
    """A snapshot: each file is read at most once, so make a new one to see edits."""

    def __init__(self, root: Path, private: bool = False) -> None:
        self.root = root
        names = sorted(path.stem.removeprefix("test_") for path in root.glob("tests/test_ex*.py"))
        self.katas = {n: Kata(root, n, private) for n in names if KATA_NAME.fullmatch(n)}
        for path in root.glob("tests/private/[!._]*.py") if private else ():
            has_tests = path.name.startswith("test") or b"def test_" in path.read_bytes()
            if (root / "tests" / path.name).exists() and not has_tests:
                raise KataError(f"tests/ and tests/private/ both have a {path.name}. Rename one.")
            if has_tests and path.name not in {k.test_file.name for k in self.katas.values()}:
                raise KataError(
                    f"tests/private/{path.name} would never run. "
                    "Give it the same name as the kata's file in tests/."
                )

    @classmethod
    def bundled(cls) -> "Course":
        """The course that came with this package: inside a wheel, or around a checkout."""
        inside = Path(PACKAGE, "bundled")
        return cls(inside if inside.is_dir() else Path(PACKAGE).parent)

    @classmethod
    def here(cls, or_bundled: bool = False) -> "Course":
        if root := find_workspace():
            return cls(Path(root))
        if or_bundled:
            return cls.bundled()
        raise KataError("There are no katas here. Go to their folder, or make one: kata init DIR")

    @cached_property
    def has_private_tests(self) -> bool:
        return any(len(kata.test_files) > 1 for kata in self.katas.values())

    def assignment(self) -> list[Kata]:
        """The katas that count: in a handout, not those that are only there to build on."""
        if not (path := self.root / ASSIGNMENT).exists():
            return list(self.katas.values())
        try:
            found = msgspec.json.decode(path.read_bytes(), type=Assignment)
        except ValueError as error:
            raise KataError(f"{path} is damaged, or from a newer version: {error}") from None
        return self.select(found.katas)

    def select(self, choices: list[str]) -> list[Kata]:
        return choose(list(self.katas.values()), choices)

    def imported_by(self, kata: Kata, source: Source) -> list[Kata]:
        """The earlier katas that a file for `kata` imports."""
        names = sorted(source.imported_katas & self.katas.keys())
        return [self.katas[name] for name in names if name < kata.name]

    def prerequisites(self, kata: Kata) -> list[Kata]:
        """Every kata that this one builds on, directly or not, in order."""
        found = {kata.name}
        for later in reversed(self.katas.values()):
            if later.name in found:
                found |= {k.name for k in self.imported_by(later, parse(later.stub.encode()))}
        return [self.katas[name] for name in sorted(found - {kata.name})]

    def exercises(self) -> Submission:
        folder = self.root / "exercises"
        return read_submission(folder, self.katas) if folder.is_dir() else {}


def instructors_course(private: bool) -> Course:
    course = Course(Course.here(or_bundled=True).root, private)
    if any(kata.is_recorded for kata in course.katas.values()):
        raise KataError(
            "This is a handout, with no solutions. Run this in the course's own folder."
        )
    return course
