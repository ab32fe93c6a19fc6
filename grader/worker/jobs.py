"""Running jobs' tests in this process."""

import io
import sys
from collections.abc import Callable
from typing import Any, BinaryIO, NoReturn

import pytest
import torch
from msgspec.structs import replace

from grader.protocol.frames import LOADED, write_frame
from grader.protocol.jobs import EditsJob, FlowJob, Job, StepsJob, TraceJob, VariantsJob
from grader.protocol.outcomes import MAX_PRINTED, Failure, Outcome
from grader.worker import guard
from grader.worker.edits import edited
from grader.worker.failures import describe
from grader.worker.fixtures import RUNNING, RunningTest, Session
from grader.worker.flow import FlowRecorder
from grader.worker.observe import Observer
from grader.worker.reporting import ERROR
from grader.worker.signals import AskedForDebugger, AskedForInput, SeenEnough
from grader.worker.trace import StepRecorder, Tracer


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


NO_KEYBOARD = NoKeyboard()


def _no_debugger(*args: object, **kwargs: object) -> NoReturn:
    raise AskedForDebugger


def hide_terminal() -> None:
    sys.stdin, sys.breakpointhook = NO_KEYBOARD, _no_debugger
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__


def run(
    job: Job,
    last: Session | None,
    tests: dict[str, pytest.Item],
    replies: BinaryIO,
    is_unwanted: Callable[[], bool],
) -> Session:
    """Sends each test's outcome. `last` is what this returned for the job before."""
    # TorchScript would compile the stand-ins too, and may not be able to.
    torch.jit._state._enabled.enabled = not job.program.stand_ins
    session = Session(job, on_load=lambda: write_frame(replies, LOADED))
    if isinstance(job, EditsJob):
        guard.impose()
        # A search sends many small jobs, and loading would take most of their time.
        if last and isinstance(last.job, EditsJob) and job.until is not None:
            session.exercise = last.exercise
    sessions = {}
    for index, variant in enumerate(job.variants if isinstance(job, VariantsJob) else ()):
        sources = job.program.sources | {job.program.kata: variant}
        program = replace(job.program, sources=sources)
        sessions[str(index)] = Session(replace(job, program=program))
    for name in job.only or ():
        if is_unwanted():
            break
        is_numbered = isinstance(job, VariantsJob | EditsJob)
        number, test = name.split("/", 1) if is_numbered else ("", name)
        outcome = _run_test(sessions.get(number, session), tests[test], number)
        write_frame(replies, replace(outcome, test=name))
    return session


def _run_test(session: Session, item: pytest.Item, number: str) -> Outcome:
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
    elif isinstance(job, FlowJob):
        flow = FlowRecorder(job, observer)
        running.watcher, outcome.flow = flow.recording(), flow.flow
    elif isinstance(job, EditsJob):
        running.watcher = edited(job.program.kata, job.variants[int(number)])

    printed = Printed()
    sys.stdout = sys.stderr = io.TextIOWrapper(printed, "utf-8", "replace", write_through=True)
    try:
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
    except BaseException as stop:  # pytest lets KeyboardInterrupt and its own exit through
        item.stash[ERROR] = stop
    if ERROR in item.stash:
        if isinstance(error := item.stash[ERROR], Exception) and isinstance(job, EditsJob):
            outcome.failure = Failure(
                kind="error", loading=not session.exercise
            )  # most edits raise, and nobody reads why
        elif not isinstance(error, SeenEnough):
            outcome.failure = describe(error, job.program)
        del item.stash[ERROR]
    del item.stash[RUNNING]  # it holds the code
    outcome.printed = printed.start.decode(errors="replace")
    outcome.unprinted = printed.length - len(printed.start)
    outcome.device, outcome.drew = running.device, observer.draw.was_used
    return outcome
