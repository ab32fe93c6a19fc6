"""`kata test`: warm if it can be, and otherwise cold."""

from grader.cli.screen import screen, write
from grader.location import find_workspace
from grader.settings import can_fork, stays_warm
from grader.warm import client


def test(choices: list[str], watching: bool = False) -> int:
    root, style = find_workspace(), (*screen(), watching)
    status = client.ask(root, (choices, style), write) if root and stays_warm() else None
    return _test_cold(choices, style) if status is None else status


def _test_cold(choices: list[str], style: tuple[int, bool, bool, bool]) -> int:
    from grader.course.katas import Course
    from grader.practice import Practice
    from grader.report.terminal import Terminal
    from grader.run.runner import Runner

    root = Course.here().root
    with Runner(root) as runner:
        return Practice(root, runner).test(choices, Terminal(*style), write)


def stop() -> None:
    if (root := find_workspace()) and can_fork():
        client.stop(root)
