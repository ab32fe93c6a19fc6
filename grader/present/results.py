"""Verdicts in the result format, and that as JSON."""

import json
from collections.abc import Iterable, Iterator

import msgspec

from grader.present.blame import blame_lines
from grader.present.failures import not_run
from grader.present.messages import first_cause, message, printed, why_held
from grader.verdicts.findings import UploadProblem
from grader.verdicts.results import FORMAT, KataResult, Result, Student, TaskResult
from grader.verdicts.verdict import TaskVerdict, Verdict, totals


def as_result(verdict: Verdict) -> KataResult:
    return KataResult(
        id=verdict.id,
        name=verdict.name,
        title=verdict.title,
        status=verdict.status,
        message=first_cause(verdict),
        tasks=list(map(_task, verdict.tasks)),
        borrowed=verdict.borrowed,
        device=verdict.device,
        held=why_held(verdict),
        **totals(verdict.tasks),
    )


def _task(task: TaskVerdict) -> TaskResult:
    places = task.blame.places if task.blame else []
    return TaskResult(
        name=task.name,
        status=task.status,
        score=task.score,
        max_score=task.max_score,
        message="\n".join([*message(task), *blame_lines(task.blame)]),
        cause=task.cause,
        lines=[place.line for place in places],
        cells=[place.cell for place in places if place.cell],
        tests_passed=task.tests_passed,
        tests=task.tests,
        printed=printed(task),
        borrowed=task.borrowed,
    )


def note_on(results: list[KataResult], problem: UploadProblem | None) -> str:
    """What a person should know about one student's whole submission."""
    if faults := [result.message for result in results if result.score is None]:
        return faults[0]
    held = [f"Kata {result.id}: {result.held}" for result in results if result.held]
    return " ".join([*(not_run(problem) if problem else ()), *held[:3]])


def grade_json(seed: int, verdicts: list[Verdict]) -> str:
    """ASCII only, so that it stays valid on a console of any encoding."""
    result = Result(seed=seed, katas=list(map(as_result, verdicts)), **totals(verdicts))
    return json.dumps(msgspec.to_builtins(result), indent=2) + "\n"


def class_json(seed: int, students: Iterable[Student]) -> Iterator[bytes]:
    yield f'{{"format": {FORMAT}, "seed": {seed}, "students": ['.encode()
    for index, student in enumerate(students):
        yield (b",\n" if index else b"\n") + msgspec.json.encode(student)
    yield b"\n]}\n"
