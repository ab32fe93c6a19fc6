"""The process that workers come from: torch loaded and tests collected, but no answer in it.

It is one long pytest session. For each request it forks, and the job then goes straight to the
child, so this process never holds a solution, an expected value or anyone's submission. It stays
single-threaded and touches no GPU, or forking would not be safe.

Where there is no fork, the same session runs one job from standard input and ends.
"""

import contextlib
import ctypes
import gc
import os
import signal
import socket
import sys
from pathlib import Path
from typing import BinaryIO

import msgspec
import pytest
import torch

from grader.run import fixtures, simulated, worker
from grader.run.records import REQUEST_BYTES, Job, Plan, read_frame, write_frame
from grader.settings import may_use_gpu

UNUSED_PLUGINS = (
    "cacheprovider capture doctest faulthandler junitxml legacypath logging pastebin stepwise "
    "subtests threadexception unittest unraisableexception warnings"
)
PR_SET_PDEATHSIG = 1
PRCTL = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


class Nursery:
    def __init__(self, control: socket.socket | None) -> None:
        self._control = control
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
            if any("device" in getattr(item, "fixturenames", ()) for item in items):
                # Torch imports this, slowly, the first time that it meets a tensor subclass.
                with contextlib.suppress(ImportError):
                    __import__("torch.distributed.tensor")
                if not may_use_gpu():
                    simulated.register()
            gc.freeze()  # or each child's collector would copy every page
        return self._items[test_file]

    def _serve(self, control: socket.socket) -> None:
        """Fork a worker for each request. The next byte, or the judge's death, ends it."""
        while True:
            request, channels, _, _ = socket.recv_fds(control, REQUEST_BYTES, 1)
            if not request:
                return
            self._collect(os.fsdecode(request.rstrip(b"\0")))
            if not (pid := os.fork()):
                control.close()
                self._become_worker(socket.socket(fileno=channels[0]))
            os.close(channels[0])
            with contextlib.suppress(OSError):
                os.setpgid(pid, pid)
                control.recv(1)
            for kill in os.killpg, os.kill:
                with contextlib.suppress(OSError):
                    kill(pid, signal.SIGKILL)
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            with contextlib.suppress(OSError):
                control.sendall(status.to_bytes(4, signed=True))

    def _become_worker(self, channel: socket.socket) -> None:
        try:
            os.setpgid(0, 0)
            if PRCTL:
                PRCTL(PR_SET_PDEATHSIG, signal.SIGKILL)
            self._work(channel.makefile("rb"), channel.makefile("wb"))
        finally:
            os._exit(0)

    def _work(self, jobs: BinaryIO, results: BinaryIO) -> None:
        job = msgspec.msgpack.decode(read_frame(jobs), type=Job)
        items = self._collect(job.test_file)
        if error := self._errors.get(job.test_file):
            write_frame(results, Plan({}, error))
            return
        for descriptor in 0, 1, 2:
            os.dup2(self._nowhere, descriptor)
        worker.work(job, items, results)


def main(root: str, control: str | None = None) -> None:
    torch.set_num_threads(1)
    options = ["-c", os.devnull, "--rootdir", root, "--confcutdir", root, "--noconftest"]
    options += ["--assert=plain", "-qq", "-p", "pytest_timeout"]
    options += [f"-pno:{plugin}" for plugin in UNUSED_PLUGINS.split()]
    sys.path.insert(0, str(Path(root, "tests")))
    nursery = Nursery(socket.socket(fileno=int(control)) if control else None)
    pytest.main(options, plugins=[nursery, fixtures, worker])
    os._exit(0)  # there is nothing to save, and torch is slow to shut down
