"""The result format, which is a verdict with its words in it. docs/results.md describes it."""

from msgspec import Struct

from grader.verdicts.verdict import Status

FORMAT = 1
SETTLED = "graded", "missing"  # a student's statuses that need no person to look first


class Points(Struct, kw_only=True):
    score: float | None = 0
    max_score: float


class TaskResult(Points, kw_only=True):
    name: str
    status: Status
    message: str = ""  # the first line is the cause, and any others are evidence
    cause: str = ""
    lines: list[int] = []  # those that are blamed
    cells: list[str] = []  # in a notebook, the cell of each of those
    tests_passed: int = 0
    tests: int = 0
    printed: str = ""
    borrowed: list[str] = []


class KataResult(Points, kw_only=True):
    id: str
    name: str
    title: str
    status: Status
    message: str = ""
    tasks: list[TaskResult]
    borrowed: list[str] = []
    device: str = ""
    held: str = ""


class Result(Points, kw_only=True):
    format: int = FORMAT
    seed: int
    katas: list[KataResult]


class Student(Points, kw_only=True):
    id: str
    name: str = ""
    lms: str = ""
    late: bool = False
    status: str  # graded, held or grader_error, or the cause of a problem with the upload
    note: str = ""
    files: dict[str, str]  # by kata id
    katas: list[KataResult]

    @property
    def is_settled(self) -> bool:
        return self.status in SETTLED

    @property
    def label(self) -> str:
        return f"{self.name} ({self.id})" if self.name else self.id
