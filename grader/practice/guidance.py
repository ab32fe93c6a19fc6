"""Where a learner is, their next hint, and the solution. None of this needs a worker."""

import ast

from grader.course.course import Course
from grader.course.kata import Kata
from grader.course.progress import Progress
from grader.course.source import Source, parse
from grader.course.stubs import MARKER
from grader.errors import KataError
from grader.verdicts.reports import Comparison, Hints, KataStatus, Notice


def statuses(course: Course) -> list[KataStatus]:
    progress, submission = Progress(course.root), course.exercises()
    katas = course.katas.values()
    return [KataStatus(k.id, k.topic, k.title, progress.status(k, submission)) for k in katas]


def is_green(course: Course, kata: Kata) -> bool:
    return Progress(course.root).status(kata, course.exercises()) == "passed"


def one_kata(course: Course, choices: list[str]) -> Kata:
    """The kata that was named, or else the first unfinished one."""
    if not choices:
        return first_unfinished(course, list(course.katas.values())) or [*course.katas.values()][-1]
    if len(katas := course.select(choices)) > 1:
        raise KataError("This command takes one kata at a time.")
    return katas[0]


def first_unfinished(course: Course, katas: list[Kata]) -> Kata | None:
    progress, submission = Progress(course.root), course.exercises()
    return next((kata for kata in katas if progress.status(kata, submission) != "passed"), None)


def next_hints(course: Course, kata: Kata) -> Hints | Notice:
    """All that were shown for the task in hand, and one more."""
    if is_green(course, kata):
        return Notice("no_hint_needed", kata=kata.id)
    progress = Progress(course.root)
    task = progress.task_in_hand(kata, course.exercises())
    if not (hints := kata.hints.get(task)):
        return Notice("no_hints", task=task)
    shown = hints[: progress.next_hint(kata, task)]
    return Hints(kata.id, task, shown, len(hints), kata.solution_file.exists())


def beside_the_solution(course: Course, kata: Kata) -> list[Comparison]:
    own, reference = parse(course.exercises().get(kata.name, b"")), reference_of(kata)
    return [Comparison(task, _code(own, task), _code(reference, task)) for task in kata.points]


def reference_of(kata: Kata) -> Source:
    if not kata.solution_file.exists():
        raise KataError(f"This workspace comes without the solution to kata {kata.id}.")
    return kata.reference


def _code(source: Source, task: str) -> list[str]:
    """The task's lines, without docstrings and markers."""
    if not (definition := source.find(task)):
        return []
    numbers = set(range(definition.lineno, (definition.end_lineno or 0) + 1))
    for node in ast.walk(definition):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
            numbers -= set(range(node.body[0].lineno, (node.body[0].end_lineno or 0) + 1))
    lines = (source.lines[number - 1] for number in sorted(numbers))
    return [line for line in lines if not MARKER.search(line)]
