"""Answering the judge, for as long as this worker lives."""

import gc
import os
import signal
import sys
import warnings
from typing import BinaryIO, NoReturn, Protocol

import msgspec
import pytest

from grader.protocol.frames import CLEAN, write_frame
from grader.protocol.jobs import Greeting, Request, Tidy
from grader.protocol.outcomes import Plan
from grader.worker import devices, guard, jobs, loader
from grader.worker.collection import Collection
from grader.worker.fixtures import task_of
from grader.worker.leftovers import Baseline
from grader.worker.signals import TimeIsUp

OUT_OF_TIME = getattr(signal, "SIGALRM", signal.SIGINT)  # Windows has only the second
REQUESTS = msgspec.msgpack.Decoder(Request)  # made before any fork, since it is slow to make


class Requests(Protocol):
    def next_frame(self) -> bytes: ...

    def has_more(self) -> bool: ...


def serve(collection: Collection, requests: Requests, replies: BinaryIO, nowhere: int) -> None:
    """Returns when the judge hangs up, or when code has left this process unlike a fresh one."""
    signal.signal(OUT_OF_TIME, _out_of_time)
    tests: dict[str, pytest.Item] = {}
    baseline, session = None, None
    while frame := requests.next_frame():
        match request := REQUESTS.decode(frame):
            case Greeting(files=files):
                is_new = not collection.items.keys() >= {*files}
                tests = _tests_in(collection, files)
                write_frame(replies, _plan(collection, files, tests))
                for descriptor in 0, 1, 2:
                    os.dup2(nowhere, descriptor)
                jobs.hide_terminal()
                if request.stays and (is_new or not baseline):
                    baseline = Baseline()
            case Tidy():
                session = None
                if not (baseline and _tidy(baseline)):
                    return
                write_frame(replies, CLEAN)
            case job:
                warnings.simplefilter("ignore")
                # The judge speaks during a job only to say that it no longer wants it.
                is_unwanted = requests.has_more if baseline else bool
                session = jobs.run(job, session, tests, replies, is_unwanted)


def _tests_in(collection: Collection, files: list[str]) -> dict[str, pytest.Item]:
    return {
        prefix + item.name: item
        for test_file, prefix in zip(files, ["", "private "], strict=False)
        for item in collection.collect(test_file)
    }


def _plan(collection: Collection, files: list[str], tests: dict[str, pytest.Item]) -> Plan:
    tasks = {name: task_of(item) for name, item in tests.items()}
    error = next(filter(None, map(collection.errors.get, files)), "")
    return Plan(tasks, error, os.getpid(), devices.obstacle() if collection.gpu else "")


def _tidy(baseline: Baseline) -> bool:
    """Forget the code that has run. Returns whether that was all that it takes."""
    guard.lift()
    names = loader.unload()
    jobs.hide_terminal()
    for name in "last_exc", "last_type", "last_value", "last_traceback":  # kept by pytest
        vars(sys).pop(name, None)
    gc.collect()  # now, since the code's objects may act as they go
    warnings.resetwarnings()
    devices.tidy()
    return baseline.is_kept(names)


def _out_of_time(*args: object) -> NoReturn:
    raise TimeIsUp
