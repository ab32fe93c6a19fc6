"""Starting workers: forked from the fork server, or as new programs where there is no fork."""

import contextlib
import functools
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
from grader.location import apart, python_command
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


def kill_with_children(process: "subprocess.Popen[bytes]") -> None:
    if process.returncode is not None:  # its number may be another's by now
        return
    if sys.platform == "win32":
        import psutil

        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
    else:
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


class Launcher:
    """Has one worker at a time: the next waits until the last is gone."""

    def __init__(self, root: Path, confinement: Confinement | None, gpu: bool = False) -> None:
        self._root, self._confinement, self._gpu = root, confinement, gpu
        self._fork_server: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._collected: set[str] = set()  # the test files that the fork server has been asked for
        self._worker: Worker | None = None
        self._spare: subprocess.Popen[bytes] | None = None
        self._has_spawned = False

    @functools.cached_property
    def _log(self) -> IO[bytes]:
        return tempfile.TemporaryFile()

    def start(self, test_files: list[str]) -> Worker:
        self.reap()
        self._worker = self._fork(test_files) if can_fork() else self._spawn()
        return self._worker

    def can_collect(self, test_files: list[str]) -> bool:
        return not self._confinement or self._collected.issuperset(test_files)

    def keep_spare(self) -> None:
        """Have the next worker start now, since without a fork that takes seconds."""
        if not (can_fork() or self._spare):
            self._spare = self._program()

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
        if spare := self._spare:
            with spare:
                kill_with_children(spare)
        self._spare = None
        self._log.close()
        del self._log

    def _python(self, module: str, *args: str, **options: Any) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            python_command(module, str(self._root), "gpu" * self._gpu, *args),
            cwd=self._root,
            env=worker_environment(self._gpu),
            stderr=self._log,
            **apart(),  # Ctrl-C is for the judge, which then stops the rest
            **options,
        )

    def _program(self) -> "subprocess.Popen[bytes]":
        return self._python("grader.worker.spawned", stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def _spawn(self) -> Worker:
        if self._confinement:
            raise GraderFault("Confined workers need fork.")
        process, self._spare = self._spare or self._program(), None
        if self._has_spawned:  # a command that needs a second worker may well need a third
            self.keep_spare()
        self._has_spawned = True
        kill = functools.partial(kill_with_children, process)
        return Worker(process.stdin, process.stdout, kill, process.wait)  # type: ignore[arg-type]

    def _fork(self, test_files: list[str]) -> Worker:
        if self._fork_server is None or self._fork_server[0].poll() is not None:
            self._stop_fork_server()
            control, theirs = socket.socketpair()
            with theirs:
                quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
                arguments = msgspec.json.encode(self._confinement).decode(), str(theirs.fileno())
                process = self._python(
                    "grader.worker.fork_server", *arguments, pass_fds=[theirs.fileno()], **quiet
                )
            self._fork_server = process, control
        control = self._fork_server[1]
        self._collected.update(test_files)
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
        self._collected.clear()
        control.close()
        process.kill()
        return process.wait()
