"""Which worker gets a job: the last one, the same one tidied, or a new one."""

import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from grader.errors import GraderFault
from grader.processes.connection import Connection
from grader.processes.launcher import Launcher
from grader.protocol.frames import CLEAN
from grader.protocol.jobs import EditsJob, Greeting, Job, ScoreJob, Tidy
from grader.protocol.outcomes import Plan

START_LIMIT = 300.0  # seconds; importing torch from a cold disk can be very slow
TIDY_LIMIT = 3.0  # seconds; only code that acts as it is collected comes near it
UNWANTED_LIMIT = 0.5  # seconds for a test to end, when nobody waits for its outcome
MAX_KILLS = 10
MAX_EXITS = 2


class Supply:
    """Has one worker at a time. Nothing is started until it is needed.

    A job that counts towards a score gets a worker that has run nothing else. One that only helps
    to explain goes to the last job's worker if it has the same code, since that is much faster.
    So does one for an answer key, after another such.

    If the worker `stays`, as for a learner's own code, it also serves other code, for as long as
    it finds that the last code left nothing behind.
    """

    def __init__(self, launcher: Launcher, stays: bool, cancelled: Callable[[], bool]) -> None:
        self.launcher, self._stays, self._cancelled = launcher, stays, cancelled
        self._connection: Connection | None = None

    def connect(self, job: Job) -> Connection:
        connection, files = self._connection, job.tests.files
        if connection and connection.job and self._may_follow(connection.job, job):
            return connection
        self.release()
        if (connection := self._waiting(files)) and self._greet(connection, files):
            return connection
        kills = exits = 0  # an exit can also come from outside, by the kill of a helper program
        while kills < MAX_KILLS and exits < MAX_EXITS:
            if self._greet(connection := self._start(files), files):
                return connection
            was_killed = self.launcher.reap() < 0
            kills, exits = kills + was_killed, exits + (not was_killed)
        raise GraderFault(f"A worker could not be started. {self.launcher.last_words()}")

    def prepare(self, files: list[str]) -> None:
        """Have a worker get ready for these tests, without waiting for a new one."""
        self.release()
        self._ask(self._waiting(files) or self._start(files), files)
        if self._stays:
            self.launcher.keep_spare()

    def settle(self) -> None:
        self.release()
        if not self._waiting([]):
            self.discard()

    def release(self) -> None:
        """Be done with the code that the worker has run, and with whatever it left running."""
        if not (connection := self._connection) or not connection.job:
            return
        if self._stays:
            connection.job, connection.is_tidying = None, True
            connection.send(Tidy())
        else:
            self.discard()

    def discard(self) -> None:
        if self._connection:
            self._connection.hang_up()
        self._connection = None

    def close(self) -> None:
        self.discard()
        self.launcher.close()

    def _may_follow(self, last: Job, job: Job) -> bool:
        """In the same worker, with no tidying."""
        are_for_key = last.program.is_for_key and job.program.is_for_key
        if are_for_key and not (self._stays or isinstance(job, ScoreJob)):
            return last.tests.files == job.tests.files
        if (last.program.sources, last.tests.files) != (job.program.sources, job.tests.files):
            return False
        if isinstance(last, EditsJob):  # its worker may no longer write files, for one
            return isinstance(job, EditsJob) and job.program == last.program
        if isinstance(job, ScoreJob):
            return self._stays and bool(job.program.stand_ins)
        return self._stays or last.program.stand_ins == job.program.stand_ins

    def _waiting(self, files: list[str]) -> Connection | None:
        """The worker that is there already, if it is as good as a new one."""
        if not (connection := self._connection):
            return None
        deadline = time.monotonic() + (UNWANTED_LIMIT if connection.is_busy else TIDY_LIMIT)
        while connection.is_tidying:
            if not (frame := self._receive(connection, deadline)):
                return None
            connection.is_tidying = frame != msgspec.msgpack.encode(CLEAN)
        connection.is_busy = False
        # A confined worker could not read a test file that its fork server has not.
        return connection if self.launcher.can_collect(files) else None

    def _start(self, files: list[str]) -> Connection:
        self.discard()
        self._connection = Connection(self.launcher.start(files))
        return self._connection

    def _ask(self, connection: Connection, files: list[str]) -> None:
        connection.plans_owed += 1
        connection.send(Greeting(files, self._stays))

    def _greet(self, connection: Connection, files: list[str]) -> bool:
        """Learn what tests a worker has. False if it does not answer."""
        self._ask(connection, files)  # even if it was asked before, since it may have died
        while connection.plans_owed:
            if not (frame := self._receive(connection, time.monotonic() + START_LIMIT)):
                return False
            connection.plan = msgspec.msgpack.decode(frame, type=Plan)
            connection.plans_owed -= 1
        if reason := connection.plan.error or ("" if connection.plan.tasks else "it has no tests"):
            self.discard()
            raise GraderFault(f"{Path(files[-1]).name} cannot be run: {reason}")
        return True

    def _receive(self, connection: Connection, deadline: float) -> bytes | None:
        return connection.receive(lambda: time.monotonic() > deadline, self._cancelled)
