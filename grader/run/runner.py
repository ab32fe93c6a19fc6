"""The judge's side of a run: hand a worker a job, and hold it to its time."""

import contextlib
import queue
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from grader.errors import GraderFault
from grader.run.confine import OVER_LIMIT, Confinement
from grader.run.launcher import Launcher, Worker
from grader.run.records import Failure, Job, Outcome, Plan, Run, read_frame, write_frame
from grader.settings import can_fork

START_LIMIT = 300.0  # seconds; importing torch from a cold disk can be very slow
GRACE = 2.0  # seconds that pytest-timeout gets to stop a test before the worker is killed
# After one of these the worker is not to be trusted, and the task's other tests would repeat it.
FATAL = ("timeout", "died", "exit")


class Cancelled(Exception):
    """Whoever asked for the run has gone."""


class Line:
    """Talks to one worker on a thread, so that the judge never blocks on it."""

    def __init__(self, worker: Worker) -> None:
        self.tasks: dict[str, str] = {}  # by test, as it said before it ran any code
        self.job: Job | None = None  # the last that it was given
        self._worker = worker
        self._errands: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._frames: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._run_errands, daemon=True).start()

    def send(self, record: object) -> None:
        self._errands.put(lambda: write_frame(self._worker.requests, record))

    def receive(self, limit: float, cancelled: Callable[[], bool]) -> bytes:
        """One frame, or nothing. None is read until asked for, so a flood cannot fill memory."""
        self._errands.put(lambda: self._frames.put(read_frame(self._worker.replies)))
        deadline = time.monotonic() + limit
        while time.monotonic() < deadline:
            if cancelled():
                raise Cancelled
            with contextlib.suppress(queue.Empty):
                return self._frames.get(timeout=0.02)
        return b""

    def hang_up(self) -> None:
        self._worker.kill()
        self._errands.put(None)

    def _run_errands(self) -> None:
        with contextlib.suppress(OSError), self._worker.requests, self._worker.replies:
            while errand := self._errands.get():
                errand()
        self._frames.put(b"")


class Runner:
    """Runs one job at a time. Nothing is started until the first.

    A job that counts towards a score gets a worker that has run nothing else. One that only helps
    to explain goes to the last job's worker if it has the same code, since that is much faster.
    """

    def __init__(self, root: Path, confinement: Confinement | None = None) -> None:
        self.cancelled: Callable[[], bool] = lambda: False
        self._launcher = Launcher(root, confinement)
        self._line: Line | None = None

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *details: object) -> None:
        self.dismiss()
        self._launcher.close()

    def warm_up(self, test_files: list[str]) -> None:
        """Have a worker start for these tests, without waiting for it."""
        if can_fork():
            self._hire(test_files, gpu=False)

    def dismiss(self) -> None:
        """End the worker, and whatever its code has left running."""
        if self._line:
            self._line.hang_up()
        self._line = None

    def run(self, job: Job) -> Run:
        """Every test's outcome. An accident ends its task; the next task gets a new worker."""
        run: Run = {}
        try:
            while left := self._run_until_accident(job, run):
                job = replace(job, only=left)
        except BaseException:
            self.dismiss()
            raise
        return run

    def run_variants(self, job: Job, sources: list[str]) -> list[Run]:
        """A run for each source. They share a worker, for speed, so they must be trusted."""
        runs: list[Run] = [{} for _ in sources]
        for name, outcome in self.run(replace(job, variants=sources)).items() if sources else ():
            number, _, test = name.partition("/")
            runs[int(number)][test] = replace(outcome, test=test)
        return runs

    def _run_until_accident(self, job: Job, run: Run) -> list[str]:
        """Add outcomes to `run`, and return the tests that are still to do."""
        line = self._line_for(job)
        prefixes = [f"{number}/" for number in range(len(job.variants))] or [""]
        plan = {
            prefix + test: (prefix, task)
            for prefix in prefixes
            for test, task in line.tasks.items()
            if job.only is None or prefix + test in job.only
        }
        line.job = job
        line.send(replace(job, only=list(plan)))
        for test, (prefix, task) in plan.items():
            run[test] = outcome = replace(self._outcome(line, test, job.time_limit), task=task)
            if (failure := outcome.failure) and (failure.kind in FATAL or failure.loading):
                self.dismiss()
                for other, (its_prefix, its_task) in plan.items():
                    if its_prefix == prefix and (failure.loading or its_task == task):
                        same = replace(outcome, test=other, task=its_task, observations=[])
                        run.setdefault(other, same)
                break
        return [test for test in plan if test not in run]

    def _outcome(self, line: Line, test: str, limit: float) -> Outcome:
        started = time.monotonic()
        frame = line.receive(limit + GRACE, self.cancelled)
        with contextlib.suppress(ValueError, RecursionError):
            if (outcome := msgspec.msgpack.decode(frame, type=Outcome)).test == test:
                return outcome
        late = time.monotonic() - started >= limit
        ending = _ending(self._launcher.reap())
        return Outcome(test=test, failure=Failure(kind="timeout" if late else "died", text=ending))

    def _line_for(self, job: Job) -> Line:
        line = self._line
        if line and line.job and job.only_explains and _code(line.job) == _code(job):
            return line
        # One from `warm_up` may have been killed since, which is no fault of the job's.
        suits = not job.gpu and self._launcher.collected.issuperset(job.test_files)
        if line and not line.job and suits and self._introduce(line, job.test_files):
            return line
        line = self._hire(job.test_files, job.gpu)
        if not self._introduce(line, job.test_files):
            raise GraderFault(f"A worker could not be started. {self._launcher.last_words()}")
        return line

    def _hire(self, test_files: list[str], gpu: bool) -> Line:
        self.dismiss()
        self._line = Line(self._launcher.start(test_files, gpu))
        return self._line

    def _introduce(self, line: Line, test_files: list[str]) -> bool:
        """Ask a new worker what tests it has. False if it does not answer."""
        line.send(test_files)
        if not (frame := line.receive(START_LIMIT, self.cancelled)):
            return False
        plan = msgspec.msgpack.decode(frame, type=Plan)
        if plan.error or not plan.tasks:
            reason = plan.error or "it has no tests"
            raise GraderFault(f"{Path(test_files[-1]).name} cannot be run: {reason}")
        line.tasks = plan.tasks
        return True


def _code(job: Job) -> object:
    return job.sources, job.test_files, job.gpu


def _ending(status: int) -> str:
    if status == OVER_LIMIT:
        return "over its limits"
    with contextlib.suppress(ValueError):
        return f"signal {signal.Signals(-status).name}"
    return f"exit status {status}"
