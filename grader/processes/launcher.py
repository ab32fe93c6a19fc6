"""Starting workers: forked from the fork server, or cold where there is no fork."""

import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, BinaryIO

import msgspec

from grader.errors import GraderFault
from grader.location import python_command
from grader.processes.clock import PATIENCE
from grader.protocol.frames import REQUEST_BYTES
from grader.sandbox.rules import Confinement
from grader.settings import can_fork, worker_environment


@dataclass
class Worker:
    requests: BinaryIO
    replies: BinaryIO
    kill: Callable[[], object]
    wait: Callable[[], int]  # for its exit status


class Launcher:
    """Has one worker at a time: the next waits until the last is gone."""

    def __init__(self, root: Path, confinement: Confinement | None) -> None:
        self._root, self._confinement = root, confinement
        self._fork_server: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self.collected: set[str] = set()  # the test files that the fork server has been asked for
        self._worker: Worker | None = None
        self._log: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115

    def start(self, test_files: list[str], gpu: bool) -> Worker:
        self.reap()
        # Apple's GPU framework cannot be used after a fork.
        forks = can_fork() and not (sys.platform == "darwin" and gpu)
        self._worker = self._fork(test_files) if forks else self._spawn()
        return self._worker

    def reap(self) -> int:
        """Kill the last worker if it still lives, and return its exit status."""
        worker, self._worker = self._worker, None
        if worker is None:
            return 0
        worker.kill()
        return worker.wait()

    def last_words(self) -> str:
        """Why a worker could not start."""
        self._log.seek(0)
        return self._log.read().decode(errors="replace").strip().rpartition("\n")[2]

    def close(self) -> None:
        self.reap()
        self._stop_fork_server()
        self._log.close()

    def _python(self, *args: str, **options: Any) -> "subprocess.Popen[bytes]":
        confinement = msgspec.json.encode(self._confinement).decode()
        return subprocess.Popen(
            python_command("grader.worker.fork_server", str(self._root), confinement, *args),
            cwd=self._root,
            env=worker_environment(),
            stderr=self._log,
            start_new_session=True,  # Ctrl-C is for the judge, which then stops the rest
            **options,
        )

    def _spawn(self) -> Worker:
        if self._confinement:
            raise GraderFault("Confined workers need fork.")
        process = self._python(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return Worker(process.stdin, process.stdout, process.kill, process.wait)  # type: ignore[arg-type]

    def _fork(self, test_files: list[str]) -> Worker:
        if self._fork_server is None or self._fork_server[0].poll() is not None:
            self._stop_fork_server()
            control, theirs = socket.socketpair()
            with theirs:
                quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
                process = self._python(str(theirs.fileno()), pass_fds=[theirs.fileno()], **quiet)
            self._fork_server = process, control
        control = self._fork_server[1]
        self.collected.update(test_files)
        request = os.fsencode("\0".join(test_files)).ljust(REQUEST_BYTES, b"\0")
        channel, theirs = socket.socketpair()
        with theirs, contextlib.suppress(OSError):  # a dead fork server shows as a silent worker
            socket.send_fds(control, [request], [theirs.fileno()])
        killed = False

        def kill() -> None:
            nonlocal killed
            if not killed:  # the fork server would take a second byte for a request
                killed = True
                with channel, contextlib.suppress(OSError):
                    channel.shutdown(socket.SHUT_RDWR)
                with contextlib.suppress(OSError):
                    control.sendall(b".")

        def wait() -> int:
            with contextlib.suppress(OSError):
                is_answering = select.select([control], [], [], PATIENCE)[0]
                if is_answering and (status := control.recv(4)):
                    return int.from_bytes(status, signed=True)
            return self._stop_fork_server()

        return Worker(channel.makefile("wb"), channel.makefile("rb"), kill, wait)

    def _stop_fork_server(self) -> int:
        """Returns its exit status, which is also that of a worker that went with it."""
        if not self._fork_server:
            return -signal.SIGTERM
        (process, control), self._fork_server = self._fork_server, None
        self.collected.clear()
        control.close()
        process.kill()
        return process.wait()
