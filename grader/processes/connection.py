"""Talking to one worker."""

import contextlib
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable

from grader.errors import Cancelled
from grader.processes.launcher import Worker
from grader.protocol.frames import INTERRUPT, read_frame, write_frame
from grader.protocol.jobs import Job
from grader.protocol.outcomes import Plan


class Connection:
    """Talks to one worker on a thread, so that the judge never blocks on it."""

    def __init__(self, worker: Worker) -> None:
        self.plan = Plan({})  # as it said before it ran any code
        self.job: Job | None = None  # the last that it was given
        self.is_loading = False
        self.is_busy = False  # whether it still owes outcomes of that job
        self.is_tidying = False
        self.plans_owed = 0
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

    def interrupt(self) -> None:
        """Ask the worker to stop its test and say where it was."""
        with contextlib.suppress(OSError, ValueError):
            if sys.platform == "win32":
                write_frame(self._worker.requests, INTERRUPT)  # our thread is busy reading
            else:
                os.kill(self.plan.pid, signal.SIGALRM)

    def hang_up(self) -> None:
        self._worker.kill()
        self._errands.put(None)

    def _run_errands(self) -> None:
        with contextlib.suppress(OSError), self._worker.requests, self._worker.replies:
            while errand := self._errands.get():
                errand()
        self._frames.put(b"")
