"""The judge's side of a run: start a worker, hand it a job, and hold it to its time."""

import contextlib
import os
import queue
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, BinaryIO

import msgspec
from msgspec.structs import replace

from grader.errors import GraderFault
from grader.location import python_command
from grader.run.confine import OVER_LIMIT, Confinement
from grader.run.records import (
    REQUEST_BYTES,
    Failure,
    Job,
    Outcome,
    Plan,
    Run,
    read_frame,
    write_frame,
)
from grader.settings import can_fork, worker_environment

START_LIMIT = 300.0  # seconds; importing torch from a cold disk can be very slow
GRACE = 2.0  # seconds that pytest-timeout gets to stop a test before the worker is killed
# After one of these the worker is not to be trusted, and the task's other tests would repeat it.
FATAL = ("timeout", "died", "exit")


class Cancelled(Exception):
    """Whoever asked for the run has gone."""


@dataclass
class Worker:
    jobs: BinaryIO
    results: BinaryIO
    kill: Callable[[], object]
    wait: Callable[[], int]  # for its exit status


class Runner:
    """Runs one job at a time. Nothing is started until the first."""

    def __init__(self, root: Path, confinement: Confinement | None = None) -> None:
        self.root, self._confinement = root, confinement
        self.cancelled: Callable[[], bool] = lambda: False
        self._nursery: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._last: Worker | None = None
        self._log: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *details: object) -> None:
        self._reap()
        self._stop_nursery()
        self._log.close()

    def warm_up(self, test_files: list[str]) -> None:
        """Have the nursery start and collect these tests, without waiting for it."""
        if not can_fork():
            return
        self._reap()
        self._last = self._fork(test_files)
        self._last.kill()
        self._last.jobs.close()
        self._last.results.close()

    def run(self, job: Job) -> Run:
        """Every test's outcome. An accident ends its task; the next task gets a new worker."""
        run: Run = {}
        while True:
            tasks, accident = self._run_in_one_worker(job, run)
            left = [test for test in tasks if test not in run]
            if accident and accident.failure:
                for test in left:
                    same_source = not job.variants or _variant(test) == _variant(accident.test)
                    if (accident.failure.loading and same_source) or tasks[test] == accident.task:
                        run[test] = replace(accident, test=test, task=tasks[test], observations=[])
            if not (left := [test for test in left if test not in run]):
                return run
            job = replace(job, only=left)

    def run_variants(self, job: Job, sources: list[str]) -> list[Run]:
        """A run for each source. They share a worker, for speed, so they must be trusted."""
        runs: list[Run] = [{} for _ in sources]
        for name, outcome in self.run(replace(job, variants=sources)).items() if sources else ():
            number, _, test = name.partition("/")
            runs[int(number)][test] = replace(
                outcome, test=test, task=outcome.task.partition("/")[2]
            )
        return runs

    def _run_in_one_worker(self, job: Job, run: Run) -> tuple[dict[str, str], Outcome | None]:
        self._reap()
        # Apple's GPU framework cannot be used after a fork.
        forks = can_fork() and not (sys.platform == "darwin" and job.gpu)
        worker = self._fork(job.test_files) if forks else self._spawn()
        frames: queue.Queue[bytes] = queue.Queue()
        wanted = threading.Semaphore(1)  # one frame at a time, so a flood cannot fill memory
        threading.Thread(target=_pump, args=(job, worker, frames, wanted), daemon=True).start()
        self._last = worker
        try:
            tasks = self._plan(job, self._next(frames, START_LIMIT))
            for test, task in tasks.items():
                wanted.release()
                started = time.monotonic()
                outcome = _decode(self._next(frames, job.time_limit + GRACE), test)
                if outcome is None:
                    late = time.monotonic() - started >= job.time_limit
                    worker.kill()
                    status = self._reap()
                    failure = Failure(kind="timeout" if late else "died", text=_ending(status))
                    outcome = Outcome(test=test, failure=failure)
                outcome.task, run[test] = task, outcome
                if outcome.failure and (outcome.failure.kind in FATAL or outcome.failure.loading):
                    return tasks, outcome
            return tasks, None
        finally:
            if self._last:
                worker.kill()  # but the verdict need not wait for it to die
            wanted.release(2)

    def _reap(self) -> int:
        worker, self._last = self._last, None
        return worker.wait() if worker else 0

    def _next(self, frames: "queue.Queue[bytes]", limit: float) -> bytes:
        deadline = time.monotonic() + limit
        while time.monotonic() < deadline:
            if self.cancelled():
                raise Cancelled
            with contextlib.suppress(queue.Empty):
                return frames.get(timeout=0.02)
        return b""

    def _plan(self, job: Job, frame: bytes) -> dict[str, str]:
        if not frame:
            self._log.seek(0)
            reason = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise GraderFault(f"A worker could not be started. {reason}")
        plan = msgspec.msgpack.decode(frame, type=Plan)
        if plan.error or not plan.tasks:
            reason = plan.error or "it has no tests"
            raise GraderFault(f"{Path(job.test_files[-1]).name} cannot be run: {reason}")
        return plan.tasks

    def _start(self, *args: str, **options: Any) -> "subprocess.Popen[bytes]":
        confinement = msgspec.json.encode(self._confinement).decode()
        return subprocess.Popen(
            python_command("grader.run.nursery", str(self.root), confinement, *args),
            cwd=self.root,
            env=worker_environment(),
            stderr=self._log,
            start_new_session=True,  # Ctrl-C is for the judge, which then stops the rest
            **options,
        )

    def _spawn(self) -> Worker:
        if self._confinement:
            raise GraderFault("Confined workers need fork.")
        process = self._start(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return Worker(process.stdin, process.stdout, process.kill, process.wait)  # type: ignore[arg-type]

    def _fork(self, test_files: list[str]) -> Worker:
        if self._nursery is None or self._nursery[0].poll() is not None:
            self._stop_nursery()
            control, theirs = socket.socketpair()
            with theirs:
                quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
                process = self._start(str(theirs.fileno()), pass_fds=[theirs.fileno()], **quiet)
            self._nursery = process, control
        control = self._nursery[1]
        request = os.fsencode("\0".join(test_files)).ljust(REQUEST_BYTES, b"\0")
        channel, theirs = socket.socketpair()
        with theirs, contextlib.suppress(OSError):  # a dead nursery shows as a silent worker
            socket.send_fds(control, [request], [theirs.fileno()])

        def kill() -> None:
            with channel, contextlib.suppress(OSError):
                control.sendall(b".")
                channel.shutdown(socket.SHUT_RDWR)

        def wait() -> int:
            with contextlib.suppress(OSError):
                if status := control.recv(4):
                    return int.from_bytes(status, signed=True)
            self._stop_nursery()
            return -signal.SIGKILL

        return Worker(channel.makefile("wb"), channel.makefile("rb"), kill, wait)

    def _stop_nursery(self) -> None:
        if self._nursery:
            (process, control), self._nursery = self._nursery, None
            control.close()
            process.kill()
            process.wait()


def _pump(job: Job, worker: Worker, out: "queue.Queue[bytes]", wanted: threading.Semaphore) -> None:
    """Talk to the worker on a thread, so that the judge never blocks on it."""
    with contextlib.suppress(OSError), worker.jobs, worker.results:
        write_frame(worker.jobs, job)
        while wanted.acquire() and (frame := read_frame(worker.results)):
            out.put(frame)
    out.put(b"")


def _variant(test: str) -> str:
    return test.partition("/")[0]


def _decode(frame: bytes, test: str) -> Outcome | None:
    try:
        outcome = msgspec.msgpack.decode(frame, type=Outcome)
    except (ValueError, RecursionError):
        return None
    return outcome if outcome.test == test else None


def _ending(status: int) -> str:
    if status == OVER_LIMIT:
        return "over its limits"
    with contextlib.suppress(ValueError):
        return f"signal {signal.Signals(-status).name}"
    return f"exit status {status}"
