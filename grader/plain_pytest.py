"""The plugin behind plain `pytest tests/test_ex03_softmax.py`.

The learner's code runs in pytest's own process, so that `--pdb` and editors' debuggers work. A
failure is then explained by the grader, in the same words as `kata test`.
"""

import functools
import sys
from collections.abc import Generator
from pathlib import Path

import pytest

from grader.course.katas import Course, Kata
from grader.course.readings import readings
from grader.judge.compare import first_problem
from grader.judge.jobs import Blocked
from grader.judge.results import KataResult
from grader.practice import Practice
from grader.report.terminal import borrowing, inert
from grader.run.fixtures import BENCH, Bench, Session, task_of
from grader.run.observe import Observer
from grader.run.records import Outcome
from grader.run.runner import LOADING, Runner
from grader.settings import time_limit

pytest_plugins = ["grader.run.fixtures"]


class KataUnderTest:
    def __init__(self, kata: Kata, runner: Runner) -> None:
        self.kata, self.grader = kata, Practice(kata.root, runner).grader()
        self.submission = self.grader.course.exercises()
        self.explained: set[str] = set()
        self.session: Session | None = None
        content = self.submission.get(kata.name)
        if content is not None and not readings(content, kata)[0].error:
            try:
                job, self.borrowed = self.grader.job(kata, self.submission)
            except Blocked:
                return
            job.may_use_libraries &= sys.gettrace() is None  # or the watch would oust a debugger
            self.session = Session(job, str(kata.exercise_file.parent))
            self.expected = self.grader.key(kata).expected

    @functools.cached_property
    def result(self) -> KataResult:
        return self.grader.grade(self.kata, self.submission)

    def explain(self, task_name: str) -> str | None:
        """The grader's message the first time, and after that only its first line."""
        message = next(task.message for task in self.result.tasks if task.name == task_name)
        repeated = message in self.explained
        self.explained.add(message)
        return inert(message.partition("\n")[0] if repeated else message) or None


UNDER_TEST = pytest.StashKey[KataUnderTest]()
KATAS = pytest.StashKey[dict[Path, KataUnderTest]]()
RUNNERS = pytest.StashKey[dict[Path, Runner]]()


def pytest_collection_finish(session: pytest.Session) -> None:
    """Prepare here, where no test's time limit is running."""
    stash, config = session.stash, session.config
    katas, runners = stash.setdefault(KATAS, {}), stash.setdefault(RUNNERS, {})
    for item in filter(task_of, [] if config.option.collectonly else session.items):
        if item.path.parent.name == "private":
            raise pytest.UsageError("Private tests run in a grade. Try: kata grade solutions")
        root = item.path.parent.parent
        if root not in runners:
            runners[root] = Runner(root)
            config.add_cleanup(runners[root].__exit__)
        if item.path not in katas:
            kata = Course(root).katas[item.path.stem.removeprefix("test_")]
            katas[item.path] = KataUnderTest(kata, runners[root])
        item.stash[UNDER_TEST] = under_test = katas[item.path]
        limit = under_test.session.job.time_limit if under_test.session else time_limit()
        item.add_marker(pytest.mark.timeout(LOADING * limit, func_only=True))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if under_test := item.stash.get(UNDER_TEST, None):
        if under_test.session is None:
            pytest.fail(under_test.result.message, pytrace=False)
        observer = Observer(under_test.session.job, item.name)
        item.stash[BENCH] = Bench(under_test.session, observer)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    yield
    if under_test := item.stash.get(UNDER_TEST, None):
        actual = Outcome(test=item.name, observations=item.stash[BENCH].observer.observations)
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
