"""A verdict, and the slower work that may follow it: the blame, and a walk through the code."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from grader.blame import walkthrough
from grader.blame.follow import follow
from grader.blame.search import Search
from grader.blame.stated import stated
from grader.course.kata import Kata
from grader.diagnosis.failures import KataFile
from grader.diagnosis.tasks import FailingTask
from grader.errors import Cancelled
from grader.judge.attempts import Attempt
from grader.judge.values import ROOM, first_result
from grader.processes.runner import Runner
from grader.verdicts.findings import CallsFailing
from grader.verdicts.verdict import TaskVerdict, Verdict
from grader.verdicts.walkthrough import Walkthrough


@dataclass
class Examination:
    verdict: Verdict
    kata: Kata
    runner: Runner
    is_hasty: bool = False
    attempts: dict[str, Attempt] = field(default_factory=dict)
    failing: dict[str, FailingTask] = field(default_factory=dict)  # those that ran

    def blame(self, task: TaskVerdict, room: int = 0) -> Search | None:
        """Give one of the verdict's tasks its blame. Returns the search, if it took one."""
        if task.blame or not task.findings:
            return None
        cause, failing = task.findings[0], self.failing.get(task.name)
        if isinstance(cause, CallsFailing):
            self.blame(called := self.verdict.task(cause.task))
            task.blame = called.blame
            return None
        task.blame = stated(cause, failing.file if failing else None)
        if not failing or task.status != "failed" or not failing.attempt.loads:
            return None
        search = Search(failing, self.runner, self.kata, self.is_hasty, room)
        with self._harmless():
            task.blame = task.blame or search.blame()
        return search

    def walk_through(self, task: TaskVerdict) -> Walkthrough:
        """The call that goes wrong or, for a task that passes, its first."""
        with self._harmless():
            if search := self.blame(task, ROOM):
                return walkthrough.of_failing(task, search)
            if task.status == "passed":
                return self._example(task)
        return Walkthrough(task, "", [])

    def _example(self, task: TaskVerdict) -> Walkthrough:
        attempt = self.attempts[task.name]
        test, last = first_result(attempt.run, task.name)
        call = attempt.run[test].observations[last].call
        others = [name for name in self.attempts if name != task.name]
        graph = follow(self.runner, self.kata, attempt, test, last, others)
        return walkthrough.of_passing(
            task, graph, KataFile(self.kata.name, attempt.code.source), call
        )

    @contextlib.contextmanager
    def _harmless(self) -> Iterator[None]:
        """The code decides what its flow says, and no flow may cost it a score or a verdict."""
        try:
            yield
        except Cancelled:
            raise
        except Exception:
            return
        finally:
            self.runner.dismiss()  # it has run changed code, and has held right values
