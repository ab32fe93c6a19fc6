"""The plugin behind plain `pytest tests/test_ex03_softmax.py`.

The learner's code runs in pytest's own process, so that `--pdb` and editors' debuggers work. A
failure is then explained by the grader, in the same words as `kata test`.
"""

import _thread
import functools
import signal
import sys
import threading
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest
import pytest_timeout  # type: ignore[import-untyped]

from grader.course.course import Course
from grader.course.kata import Kata
from grader.course.readings import readings
from grader.judge.compare import first_problem
from grader.judge.programs import NeedsEarlier
from grader.practice.testing import Practice
from grader.present.blame import blame_lines
from grader.present.messages import first_cause, message
from grader.present.text import borrowing, inert
from grader.processes.runner import LOADING
from grader.protocol.outcomes import Outcome
from grader.settings import time_limit
from grader.verdicts.findings import Finding
from grader.verdicts.verdict import Verdict
from grader.worker.fixtures import RUNNING, RunningTest, Session, task_of
from grader.worker.observe import Observer

pytest_plugins = ["grader.worker.fixtures"]


class KataUnderTest:
    def __init__(self, kata: Kata, practice: Practice) -> None:
        self.kata, self.grader = kata, practice.grader()
        self.submission = self.grader.course.exercises()
        self.explained: list[list[Finding]] = []
        self.session: Session | None = None
        content = self.submission.get(kata.name)
        if content is not None and not readings(content, kata)[0].error:
            try:
                code, job = self.grader.judge.job(kata, self.submission)
            except NeedsEarlier:
                return
            job.program.may_use_libraries &= sys.gettrace() is None  # or it would oust a debugger
            self.session = Session(job, str(kata.exercise_file.parent))
            self.borrowed = sorted(earlier.id for earlier in code.borrowed)
            self.expected = self.grader.judge.key(kata).expected

    @functools.cached_property
    def verdict(self) -> Verdict:
        return self.grader.grade(self.kata, self.submission)

    def explain(self, task_name: str) -> str | None:
        """The grader's message the first time, and after that only its first line."""
        task = self.verdict.task(task_name)
        lines = [*message(task), *blame_lines(task.blame)][
            : 1 if task.findings in self.explained else None
        ]
        self.explained.append(task.findings)
        return inert("\n".join(lines)) or None


UNDER_TEST = pytest.StashKey[KataUnderTest]()
KATAS = pytest.StashKey[dict[Path, KataUnderTest]]()
PRACTICES = pytest.StashKey[dict[Path, Practice]]()


def pytest_collection_finish(session: pytest.Session) -> None:
    """Prepare here, where no test's time limit is running."""
    stash, config = session.stash, session.config
    katas, practices = stash.setdefault(KATAS, {}), stash.setdefault(PRACTICES, {})
    for item in filter(task_of, [] if config.option.collectonly else session.items):
        if item.path.parent.name == "private":
            raise pytest.UsageError("Private tests run in a grade. Try: kata grade solutions")
        root = item.path.parent.parent
        if root not in practices:
            practices[root] = Practice(root)
            config.add_cleanup(practices[root].__exit__)
        if item.path not in katas:
            kata = Course(root).katas[item.path.stem.removeprefix("test_")]
            katas[item.path] = KataUnderTest(kata, practices[root])
        item.stash[UNDER_TEST] = under_test = katas[item.path]
        limit = under_test.session.job.tests.time_limit if under_test.session else time_limit()
        item.add_marker(pytest.mark.timeout(LOADING * limit, func_only=True))


@pytest.hookimpl(tryfirst=True)
def pytest_timeout_set_timer(item: pytest.Item, settings: Any) -> bool | None:
    """Windows has no alarm, and pytest-timeout would end the whole run with no verdict."""
    if hasattr(signal, "SIGALRM") or UNDER_TEST not in item.stash:
        return None

    def stop(*details: object) -> None:
        if not pytest_timeout.is_debugging():
            pytest.fail("Timeout")

    before = signal.signal(signal.SIGTERM, stop)
    timer = threading.Timer(settings.timeout, _thread.interrupt_main, [signal.SIGTERM])
    timer.start()

    def cancel() -> None:
        timer.cancel()
        signal.signal(signal.SIGTERM, before)

    item.cancel_timeout = cancel  # type: ignore[attr-defined]
    return True


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if under_test := item.stash.get(UNDER_TEST, None):
        if under_test.session is None:
            pytest.fail(first_cause(under_test.verdict), pytrace=False)
        observer = Observer(under_test.session.job, item.name)
        item.stash[RUNNING] = RunningTest(under_test.session, observer)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    yield
    if under_test := item.stash.get(UNDER_TEST, None):
        actual = Outcome(test=item.name, observations=item.stash[RUNNING].observer.observations)
        if first_problem(under_test.expected[item.name], actual):
            pytest.fail("What your code gave differs from the reference.", pytrace=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if (under_test := item.stash.get(UNDER_TEST, None)) and call.excinfo:
        # The grader may find no fault: on a busy machine, say, or with a stand-in.
        explanation = under_test.explain(task_of(item))
        report.outcome, report.longrepr = "failed" if explanation else "passed", explanation
    return report


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    session = terminalreporter._session
    for under_test in session.stash.get(KATAS, {}).values() if session else ():
        if under_test.session and under_test.borrowed:
            terminalreporter.line(f"Kata {under_test.kata.id}: {borrowing(under_test.borrowed)}")
