"""The one long pytest session that a worker's tests come from."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

import pytest
import torch

from grader.worker import fixtures, reporting, simulated

UNUSED_PLUGINS = (
    "cacheprovider capture doctest faulthandler junitxml legacypath logging pastebin stepwise "
    "subtests threadexception unittest unraisableexception warnings"
)


class Collection:
    """Collects each test file when it is first asked for."""

    def __init__(self, gpu: bool, serve: Callable[["Collection"], object]) -> None:
        self.gpu, self._serve = gpu, serve
        self.items: dict[str, list[pytest.Item]] = {}
        self.errors: dict[str, str] = {}
        self._collecting = ""

    def pytest_collection(self, session: pytest.Session) -> bool:
        self._session = session
        return True

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.errors[self._collecting] = report.longreprtext[-600:]

    def pytest_runtestloop(self) -> bool:
        self._serve(self)
        return True

    def collect(self, test_file: str) -> list[pytest.Item]:
        if test_file not in self.items:
            self._collecting = test_file
            self.items[test_file] = items = list(self._session.perform_collect([test_file]))
            wants_device = any("device" in getattr(item, "fixturenames", ()) for item in items)
            if wants_device and not self.gpu:
                simulated.register()
            gc.freeze()  # or each forked child's collector would copy every page
        return self.items[test_file]


def run_session(root: str, gpu: bool, serve: Callable[[Collection], object]) -> None:
    """Never returns."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # so that it shows as a kill from outside
    torch.set_num_threads(1)
    if not gpu:
        # The first backward pass asks every driver for its devices. That is no test's time.
        torch.ones(1, requires_grad=True).sum().backward()
    repr(torch.ones(1))  # the first time imports a module, which would count as left behind
    options = ["-c", os.devnull, "--rootdir", root, "--confcutdir", root, "--noconftest"]
    options += ["--assert=plain", "--import-mode=importlib", "-qq"]
    options += [f"-pno:{plugin}" for plugin in UNUSED_PLUGINS.split()]
    sys.path[:0] = str(Path(root, "tests")), str(Path(root, "tests", "private"))
    pytest.main(options, plugins=[Collection(gpu, serve), fixtures, reporting])
    os._exit(0)  # there is nothing to save, and torch is slow to shut down
