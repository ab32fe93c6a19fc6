"""Testing a learner's katas, the same in the warm process as in a cold one."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from grader.course.course import Course
from grader.course.kata import Kata
from grader.course.progress import Progress
from grader.course.submission import Submission
from grader.grading.examination import Examination
from grader.grading.grader import Grader
from grader.grading.setup import PRACTICE, open_grader, with_changes
from grader.judge.values import first_result
from grader.practice.guidance import first_unfinished, one_kata
from grader.verdicts.blame import Blame
from grader.verdicts.reports import PracticeReport
from grader.verdicts.verdict import Verdict
from grader.verdicts.walkthrough import Walkthrough


class Practice:
    """Keeps its workers from one test to the next. Use it in a `with`."""

    def __init__(self, root: Path) -> None:
        self.root, self._upcoming = root, ""
        self._grader = open_grader(Course(root), PRACTICE, cache=root / ".kata" / "cache")
        self._examined: dict[str, Examination] = {}
        self.runner = self._grader.judge.runner

    def __enter__(self) -> "Practice":
        return self

    def __exit__(self, *details: object) -> None:
        self._grader.close()

    def grader(self) -> Grader:
        """One that sees the course as it is now."""
        return with_changes(self._grader, course=Course(self.root))

    def test(self, choices: list[str], on_the_way: Callable[[Verdict], object]) -> PracticeReport:
        """Test the chosen katas, or else the first unfinished one.

        If there are several, `on_the_way` gets each verdict as it comes.
        """
        grader, progress = self.grader(), Progress(self.root)
        course, submission = grader.course, grader.course.exercises()
        everything = list(course.katas.values())
        unfinished = (kata for kata in everything if progress.status(kata, submission) != "passed")
        katas = course.select(choices) if choices else list(unfinished) or everything
        verdicts, self._examined = [], {}
        for kata in katas:
            self._examined[kata.name] = examination = grader.examine(kata, submission)
            verdicts.append(verdict := examination.verdict)
            remember(kata, submission, verdict)
            if not choices and verdict.unfinished:
                break
            if len(katas) > 1:
                on_the_way(verdict)

        failing = [verdict for verdict in verdicts if verdict.unfinished]
        if not failing and len(katas) > 1:
            return PracticeReport(None)
        shown = (failing or verdicts)[0]
        ahead = [kata for kata in everything if kata.id > shown.id]
        upcoming = None if failing else first_unfinished(course, ahead + course.assignment())
        next_id = upcoming.id if upcoming else None
        self._upcoming = next_id or shown.id
        has_fault = any(verdict.score is None for verdict in verdicts)
        return PracticeReport(
            shown, next_id, course.katas[shown.name].demo_file.exists(), has_fault
        )

    def blame(self, verdict: Verdict) -> Blame | None:
        """For the task that a verdict of the last `test` explains."""
        if task := verdict.explained:
            self._examined[verdict.name].blame(task)
        self.runner.dismiss()
        return task.blame if task else None

    def explain(self, choices: list[str]) -> tuple[Verdict, list[Walkthrough]]:
        """The first task that fails or, if none does, all that pass."""
        grader = self.grader()
        kata, submission = one_kata(grader.course, choices), grader.course.exercises()
        examination = grader.examine(kata, submission)
        remember(kata, submission, verdict := examination.verdict)
        tasks = [task for task in verdict.tasks if task.status == "passed"]
        if (first := verdict.explained) and (first.status != "not_started" or not tasks):
            tasks = [first]
        return verdict, list(map(examination.walk_through, tasks))

    def get_ready(self) -> None:
        """Work out, while the learner reads, all that their next attempt may need."""
        self.runner.settle()
        upcoming, self._upcoming = self._upcoming, ""
        if upcoming:
            grader = self.grader()
            [kata] = grader.course.select([upcoming])
            key = grader.judge.key(kata)
            _ = key.expected, key.steps
            for test in key.expected:  # one by one, so that an early save loses little of this
                key.mistakes([test])
            for task in kata.points:  # most faults show in a task's first result
                key.values(*first_result(key.expected, task))
            grader.judge.warm_up(kata)


def remember(kata: Kata, submission: Submission, verdict: Verdict) -> None:
    tasks = {task.name: str(task.status) for task in verdict.tasks}
    with contextlib.suppress(OSError):  # a read-only workspace still gets its verdict
        Progress(kata.root).record(kata, submission, verdict.status, tasks)
