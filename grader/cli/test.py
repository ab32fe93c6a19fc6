"""`kata test` and `kata explain`: warm if they can be, and otherwise cold."""

from grader.cli import warm_client
from grader.cli.screen import screen, terminal, write
from grader.location import find_workspace
from grader.settings import stays_warm

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def test(choices: list[str]) -> int:
    return run("test", choices)


def explain(choices: list[str]) -> int:
    return run("explain", choices)


def run(verb: str, choices: list[str], is_stale: "Callable[[], bool] | None" = None) -> int:
    """Watch mode gives `is_stale`. Once that is true, the run ends with `Cancelled`."""
    watching = is_stale is not None
    if (root := find_workspace()) and stays_warm():
        status = warm_client.ask(root, (verb, choices, watching, screen()), write, is_stale)
        if status is not None:
            return status
    from grader.cli.show_tests import RUNS
    from grader.course.course import Course
    from grader.practice.testing import Practice

    with Practice(Course.here().root) as practice:
        practice.runner.cancelled = is_stale or practice.runner.cancelled
        return RUNS[verb](practice, choices, terminal(watching))


def stop() -> None:
    if root := find_workspace():
        warm_client.stop(root)
