"""What the learner's, the author's and the instructor's jobs return, beside verdicts."""

import collections
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from grader.verdicts.verdict import TaskVerdict, Verdict


class Notice:
    """One thing that a job did or noticed. `present.notices` has the words for each kind."""

    def __init__(self, kind: str, items: Iterable[dict[str, Any]] = (), /, **values: Any) -> None:
        self.kind, self.items, self.values = kind, list(items), values

    def __repr__(self) -> str:
        return f"Notice({self.kind!r}, {self.items}, **{self.values})"


def listing(kind: str, items: Iterable[dict[str, Any]]) -> list[Notice]:
    """A notice about these items, if there are any."""
    return [notice] if (notice := Notice(kind, items)).items else []


@dataclass
class PracticeReport:
    """The end of `kata test`."""

    verdict: Verdict | None  # the one to show in full, or None if several are all green
    next_id: str | None = None
    has_demo: bool = False
    has_fault: bool = False  # of the grader or the course, in any kata


@dataclass
class KataStatus:
    id: str
    topic: str
    title: str
    status: str


@dataclass
class Hints:
    kata: str
    task: str
    shown: list[str]
    total: int
    has_solution: bool


@dataclass
class Comparison:
    """A task's code, as lines."""

    task: str
    own: list[str]  # none, if it cannot be read
    reference: list[str]


@dataclass
class SavedFile:
    """A file beside a notebook, and what it earns."""

    name: str  # nothing, if none was found
    damage: str = ""
    task: TaskVerdict | None = None


@dataclass
class Check:
    """A notebook's check of one task."""

    task: TaskVerdict
    saved: SavedFile | None = None  # this notebook as it is saved, if that may earn less
    blocker: tuple[Verdict, SavedFile] | None = None  # an earlier kata that is not green


@dataclass
class ClassReport:
    """The end of `kata class grade`."""

    statuses: collections.Counter[str]
    unchanged: int
    notices: list[Notice]
    held: list[tuple[str, str]]  # the first few who are held back, each with their note
    written: list[Notice]
