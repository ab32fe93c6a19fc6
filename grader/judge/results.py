"""The result format. docs/results.md describes it."""

import json
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct, to_builtins

FORMAT = 1
Status = Literal[
    "passed", "failed", "not_started", "blocked", "missing", "timeout", "crashed", "grader_error"
]


class Scored(Struct, kw_only=True):
    score: float | None = 0  # None if the grader was at fault, which is no reason for a 0
    max_score: float


class TaskResult(Scored, kw_only=True):
    name: str
    status: Status
    message: str = ""  # the first line is the cause, and any others are evidence
    cause: str = ""  # a short name for it, such as syntax_error, or a known mistake's
    tests_passed: int = 0
    tests: int = 0
    printed: str = ""
    borrowed: list[str] = []  # the kata's other tasks for which the reference stood in


class KataResult(Scored, kw_only=True):
    id: str
    name: str
    title: str
    status: Status
    message: str = ""
    tasks: list[TaskResult]
    borrowed: list[str] = []  # prerequisites for which the reference stood in
    device: str = ""  # the second device, if the tests used one
    held: str = ""  # why the score may be too low through no fault of the code


class Result(Scored, kw_only=True):
    format: int = FORMAT
    seed: int
    katas: list[KataResult]


def totals(parts: Sequence[Scored]) -> dict[str, Any]:
    scores = [part.score for part in parts if part.score is not None]
    return {
        "score": round(sum(scores), 4) if len(scores) == len(parts) else None,
        "max_score": round(sum(part.max_score for part in parts), 4),
    }


def as_json(result: Struct) -> str:
    """ASCII only, so that it stays valid on a console of any encoding."""
    return json.dumps(to_builtins(result), indent=2) + "\n"
