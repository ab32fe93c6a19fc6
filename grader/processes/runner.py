"""The judge's side of a run: hand a worker a job, and hold it to its time."""

import collections
import contextlib
import re
import signal
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from grader.errors import GraderFault
from grader.processes.clock import Clock
from grader.processes.connection import Connection
from grader.processes.launcher import Launcher
from grader.protocol.frames import LOADED
from grader.protocol.jobs import EditsJob, Job, ScoreJob, VariantsJob
from grader.protocol.outcomes import Failure, Outcome, Plan, Run
from grader.sandbox.rules import OVER_LIMIT, Confinement
from grader.settings import can_fork

START_LIMIT = 300.0  # seconds; importing torch from a cold disk can be very slow
LOADING = 3  # loading a file, with all that it imports, gets this many times a test's limit
GRACE = 1.0  # seconds that an interrupted worker gets to say where it was
MAX_KILLS = 10
# An accident ends its worker, and counts once it has happened this often in one test. Code can
# hardly cause a kill, so that is tried until only a very unsteady machine could explain it.
ACCIDENTS = {"timeout": 2, "stalled": 2, "died": 2, "over_limit": 2, "exit": 2, "killed": MAX_KILLS}
FROM_OUTSIDE = re.compile("SIG(KILL|TERM|INT|HUP|QUIT|USR.|XCPU)")
KILLS = [number for number in signal.Signals if FROM_OUTSIDE.fullmatch(number.name)]


class Runner:
    """Runs one job at a time. Nothing is started until the first.

    A job that counts towards a score gets a worker that has run nothing else. One that only helps
    to explain goes to the last job's worker if it has the same code, since that is much faster.
    With `trusting`, as for a learner's own code, so does one that only adds stand-ins.
    """

    def __init__(self, root: Path, confinement: Confinement | None, trusting: bool) -> None:
        self._trusting = trusting
        self.cancelled: Callable[[], bool] = lambda: False
        self._launcher = Launcher(root, confinement)
        self._connection: Connection | None = None

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def close(self) -> None:
        self.dismiss()
        self._launcher.close()

    def warm_up(self, test_files: list[str]) -> None:
        """Have a worker start for these tests, without waiting for it."""
        if can_fork():
            self._start(test_files, gpu=False)

    def dismiss(self) -> None:
        """End the worker, and whatever its code has left running."""
        if self._connection:
            self._connection.hang_up()
        self._connection = None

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

    def run_variants(self, job: VariantsJob | EditsJob) -> list[Run]:
        """A run for each variant. They share a worker, for speed, so no score may rest on them."""
        runs: list[Run] = [{} for _ in job.variants]
        for name, outcome in self.run(job).items() if runs else ():
            number, _, test = name.partition("/")
            runs[int(number)][test] = replace(outcome, test=test)
        return runs

    def _run_until_accident(
        self, job: Job, run: Run, accidents: collections.Counter[tuple[str, str]]
    ) -> list[str]:
        """Add outcomes to `run`, and return the tests that are still to do."""
        connection = self._connect(job)
        variants = job.variants if isinstance(job, VariantsJob | EditsJob) else []
        prefixes = [f"{number}/" for number in range(len(variants))] or [""]
        plan = {
            prefix + test: (prefix, task)
            for prefix in prefixes
            for test, task in connection.plan.tasks.items()
            if job.only is None or prefix + test in job.only
        }
        connection.job, connection.is_loading = job, not isinstance(job, VariantsJob)
        connection.send(replace(job, only=list(plan)))
        for test, (prefix, task) in plan.items():
            outcome = replace(self._outcome(connection, test, job.tests.time_limit), task=task)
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

    def _outcome(self, connection: Connection, test: str, limit: float) -> Outcome:
        clock = Clock(connection.plan.pid, limit * LOADING if connection.is_loading else limit)
        frame = connection.receive(clock.overdue, self.cancelled)
        if frame == msgspec.msgpack.encode(LOADED) and connection.is_loading:
            connection.is_loading = False
            return self._outcome(connection, test, limit)
        if frame is None:
            kind = clock.overdue() or "stalled"
            clock.interrupt()
            frame = connection.receive(Clock(connection.plan.pid, GRACE).overdue, self.cancelled)
            outcome = _decoded(frame, test) or Outcome(test=test)
            place = outcome.failure or Failure(kind=kind, loading=connection.is_loading)
            return replace(outcome, failure=replace(place, kind=kind))
        return _decoded(frame, test) or Outcome(test=test, failure=self._death(connection, frame))

    def _death(self, connection: Connection, frame: bytes) -> Failure:
        status = self._launcher.reap()
        loading = connection.is_loading
        if status == OVER_LIMIT:
            return Failure(kind="over_limit", loading=loading)
        killed = -status in KILLS and not frame  # if it sent rubbish, the kill was ours
        return Failure(kind="killed" if killed else "died", status=status, loading=loading)

    def _connect(self, job: Job) -> Connection:
        connection = self._connection
        if connection and connection.job and self._may_follow(connection.job, job):
            return connection
        suits = not job.tests.gpu and self._launcher.collected.issuperset(job.tests.files)
        if connection and not connection.job and suits and self._greet(connection, job.tests.files):
            return connection
        kills = exits = 0  # an exit can also come from outside, by the kill of a helper program
        while kills < MAX_KILLS and exits < ACCIDENTS["exit"]:
            connection = self._start(job.tests.files, job.tests.gpu)
            if self._greet(connection, job.tests.files):
                return connection
            was_killed = self._launcher.reap() < 0
            kills, exits = kills + was_killed, exits + (not was_killed)
        raise GraderFault(f"A worker could not be started. {self._launcher.last_words()}")

    def _may_follow(self, last: Job, job: Job) -> bool:
        """In the same worker."""
        if (last.program.sources, last.tests.files, last.tests.gpu) != (
            job.program.sources,
            job.tests.files,
            job.tests.gpu,
        ):
            return False
        if isinstance(last, EditsJob):  # its worker may no longer write files, for one
            return isinstance(job, EditsJob) and job.program == last.program
        if isinstance(job, ScoreJob):
            return self._trusting and bool(job.program.stand_ins)
        return self._trusting or last.program.stand_ins == job.program.stand_ins

    def _start(self, test_files: list[str], gpu: bool) -> Connection:
        self.dismiss()
        self._connection = Connection(self._launcher.start(test_files, gpu))
        return self._connection

    def _greet(self, connection: Connection, test_files: list[str]) -> bool:
        """Ask a new worker what tests it has. False if it does not answer."""
        connection.send(test_files)
        deadline = time.monotonic() + START_LIMIT
        if not (frame := connection.receive(lambda: time.monotonic() > deadline, self.cancelled)):
            return False
        connection.plan = plan = msgspec.msgpack.decode(frame, type=Plan)
        if plan.error or not plan.tasks:
            reason = plan.error or "it has no tests"
            raise GraderFault(f"{Path(test_files[-1]).name} cannot be run: {reason}")
        return True


def _decoded(frame: bytes | None, test: str) -> Outcome | None:
    with contextlib.suppress(ValueError, RecursionError):
        if (outcome := msgspec.msgpack.decode(frame or b"", type=Outcome)).test == test:
            return outcome
    return None
