"""The result format. docs/results.md describes it."""

import json
from typing import Any, Literal

from msgspec import Struct, to_builtins

FORMAT = 1
Status = Literal[
    "passed", "failed", "not_started", "blocked", "missing", "timeout", "crashed", "grader_error"
]


class TaskResult(Struct, kw_only=True):
    name: str
    status: Status
    score: float = 0
    max_score: float
    message: str = ""  # the first line is the cause, and any others are evidence
    cause: str = ""  # a short name for it, such as syntax_error, or a known mistake's
    tests_passed: int = 0
    tests: int = 0
    printed: str = ""


class KataResult(Struct, kw_only=True):
    id: str
    name: str
    title: str
    status: Status
    score: float
    max_score: float
    message: str = ""
    tasks: list[TaskResult]
    borrowed: list[str] = []  # prerequisites for which the reference stood in
    device: str = ""  # the second device, if the tests used one


class Result(Struct, kw_only=True):
    format: int = FORMAT
    score: float
    max_score: float
    seed: int
    katas: list[KataResult]


def totals(parts: list[TaskResult] | list[KataResult]) -> dict[str, Any]:
    return {
        "score": round(sum(part.score for part in parts), 4),
        "max_score": round(sum(part.max_score for part in parts), 4),
    }


def as_json(result: Struct) -> str:
    """ASCII only, so that it stays valid on a console of any encoding."""
    return json.dumps(to_builtins(result), indent=2) + "\n"
