"""`kata test`, the same whether it runs in the warm process or cold."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from grader.course.katas import Course, Kata, Submission
from grader.course.progress import Progress
from grader.judge.grader import Grader
from grader.judge.results import KataResult
from grader.judge.store import Store
from grader.report.terminal import Terminal, bar
from grader.run.runner import Runner


class Practice:
    def __init__(self, root: Path, runner: Runner) -> None:
        self._root, self._runner = root, runner
        self._upcoming: str | None = None
        self._store, self._progress = Store(root / ".kata" / "cache"), Progress(root)

    def grader(self) -> Grader:
        """One that sees the course as it is now."""
        return Grader(Course(self._root), self._runner, self._store)

    def test(self, choices: list[str], terminal: Terminal, write: Callable[[str], object]) -> int:
        """Test the chosen katas, or else the first unfinished one. Returns the exit status."""
        grader = self.grader()
        course, submission = grader.course, grader.course.exercises()
        everything = list(course.katas.values())

        def unfinished() -> list[Kata]:
            return [k for k in everything if self._progress.status(k, submission) != "passed"]

        katas = course.select(choices) if choices else unfinished() or everything
        results = []
        for kata in katas:
            results.append(result := grader.grade(kata, submission))
            remember(kata, submission, result)
            if not choices and result.status != "passed":
                break
            if len(katas) > 1:
                write(terminal.headline(result) + "\n")

        failing = [result for result in results if result.status != "passed"]
        if failing or len(katas) == 1:
            shown = (failing or results)[0]
            left = [] if failing else unfinished()
            ahead = [kata for kata in left if kata.id > shown.id]
            behind = [kata for kata in course.assignment() if kata in left]
            next_id = next((kata.id for kata in ahead + behind), None)
            self._upcoming = next_id or shown.id
            has_demo = course.katas[shown.name].demo_file.exists()
            write("\n" * (len(results) > 1) + terminal.verdict(shown, next_id, has_demo))
        else:
            write(f"{bar(1, 1)} All green.\n")
        return 2 if any(r.status == "grader_error" for r in results) else int(bool(failing))

    def get_ready(self) -> None:
        """Work out, while the learner reads, all that their next attempt may need."""
        upcoming, self._upcoming = self._upcoming, None
        if upcoming:
            grader = self.grader()
            [kata] = grader.course.select([upcoming])
            key = grader.key(kata)
            _ = key.expected, key.steps, key.mistakes()
            self._runner.warm_up([str(kata.test_file)])


def remember(kata: Kata, submission: Submission, result: KataResult) -> None:
    tasks = {task.name: str(task.status) for task in result.tasks}
    with contextlib.suppress(OSError):  # a read-only workspace still gets its verdict
        Progress(kata.root).record(kata, submission, result.status, tasks)
