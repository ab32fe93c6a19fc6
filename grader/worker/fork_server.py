"""The process that workers come from on Linux: torch loaded and tests collected, but no answer.

For each request it forks, and the job then goes straight to the child, so this process never holds
a solution, an expected value or anyone's submission. It stays single-threaded and opens no GPU, or
forking would not be safe.
"""

import contextlib
import ctypes
import os
import select
import signal
import socket
import traceback
from typing import TYPE_CHECKING

import msgspec

from grader.protocol.frames import REQUEST_BYTES, read_frame
from grader.sandbox.rules import OVER_LIMIT, Confinement
from grader.worker.collection import Collection, run_session
from grader.worker.huge_pages import use_huge_pages
from grader.worker.serving import serve

if TYPE_CHECKING:
    from grader.sandbox.linux import Sandbox

PR_SET_PDEATHSIG = 1
PRCTL = ctypes.CDLL(None).prctl


class SocketRequests:
    def __init__(self, channel: socket.socket) -> None:
        self._stream = channel.makefile("rb")

    def next_frame(self) -> bytes:
        return read_frame(self._stream)

    def has_more(self) -> bool:
        return bool(select.select([self._stream], [], [], 0)[0])


class ForkServer:
    def __init__(self, control: socket.socket, sandbox: "Sandbox | None") -> None:
        self._control, self._sandbox = control, sandbox
        self._nowhere = os.open(os.devnull, os.O_RDWR)

    def serve(self, collection: Collection) -> None:
        """Fork a worker for each request. The next byte, or the judge's death, ends it."""
        control = self._control
        while True:
            request, channels, _, _ = socket.recv_fds(control, REQUEST_BYTES, 1)
            if not request:
                return
            known = len(collection.items)
            for test_file in os.fsdecode(request.rstrip(b"\0")).split("\0"):
                collection.collect(test_file)
            if self._sandbox:
                if len(collection.items) > known:  # a grade takes many forks
                    use_huge_pages()
                self._sandbox.open()
            if not (pid := os.fork()):
                control.close()
                self._become_worker(collection, socket.socket(fileno=channels[0]))
            os.close(channels[0])
            status = self._supervise(pid, control)
            with contextlib.suppress(OSError):
                control.sendall(status.to_bytes(4, signed=True))

    def _supervise(self, pid: int, control: socket.socket) -> int:
        over_limit = False
        while self._sandbox and not over_limit and not select.select([control], [], [], 0.05)[0]:
            if over_limit := self._sandbox.is_over_limit(pid):
                os.kill(pid, signal.SIGKILL)
        with contextlib.suppress(OSError):
            control.recv(1)
        for kill in os.killpg, os.kill:
            with contextlib.suppress(OSError):
                kill(pid, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if self._sandbox:
            self._sandbox.close()
        return OVER_LIMIT if over_limit else status

    def _become_worker(self, collection: Collection, channel: socket.socket) -> None:
        try:
            os.setpgid(0, 0)
            PRCTL(PR_SET_PDEATHSIG, signal.SIGKILL)
            if self._sandbox:
                self._sandbox.enter(keep=[channel.fileno(), self._nowhere])
            serve(collection, SocketRequests(channel), channel.makefile("wb"), self._nowhere)
        except Exception:
            traceback.print_exc()  # to the runner's log, if the worker never got started
        finally:
            os._exit(0)


def main(root: str, gpu: str, confinement: str, control: str) -> None:
    sandbox = None
    if rules := msgspec.json.decode(confinement, type=Confinement | None):
        from grader.sandbox.linux import Sandbox

        sandbox = Sandbox(rules)
    run_session(root, bool(gpu), ForkServer(socket.socket(fileno=int(control)), sandbox).serve)
