"""The pytest plugin that every kata's tests use, in a worker and under plain pytest alike.

PYTEST_DONT_REWRITE
"""

import contextlib
import random
from collections.abc import Callable, Generator
from dataclasses import dataclass, field

import numpy as np
import pytest
import torch

from grader.protocol.jobs import BaseJob
from grader.worker import loader
from grader.worker.built_ins import refusing
from grader.worker.devices import second_device
from grader.worker.draw import Draw
from grader.worker.libraries import watching
from grader.worker.observe import Observer


@dataclass
class Session:
    """What the tests of one job share."""

    job: BaseJob
    folder: str = loader.PACKAGE
    on_load: Callable[[], object] = lambda: None
    exercise: loader.Exercise | None = None


@dataclass
class RunningTest:
    """What one test works with. Whoever runs the test puts this in its stash."""

    session: Session
    observer: Observer
    device: str = ""
    watcher: contextlib.AbstractContextManager[object] = field(
        default_factory=contextlib.nullcontext
    )


RUNNING = pytest.StashKey[RunningTest]()
# Observed numbers never depend on these, but a test's own facts and asserts may.
COMPARISONS = {
    place: getattr(*place)
    for place in [(torch, "allclose"), (torch, "equal"), (torch.testing, "assert_close")]
}


def task_of(item: pytest.Item) -> str:
    marker = item.get_closest_marker("task")
    return marker.args[0] if marker else ""


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "task(name): the function or class that a test scores")
    config.addinivalue_line("markers", "refuse(*built_ins): what the code may not call")


def _seed() -> None:
    """So that even dropout repeats in a regrade, and in a worker that has run other code."""
    torch.default_generator.manual_seed(0)
    np.random.seed(0)
    random.seed(0)


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, object, object]:
    if RUNNING not in pyfuncitem.stash:
        return (yield)
    _seed()
    families = {name for marker in pyfuncitem.iter_markers("refuse") for name in marker.args}
    for (owner, name), function in COMPARISONS.items():
        setattr(owner, name, function)
    running = pyfuncitem.stash[RUNNING]
    is_whole = running.session.job.until is None  # any other run decides nothing, and bans are slow
    bans = refusing(families) if is_whole else contextlib.nullcontext()
    libraries = (
        watching(families, running.session.job.program.tests_libraries)
        if running.session.job.program.may_use_libraries
        else contextlib.nullcontext()
    )
    with bans, running.watcher, libraries:
        result = yield
    if any(getattr(*place) is not function for place, function in COMPARISONS.items()):
        pytest.fail("The code replaces one of torch's comparisons.")
    return result


@pytest.fixture
def ex(request: pytest.FixtureRequest) -> loader.Exercise:
    """The module under test."""
    session = request.node.stash[RUNNING].session
    if session.exercise is None:
        _seed()
        session.exercise = loader.load(session.job.program, session.folder)
        # What it set for its own experiments must not change the tests' inputs.
        torch.set_default_dtype(torch.float32)
        torch.set_default_device(None)
        torch.set_grad_enabled(True)
        session.on_load()
    return session.exercise


@pytest.fixture
def observe(request: pytest.FixtureRequest) -> Observer:
    """Records values, to be compared with the reference's."""
    return request.node.stash[RUNNING].observer


@pytest.fixture
def draw(request: pytest.FixtureRequest) -> Draw:
    """Seeded sizes, inputs and weights."""
    return request.node.stash[RUNNING].observer.draw


@pytest.fixture
def device(request: pytest.FixtureRequest) -> torch.device:
    """A GPU where there is one, and otherwise a simulated second device."""
    running = request.node.stash[RUNNING]
    chosen, running.device = second_device(running.session.job.tests.gpu)
    return chosen
