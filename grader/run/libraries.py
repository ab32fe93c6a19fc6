"""Refusing answers that are fetched from a library, or from torch's own Python versions of them."""

import contextlib
import functools
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

import numpy as np
from torch import Tensor

from grader.run.loader import kata_of
from grader.run.signals import UsedLibrary

# These hold no answers: they rearrange or contract tensors, or show them.
TOOLS = ("torch", "numpy", "einops", "opt_einsum", "matplotlib", "seaborn", "pandas", "PIL", "tqdm")
OURS = "grader", "pytest", "_pytest", "pluggy"
# These spell built-ins out in Python, and so never reach the operators that are refused.
REBUILT = (
    *("torch._refs", "torch._decomp", "torch._inductor", "torch._higher_order_ops", "torch.onnx"),
    *("torch.ao", "torch.testing._internal", "torch.nn.attention", "torch.masked"),
)


class Watcher:
    """A profile hook. It objects to a tensor or array that a library made and gave back."""

    def __init__(self, families: set[str]) -> None:
        self._rebuilt = REBUILT * bool(families) + ("torch.distributions",) * (
            "softmax" in families
        )
        self._passing: dict[int, object] = {}  # what a decorator or a logger may hand on
        self.used = ""

    def __call__(self, frame: FrameType, event: str, result: Any) -> None:
        if event not in ("call", "return"):
            return
        module = str(frame.f_globals.get("__name__"))
        if not (library := _library(module, frame.f_code.co_filename, self._rebuilt)):
            if event == "return" and kata_of(frame):
                self._passing |= {id(value): value for value in _arrays(result)}
        elif event == "call":
            self._passing |= {id(value): value for value in _arrays([*frame.f_locals.values()])}
        else:
            if frame.f_code.co_name == "__init__":
                result = getattr(frame.f_locals.get("self"), "__dict__", None)
            made = any(id(value) not in self._passing for value in _arrays(result))
            if made and _is_asked_for(frame):
                self.used = library
                raise UsedLibrary(library)


@contextlib.contextmanager
def watching(families: set[str]) -> Iterator[None]:
    watcher, before = Watcher(families), sys.getprofile()
    threading.setprofile(watcher)
    sys.setprofile(watcher)
    try:
        yield
    finally:
        sys.setprofile(before)
        threading.setprofile(None)
    if watcher.used:  # the code caught the refusal, which also ended the watch
        raise UsedLibrary(watcher.used)


@functools.cache
def _library(module: str, file: str, rebuilt: tuple[str, ...]) -> str:
    package = module.partition(".")[0]
    installed = "-packages" in file and package not in (*TOOLS, *OURS, "exercises")
    return package if installed else next((p for p in rebuilt if module.startswith(p)), "")


def _is_asked_for(frame: FrameType | None) -> bool:
    """Not if it is the work of an import, or of a tool such as torch's printing or tracing."""
    while frame and not kata_of(frame):
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(("importlib", "torch._meta", "torch._subclasses", *TOOLS[2:])):
            return False
        frame = frame.f_back
    return True


def _arrays(value: object, depth: int = 2) -> Iterator[object]:
    if isinstance(value, Tensor | np.ndarray):
        yield value
    elif isinstance(value, tuple | list | dict) and depth:
        for item in value.values() if isinstance(value, dict) else value[:100]:
            yield from _arrays(item, depth - 1)
