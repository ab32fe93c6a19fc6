"""`kata test`."""

from grader.cli.screen import screen, write


def test(choices: list[str]) -> int:
    from grader.course.katas import Course
    from grader.practice import Practice
    from grader.report.terminal import Terminal
    from grader.run.runner import Runner

    root = Course.here().root
    with Runner(root) as runner:
        return Practice(root, runner).test(choices, Terminal(*screen()), write)
