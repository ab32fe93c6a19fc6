"""`kata test`: warm if it can be, and otherwise cold."""

from grader.cli import warm_client
from grader.cli.screen import screen, terminal, write
from grader.location import find_workspace
from grader.settings import can_fork, stays_warm


def test(choices: list[str], watching: bool = False) -> int:
    if (root := find_workspace()) and stays_warm():
        status = warm_client.ask(root, (choices, watching, screen()), write)
        if status is not None:
            return status
    from grader.cli.show_tests import run_tests
    from grader.course.course import Course
    from grader.practice.testing import Practice

    with Practice(Course.here().root) as practice:
        return run_tests(practice, choices, terminal(watching))


def stop() -> None:
    if (root := find_workspace()) and can_fork():
        warm_client.stop(root)
