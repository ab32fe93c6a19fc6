"""The judge's side of a run: hand a worker a job, and hold it to its time."""

import collections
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
from grader.run.clock import Clock
from grader.run.confine import OVER_LIMIT, Confinement
from grader.run.launcher import Launcher, Worker
from grader.run.records import LOADED, Failure, Job, Outcome, Plan, Run, read_frame, write_frame
from grader.settings import can_fork

START_LIMIT = 300.0  # seconds; importing torch from a cold disk can be very slow
LOADING = 3  # loading a file, with all that it imports, gets this many times a test's limit
GRACE = 1.0  # seconds that an interrupted worker gets to say where it was
MAX_KILLS = 10
# An accident ends its worker, and counts once it has happened this often in one test. Code can
# hardly cause a kill, so that is tried until only a very unsteady machine could explain it.
ACCIDENTS = {"timeout": 2, "stalled": 2, "died": 2, "exit": 2, "killed": MAX_KILLS}
KILLS = "SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGXCPU"


class Cancelled(Exception):
    """Whoever asked for the run has gone."""


class Line:
    """Talks to one worker on a thread, so that the judge never blocks on it."""

    def __init__(self, worker: Worker) -> None:
        self.plan = Plan({})  # as it said before it ran any code
        self.job: Job | None = None  # the last that it was given
        self.is_loading = False
        self._worker = worker
        self._is_reading = False
        self._errands: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._frames: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._run_errands, daemon=True).start()

    def send(self, record: object) -> None:
        self._errands.put(lambda: write_frame(self._worker.requests, record))

    def receive(self, give_up: Callable[[], object], cancelled: Callable[[], bool]) -> bytes | None:
        """One frame, which is empty if the worker is gone, or None once we `give_up`.

        No frame is read until it is asked for, so a flood cannot fill memory.
        """
        if not self._is_reading:
            self._errands.put(lambda: self._frames.put(read_frame(self._worker.replies)))
        self._is_reading = True
        while not cancelled():
            with contextlib.suppress(queue.Empty):
                frame, self._is_reading = self._frames.get(timeout=0.04), False
                return frame
            if give_up():
                return None
        raise Cancelled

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
        """Every test's outcome. An accident that repeats in a fresh worker ends its task."""
        run: Run = {}
        accidents = collections.Counter[tuple[str, str]]()
        try:
            while left := self._run_until_accident(job, run, accidents):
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

    def _run_until_accident(
        self, job: Job, run: Run, accidents: collections.Counter[tuple[str, str]]
    ) -> list[str]:
        """Add outcomes to `run`, and return the tests that are still to do."""
        line = self._line_for(job)
        prefixes = [f"{number}/" for number in range(len(job.variants))] or [""]
        plan = {
            prefix + test: (prefix, task)
            for prefix in prefixes
            for test, task in line.plan.tasks.items()
            if job.only is None or prefix + test in job.only
        }
        line.job, line.is_loading = job, not job.variants
        line.send(replace(job, only=list(plan)))
        for test, (prefix, task) in plan.items():
            outcome = replace(self._outcome(line, test, job.time_limit), task=task)
            if not (failure := outcome.failure) or not (
                failure.kind in ACCIDENTS or failure.loading
            ):
                run[test] = outcome
                continue
            self.dismiss()
            accidents[test, failure.kind] += 1
            if accidents[test, failure.kind] >= ACCIDENTS.get(failure.kind, 1):
                run[test] = outcome
                for other, (its_prefix, its_task) in plan.items():
                    if its_prefix == prefix and (failure.loading or its_task == task):
                        same = replace(outcome, test=other, task=its_task, observations=[])
                        run.setdefault(other, same)
            break
        return [test for test in plan if test not in run]

    def _outcome(self, line: Line, test: str, limit: float) -> Outcome:
        clock = Clock(line.plan.pid, limit * LOADING if line.is_loading else limit)
        frame = line.receive(clock.overdue, self.cancelled)
        if frame == msgspec.msgpack.encode(LOADED) and line.is_loading:
            line.is_loading = False
            return self._outcome(line, test, limit)
        if frame is None:
            kind = clock.overdue() or "stalled"
            clock.interrupt()
            frame = line.receive(Clock(line.plan.pid, GRACE).overdue, self.cancelled)
            outcome = _decoded(frame, test) or Outcome(test=test)
            place = outcome.failure or Failure(kind=kind, loading=line.is_loading)
            return replace(outcome, failure=replace(place, kind=kind))
        return _decoded(frame, test) or Outcome(test=test, failure=self._death(line, frame))

    def _death(self, line: Line, frame: bytes) -> Failure:
        status = self._launcher.reap()
        ending = "over its limits" if status == OVER_LIMIT else f"exit status {status}"
        with contextlib.suppress(ValueError):
            ending = f"signal {signal.Signals(-status).name}"
        killed = ending.endswith(KILLS) and not frame  # if it sent rubbish, the kill was ours
        return Failure(kind="killed" if killed else "died", text=ending, loading=line.is_loading)

    def _line_for(self, job: Job) -> Line:
        line = self._line
        if line and line.job and job.only_explains and _code(line.job) == _code(job):
            return line
        suits = not job.gpu and self._launcher.collected.issuperset(job.test_files)
        if line and not line.job and suits and self._introduce(line, job.test_files):
            return line
        for _ in range(MAX_KILLS):
            if self._introduce(line := self._hire(job.test_files, job.gpu), job.test_files):
                return line
            if self._launcher.reap() >= 0:  # it ended by itself, and would do so again
                break
        raise GraderFault(f"A worker could not be started. {self._launcher.last_words()}")

    def _hire(self, test_files: list[str], gpu: bool) -> Line:
        self.dismiss()
        self._line = Line(self._launcher.start(test_files, gpu))
        return self._line

    def _introduce(self, line: Line, test_files: list[str]) -> bool:
        """Ask a new worker what tests it has. False if it does not answer."""
        line.send(test_files)
        deadline = time.monotonic() + START_LIMIT
        if not (frame := line.receive(lambda: time.monotonic() > deadline, self.cancelled)):
            return False
        line.plan = plan = msgspec.msgpack.decode(frame, type=Plan)
        if plan.error or not plan.tasks:
            reason = plan.error or "it has no tests"
            raise GraderFault(f"{Path(test_files[-1]).name} cannot be run: {reason}")
        return True


def _decoded(frame: bytes | None, test: str) -> Outcome | None:
    with contextlib.suppress(ValueError, RecursionError):
        if (outcome := msgspec.msgpack.decode(frame or b"", type=Outcome)).test == test:
            return outcome
    return None


def _code(job: Job) -> object:
    return job.sources, job.stand_ins, job.test_files, job.gpu
