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

from grader.protocol.frames import LOADED, read_frame, write_frame
from grader.protocol.jobs import Job, StepsJob, TraceJob, VariantsJob
from grader.protocol.outcomes import MAX_PRINTED, Outcome, Plan
from grader.worker.failures import describe
from grader.worker.fixtures import RUNNING, RunningTest, Session, task_of
from grader.worker.observe import Observer
from grader.worker.signals import AskedForDebugger, AskedForInput, TimeIsUp
from grader.worker.trace import StepRecorder, Tracer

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
        raise AskedForInput

    readline = read


def _no_debugger(*args: object, **kwargs: object) -> NoReturn:
    raise AskedForDebugger


def _out_of_time(*args: object) -> NoReturn:
    raise TimeIsUp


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
        if job.program.stand_ins:  # TorchScript would compile them too, and may not be able to
            torch.jit._state.disable()
        sessions = {"": Session(job, on_load=lambda: write_frame(replies, LOADED))}
        for number, variant in enumerate(job.variants if isinstance(job, VariantsJob) else ()):
            sources = job.program.sources | {job.program.kata: variant}
            sessions[str(number)] = Session(
                replace(job, program=replace(job.program, sources=sources))
            )
        for name in job.only or ():
            variant, test = name.split("/", 1) if isinstance(job, VariantsJob) else ("", name)
            write_frame(replies, replace(_run_test(sessions[variant], tests[test]), test=name))


def _run_test(session: Session, item: pytest.Item) -> Outcome:
    job = session.job
    observer = Observer(job, item.name)
    running = item.stash[RUNNING] = RunningTest(session, observer)
    outcome = Outcome(test=item.name, observations=observer.observations)
    if isinstance(job, StepsJob):
        running.watcher = recorder = StepRecorder(job.steps, observer)
        outcome.steps = recorder.steps
    elif isinstance(job, TraceJob):
        running.watcher = tracer = Tracer(job, observer)
        outcome.trace = tracer.made

    printed = Printed()
    sys.stdout = sys.stderr = io.TextIOWrapper(printed, "utf-8", "replace", write_through=True)
    try:
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
    except BaseException as error:  # pytest lets KeyboardInterrupt and its own exit through
        item.stash[ERROR] = error
    if ERROR in item.stash:
        outcome.failure = describe(item.stash[ERROR], job.program)
        del item.stash[ERROR]
    outcome.printed = printed.start.decode(errors="replace")
    outcome.unprinted = printed.length - len(printed.start)
    outcome.device, outcome.drew = running.device, observer.draw.was_used
    return outcome
