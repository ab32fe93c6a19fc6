"""A kata's verdict: scores, and the findings that explain them."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct, field

from grader.verdicts.blame import Blame
from grader.verdicts.findings import Doubt, Finding, Untrusted
from grader.verdicts.places import Place

Status = Literal[
    "passed", "failed", "not_started", "blocked", "missing", "timeout", "crashed", "grader_error"
]
# A kata takes the first of these that any task has.
GRAVEST: tuple[Status, ...] = ("grader_error", "timeout", "crashed", "failed", "blocked")


class TaskVerdict(Struct, kw_only=True):
    name: str
    status: Status
    score: float | None = 0  # None if the grader was at fault, which is no reason for a 0
    max_score: float
    findings: list[Finding] = []  # the cause first, and then the evidence
    blame: Blame | None = None
    doubt: Doubt | None = None
    tests_passed: int = 0
    tests: int = 0
    printed: Untrusted = field(default_factory=Untrusted)
    unprinted: int = 0  # how many more bytes it printed
    borrowed: list[str] = []  # the kata's other tasks for which the reference stood in
    # If its worker held a secret: the words that the student has anyway. Otherwise None.
    known_words: frozenset[str] | None = None

    @property
    def cause(self) -> str:
        return self.findings[0].cause if self.findings else ""


class Verdict(Struct, kw_only=True):
    id: str
    name: str
    title: str
    tasks: list[TaskVerdict]
    borrowed: list[str] = []  # the ids of earlier katas for which the reference stood in
    # If it ran without the lines that no task needs: the one that raised, or else line 0.
    trimmed_at: Place | None = None
    device: str = ""  # the second device, if the tests used one
    no_gpu: str = ""  # why that was the simulated one, on a machine with a GPU's driver

    @property
    def status(self) -> Status:
        statuses = {task.status for task in self.tasks}
        gravest = next((status for status in GRAVEST if status in statuses), None)
        return statuses.pop() if len(statuses) == 1 else gravest or "failed"

    @property
    def score(self) -> float | None:
        return totals(self.tasks)["score"]

    @property
    def max_score(self) -> float:
        return totals(self.tasks)["max_score"]

    @property
    def unfinished(self) -> list[TaskVerdict]:
        return [task for task in self.tasks if task.status != "passed"]

    @property
    def explained(self) -> TaskVerdict | None:
        """The task to tell a learner about: one that has been tried, if there is one."""
        waiting = "not_started", "blocked"
        return min(self.unfinished, key=lambda task: task.status in waiting, default=None)

    @property
    def doubt(self) -> Doubt | None:
        return next((task.doubt for task in self.tasks if task.doubt), None)

    def task(self, name: str) -> TaskVerdict:
        return next(task for task in self.tasks if task.name == name)


class Scored(Protocol):
    @property
    def score(self) -> float | None: ...
    @property
    def max_score(self) -> float: ...


def totals(parts: Sequence[Scored]) -> dict[str, Any]:
    scores = [part.score for part in parts if part.score is not None]
    return {
        "score": round(sum(scores), 4) if len(scores) == len(parts) else None,
        "max_score": round(sum(part.max_score for part in parts), 4),
    }
