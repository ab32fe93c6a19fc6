"""The process that workers come from: torch loaded and tests collected, but no answer in it.

It is one long pytest session. For each request it forks, and the job then goes straight to the
child, so this process never holds a solution, an expected value or anyone's submission. It stays
single-threaded and touches no GPU, or forking would not be safe.

Where there is no fork, the same session is the worker, on standard input and output.
"""

import contextlib
import ctypes
import gc
import os
import select
import signal
import socket
import sys
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import msgspec
import pytest
import torch

from grader.protocol.frames import REQUEST_BYTES, read_frame, write_frame
from grader.protocol.outcomes import Plan
from grader.sandbox.rules import OVER_LIMIT, Confinement
from grader.settings import may_use_gpu
from grader.worker import fixtures, jobs, simulated

if TYPE_CHECKING:
    from grader.sandbox.linux import Sandbox

UNUSED_PLUGINS = (
    "cacheprovider capture doctest faulthandler junitxml legacypath logging pastebin stepwise "
    "subtests threadexception unittest unraisableexception warnings"
)
PR_SET_PDEATHSIG = 1
PRCTL = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


class ForkServer:
    def __init__(self, control: socket.socket | None, sandbox: "Sandbox | None") -> None:
        self._control, self._sandbox = control, sandbox
        self._items: dict[str, list[pytest.Item]] = {}
        self._errors: dict[str, str] = {}
        self._collecting = ""
        self._nowhere = os.open(os.devnull, os.O_RDWR)
        self._standard_output = os.dup(1)
        os.dup2(self._nowhere, 1)

    def pytest_collection(self, session: pytest.Session) -> bool:
        self._session = session
        return True  # files are collected as they are asked for

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._errors[self._collecting] = report.longreprtext[-600:]

    def pytest_runtestloop(self) -> bool:
        if self._control:
            self._serve(self._control)
        else:
            self._work(os.fdopen(os.dup(0), "rb"), os.fdopen(self._standard_output, "wb"))
        return True

    def _collect(self, test_file: str) -> list[pytest.Item]:
        if test_file not in self._items:
            self._collecting = test_file
            self._items[test_file] = items = list(self._session.perform_collect([test_file]))
            wants_device = any("device" in getattr(item, "fixturenames", ()) for item in items)
            if wants_device and not may_use_gpu():
                simulated.register()
            gc.freeze()  # or each child's collector would copy every page
        return self._items[test_file]

    def _serve(self, control: socket.socket) -> None:
        """Fork a worker for each request. The next byte, or the judge's death, ends it."""
        while True:
            request, channels, _, _ = socket.recv_fds(control, REQUEST_BYTES, 1)
            if not request:
                return
            for test_file in os.fsdecode(request.rstrip(b"\0")).split("\0"):
                self._collect(test_file)
            if self._sandbox:
                self._sandbox.open()
            if not (pid := os.fork()):
                control.close()
                self._become_worker(socket.socket(fileno=channels[0]))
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

    def _become_worker(self, channel: socket.socket) -> None:
        try:
            os.setpgid(0, 0)
            if PRCTL:
                PRCTL(PR_SET_PDEATHSIG, signal.SIGKILL)
            if self._sandbox:
                self._sandbox.enter(keep=[channel.fileno(), self._nowhere])
            self._work(channel.makefile("rb"), channel.makefile("wb"))
        except Exception:
            traceback.print_exc()  # to the runner's log, if the worker never got started
        finally:
            os._exit(0)

    def _work(self, requests: BinaryIO, replies: BinaryIO) -> None:
        if not (frame := read_frame(requests)):
            return
        test_files = msgspec.msgpack.decode(frame, type=list[str])
        tests: dict[str, pytest.Item] = {}
        for test_file, prefix in zip(test_files, ["", "private "], strict=False):
            tests |= {prefix + item.name: item for item in self._collect(test_file)}
            if error := self._errors.get(test_file):
                write_frame(replies, Plan({}, error))
                return
        for descriptor in 0, 1, 2:
            os.dup2(self._nowhere, descriptor)
        jobs.work(tests, requests, replies)


def main(root: str, confinement: str, control: str | None = None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # so that it shows as a kill from outside
    torch.set_num_threads(1)
    options = ["-c", os.devnull, "--rootdir", root, "--confcutdir", root, "--noconftest"]
    options += ["--assert=plain", "--import-mode=importlib", "-qq"]
    options += [f"-pno:{plugin}" for plugin in UNUSED_PLUGINS.split()]
    sys.path[:0] = str(Path(root, "tests")), str(Path(root, "tests", "private"))
    sandbox = None
    if rules := msgspec.json.decode(confinement, type=Confinement | None):
        from grader.sandbox.linux import Sandbox  # Linux only

        sandbox = Sandbox(rules)
    server = ForkServer(socket.socket(fileno=int(control)) if control else None, sandbox)
    pytest.main(options, plugins=[server, fixtures, jobs])
    os._exit(0)  # there is nothing to save, and torch is slow to shut down
