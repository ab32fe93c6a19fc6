"""Running jobs' tests in this process, which is then thrown away."""

import io
import os
import signal
import sys
import warnings
from typing import Any, BinaryIO, NoReturn

import msgspec
import pytest
import torch
from msgspec.structs import replace

from grader.run.failures import describe
from grader.run.fixtures import BENCH, Bench, Session, task_of
from grader.run.observe import Observer
from grader.run.records import LOADED, MAX_PRINTED, Job, Outcome, Plan, read_frame, write_frame
from grader.run.signals import AskedForInput, OutOfTime
from grader.run.trace import StepRecorder, Tracer

ERROR = pytest.StashKey[BaseException]()


class Printed(io.RawIOBase):
    """Keeps the start of what is printed, and only counts the rest."""

    start = b""
    length = 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if self.length < MAX_PRINTED:
            self.start += bytes(data[: MAX_PRINTED - self.length])
        self.length += len(data)
        return len(data)

    def close(self) -> None:
        """Stay open: code may wrap this again, or keep it from one test to the next."""


class NoKeyboard(io.TextIOBase):
    def read(self, size: int | None = -1) -> NoReturn:
        raise AskedForInput("input()")

    readline = read


def _no_debugger(*args: object, **kwargs: object) -> NoReturn:
    raise AskedForInput("breakpoint()")


def _out_of_time(*args: object) -> NoReturn:
    raise OutOfTime


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> pytest.TestReport:
    """Keep the exception, and spare pytest the slow work of formatting it."""
    if call.excinfo:
        item.stash.setdefault(ERROR, call.excinfo.value)
    outcome = "failed" if call.excinfo else "passed"
    return pytest.TestReport(item.nodeid, ("", 0, ""), {}, outcome, None, call.when)  # type: ignore[arg-type]


def work(tests: dict[str, pytest.Item], requests: BinaryIO, replies: BinaryIO) -> None:
    tasks = {name: task_of(item) for name, item in tests.items()}
    write_frame(replies, Plan(tasks, pid=os.getpid()))
    if hasattr(signal, "SIGALRM"):
        signal.signal(signal.SIGALRM, _out_of_time)
    sys.stdin, sys.breakpointhook = NoKeyboard(), _no_debugger
    warnings.simplefilter("ignore")
    while frame := read_frame(requests):
        job = msgspec.msgpack.decode(frame, type=Job)
        if job.stand_ins:  # TorchScript would compile them too, and they are not written for it
            torch.jit._state.disable()
        sessions = {
            str(number): Session(replace(job, sources=job.sources | {job.kata: variant}))
            for number, variant in enumerate(job.variants)
        } or {"": Session(job, on_load=lambda: write_frame(replies, LOADED))}
        for name in job.only or ():
            variant, test = name.split("/", 1) if job.variants else ("", name)
            write_frame(replies, replace(_run_test(sessions[variant], tests[test]), test=name))


def _run_test(session: Session, item: pytest.Item) -> Outcome:
    job = session.job
    observer = Observer(job, item.name)
    bench = item.stash[BENCH] = Bench(session, observer)
    outcome = Outcome(test=item.name, observations=observer.observations)
    if job.steps is not None:
        bench.watcher = recorder = StepRecorder(job.steps, observer)
        outcome.steps = recorder.steps
    elif job.trace:
        bench.watcher = tracer = Tracer(job, observer)
        outcome.trace = tracer.made

    printed = Printed()
    sys.stdout = sys.stderr = io.TextIOWrapper(printed, "utf-8", "replace", write_through=True)
    try:
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
    except BaseException as error:  # pytest lets KeyboardInterrupt and its own exit through
        item.stash[ERROR] = error
    if ERROR in item.stash:
        outcome.failure = describe(item.stash[ERROR], job)
        del item.stash[ERROR]
    outcome.printed = printed.start.decode(errors="replace")
    outcome.unprinted = printed.length - len(printed.start)
    outcome.device, outcome.drew = bench.device, observer.draw.was_used
    return outcome
