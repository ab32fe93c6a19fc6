"""`kata list`, `hint`, `solution` and `reset`. None of them needs torch."""

import ast
import itertools
import shutil
import sys

from grader.cli.screen import screen
from grader.course import workspace
from grader.course.katas import Course, Kata
from grader.course.progress import Progress
from grader.course.source import Source, parse
from grader.errors import KataError
from grader.report.terminal import Terminal, bar, inert


def statuses(course: Course) -> dict[Kata, str]:
    progress, submission = Progress(course.root), course.exercises()
    return {kata: progress.status(kata, submission) for kata in course.katas.values()}


def one_kata(course: Course, choices: list[str]) -> Kata:
    """The kata that was named, or else the first unfinished one."""
    if not choices:
        found = statuses(course)
        return next((kata for kata in found if found[kata] != "passed"), list(found)[-1])
    if len(katas := course.select(choices)) > 1:
        raise KataError("This command takes one kata at a time.")
    return katas[0]


def progress_line(found: dict[Kata, str]) -> str:
    passed = list(found.values()).count("passed")
    return f"{bar(passed, len(found))} {passed} of {len(found)} katas passed"


def list_rows(found: dict[Kata, str], current: Kata) -> list[str]:
    terminal, width, rows = Terminal(*screen()), max(len(kata.topic) for kata in found), []
    for kata, status in found.items():
        start = f"{'>' if kata == current else ' '} {kata.id}  {kata.topic:{width}}"
        rows.append(
            f"{start}  {terminal.status(status, 12)}  {terminal.clip(kata.title, width + 22)}"
        )
    return rows


def list_() -> None:
    course, terminal = Course.here(), Terminal(*screen())
    found, current = statuses(course), one_kata(course, [])
    print(*list_rows(found, current), sep="\n")
    print(f"\n{progress_line(found)}")
    if found[current] != "passed":
        print(f"Next: {terminal.command('test', current.id)}")


def hint(choices: list[str]) -> None:
    course, terminal = Course.here(), Terminal(*screen())
    kata, progress, submission = (
        one_kata(course, choices),
        Progress(course.root),
        course.exercises(),
    )
    if progress.status(kata, submission) == "passed":
        print(f"Kata {kata.id} is green, so there is nothing to hint at.")
        return
    task = progress.task_in_hand(kata, submission)
    if not (hints := kata.hints.get(task)):
        print(f"There are no hints for {task}.")
        return
    shown = progress.next_hint(kata, task)
    for number, text in enumerate(hints[:shown], 1):
        print(terminal.paint(f"{kata.id} {task}, hint {number} of {len(hints)}:", "1"))
        print(*terminal.wrap(text, "  "), sep="\n")
    if shown == len(hints) and kata.solution_file.exists():
        print(f"\nThat was the last. For the answer: {terminal.command('solution', kata.id)}")


def solution(choices: list[str], yes: bool) -> None:
    course = Course.here()
    kata, submission = one_kata(course, choices), course.exercises()
    if not kata.solution_file.exists():
        raise KataError(f"This workspace comes without the solution to kata {kata.id}.")
    if not yes and Progress(course.root).status(kata, submission) != "passed":
        print(
            f"Kata {kata.id} has not passed yet. Show the answer anyway? [y/N] ", end="", flush=True
        )
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            print("\nNot shown.")
            return
    columns = shutil.get_terminal_size().columns
    for task in kata.points:
        yours = ["Yours", "-----", *_code(parse(submission.get(kata.name, b"")), task)]
        theirs = ["The reference", "-------------", *_code(kata.reference, task)]
        left = max(map(len, yours))
        print()
        if left + 3 + max(map(len, theirs)) > columns:  # too narrow for side by side
            print(*yours, "", *theirs, sep="\n")
        else:
            for own, other in itertools.zip_longest(yours, theirs, fillvalue=""):
                print(f"{own:{left}} | {other}".rstrip())


def _code(source: Source, task: str) -> list[str]:
    """The task's lines, without docstrings and markers."""
    if not (definition := source.find(task)):
        return [f"({task} cannot be read from your file)"]
    numbers = set(range(definition.lineno, (definition.end_lineno or 0) + 1))
    for node in ast.walk(definition):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
            numbers -= set(range(node.body[0].lineno, (node.body[0].end_lineno or 0) + 1))
    lines = (inert(source.lines[number - 1]) for number in sorted(numbers))
    return [line for line in lines if not line.strip().endswith(" SOLUTION")]


def reset(choices: list[str]) -> None:
    course = Course.here()
    if not choices:
        raise KataError(
            f"Say which kata to reset, as in: {Terminal(*screen()).command('reset', '03')}"
        )
    for kata in course.select(choices):
        backup = workspace.reset(kata)
        kept = f" Your version is in {backup.relative_to(course.root)}" if backup else ""
        print(f"exercises/{kata.name}.py is the stub again.{kept}")
