"""Running one job's tests in this process, which is then thrown away."""

import io
import sys
import warnings
from typing import BinaryIO, NoReturn

import pytest
from msgspec.structs import replace

from grader.run.failures import describe
from grader.run.fixtures import BENCH, Bench, Session, task_of
from grader.run.observe import Observer
from grader.run.records import MAX_PRINTED, Job, Outcome, Plan, write_frame
from grader.run.signals import AskedForInput
from grader.run.trace import StepRecorder, Tracer

ERROR = pytest.StashKey[BaseException]()


class Printed(io.TextIOBase):
    """Keeps the start of what is printed, and only counts the rest."""

    encoding = "utf-8"
    text = ""
    length = 0

    def write(self, text: str) -> int:
        if self.length < MAX_PRINTED:
            self.text += text[: MAX_PRINTED - self.length].encode(errors="replace").decode()
        self.length += len(text)
        return len(text)


class NoKeyboard(io.TextIOBase):
    def read(self, size: int | None = -1) -> NoReturn:
        raise AskedForInput("input()")

    readline = read


def _no_debugger(*args: object, **kwargs: object) -> NoReturn:
    raise AskedForInput("breakpoint()")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> pytest.TestReport:
    """Keep the exception, and spare pytest the slow work of formatting it."""
    if call.excinfo:
        item.stash.setdefault(ERROR, call.excinfo.value)
    outcome = "failed" if call.excinfo else "passed"
    return pytest.TestReport(item.nodeid, ("", 0, ""), {}, outcome, None, call.when)  # type: ignore[arg-type]


def work(job: Job, tests: dict[str, pytest.Item], results: BinaryIO) -> None:
    sessions = {
        f"{number}/": Session(replace(job, sources=job.sources | {job.kata: variant}))
        for number, variant in enumerate(job.variants)
    } or {"": Session(job)}
    plan = [
        (prefix, name)
        for prefix in sessions
        for name in tests
        if job.only is None or prefix + name in job.only
    ]
    write_frame(results, Plan({prefix + n: prefix + task_of(tests[n]) for prefix, n in plan}))
    sys.stdin, sys.breakpointhook = NoKeyboard(), _no_debugger
    warnings.simplefilter("ignore")
    for prefix, name in plan:
        outcome = _run_test(sessions[prefix], tests[name])
        outcome.test = prefix + name
        write_frame(results, outcome)


def _run_test(session: Session, item: pytest.Item) -> Outcome:
    job = session.job
    observer = Observer(job.seed, item.name)
    bench = item.stash[BENCH] = Bench(session, observer)
    outcome = Outcome(test=item.name, observations=observer.observations)
    if job.steps is not None:
        bench.watcher = recorder = StepRecorder(job.steps, observer)
        outcome.steps = recorder.steps
    elif job.trace:
        bench.watcher = tracer = Tracer(job, observer)
        outcome.trace = tracer.made

    sys.stdout = sys.stderr = printed = Printed()
    item.add_marker(pytest.mark.timeout(job.time_limit))
    try:
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
    except BaseException as error:  # pytest lets KeyboardInterrupt and its own exit through
        item.stash[ERROR] = error
    if ERROR in item.stash:
        outcome.failure = describe(item.stash[ERROR], job)
        del item.stash[ERROR]
    outcome.printed, outcome.printed_length = printed.text, printed.length
    outcome.device = bench.device
    return outcome
