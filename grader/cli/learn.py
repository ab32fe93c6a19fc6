"""The learner's commands that need no worker."""

import shutil
import sys
from pathlib import Path

from grader.cli.screen import program, tell, terminal, write
from grader.course.course import Course
from grader.errors import KataError
from grader.practice.exercises import pack_submission, reset_katas, start_workspace
from grader.practice.guidance import beside_the_solution, is_green, next_hints, one_kata, statuses
from grader.present.learning import hint_lines, side_by_side, whole_list
from grader.present.notices import sentence
from grader.verdicts.reports import Hints, Notice


def list_() -> None:
    course, shown = Course.here(), terminal()
    shown.show(whole_list(shown, statuses(course), one_kata(course, []).id))


def hint(choices: list[str]) -> None:
    course, shown = Course.here(), terminal()
    found = next_hints(course, one_kata(course, choices))
    shown.show(hint_lines(shown, found) if isinstance(found, Hints) else [sentence(found)])


def solution(choices: list[str], yes: bool) -> None:
    course = Course.here()
    comparisons = beside_the_solution(course, kata := one_kata(course, choices))
    if not yes and not is_green(course, kata):
        write(sentence(Notice("ask_for_solution", kata=kata.id)))
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            tell([Notice("not_shown")])
            return
    for comparison in comparisons:
        terminal().show(side_by_side(comparison, shutil.get_terminal_size().columns))


def reset(choices: list[str]) -> None:
    course = Course.here()
    if not choices:
        raise KataError(f"Say which kata to reset, as in: {terminal().command('reset', '03')}")
    tell(reset_katas(course.select(choices)))


def init(folder: Path) -> None:
    tell(start_workspace(folder, program(str(folder))))


def pack() -> None:
    shown = terminal()
    shown.show(shown.wrap(*map(sentence, pack_submission(Course.here()))))
