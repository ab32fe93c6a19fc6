"""Refusing answers that are fetched from a library, or from torch's own Python versions of them."""

import contextlib
import sys
import threading
import weakref
from collections.abc import Iterator
from types import FrameType
from typing import Any

import numpy as np
from torch import Tensor

from grader.worker.loader import kata_of
from grader.worker.signals import UsedLibrary

# These hold no answers: they rearrange or contract tensors, or show them.
TOOLS = ("torch", "numpy", "einops", "opt_einsum", "matplotlib", "seaborn", "pandas", "PIL", "tqdm")
OURS = "grader", "pytest", "_pytest", "pluggy", "exercises"
# These spell built-ins out in Python, and so never reach the operators that are refused.
REBUILT = (
    *("torch._refs", "torch._decomp", "torch._inductor", "torch._higher_order_ops", "torch.onnx"),
    *("torch.ao", "torch.testing._internal", "torch.nn.attention", "torch.masked"),
)


class Watcher:
    """A trace hook. It objects to a tensor or array that a library made and gave back."""

    def __init__(self, families: set[str], allowed: list[str]) -> None:
        self._allowed, self._rebuilt = {*TOOLS, *OURS, *allowed}, [*REBUILT] if families else []
        if "softmax" in families:
            self._rebuilt.append("torch.distributions")
        # What a decorator or a logger may hand on. Held weakly, since some tests count memory.
        self._passing = weakref.WeakValueDictionary[int, Any]()
        self._hooks: dict[str, Any] = {}  # by file
        self.used = ""

    def on_call(self, frame: FrameType, event: str, _: object) -> Any:
        if (file := frame.f_code.co_filename) not in self._hooks:
            hook = self._on_own_return if kata_of(frame) else None
            self._hooks[file] = self._on_library_return if self._library(frame) else hook
        hook, caller = self._hooks[file], frame.f_back and frame.f_back.f_code.co_filename
        if hook == self._on_library_return == self._hooks.get(caller or ""):
            return None  # only what leaves the library matters, and looking is slow
        if hook:
            frame.f_trace_lines = False
            if not kata_of(frame):
                self._let_pass([*frame.f_locals.values()])
        return hook

    def _on_own_return(self, frame: FrameType, event: str, result: object) -> None:
        self._let_pass(result)

    def _on_library_return(self, frame: FrameType, event: str, result: object) -> None:
        if frame.f_code.co_name == "__init__":
            result = frame.f_locals.get("self")
        if not isinstance(result, Tensor | tuple | list | dict):
            result = getattr(result, "__dict__", result)
        made = event == "return" and any(id(x) not in self._passing for x in _arrays(result))
        if made and _is_asked_for(frame):
            self.used = self._library(frame)
            raise UsedLibrary(self.used)

    def _let_pass(self, values: object) -> None:
        self._passing.update({id(value): value for value in _arrays(values)})

    def _library(self, frame: FrameType) -> str:
        module = str(frame.f_globals.get("__name__"))
        package = module.partition(".")[0]
        if "-packages" in frame.f_code.co_filename and package not in self._allowed:
            return package
        return next((part for part in self._rebuilt if module.startswith(part)), "")


@contextlib.contextmanager
def watching(families: set[str], allowed: list[str]) -> Iterator[None]:
    watcher, before = Watcher(families, allowed), sys.gettrace()
    threading.settrace(watcher.on_call)
    sys.settrace(watcher.on_call)
    try:
        yield
    finally:
        sys.settrace(before)
        threading.settrace(None)
    if watcher.used:  # the code caught the refusal, which also ended the watch
        raise UsedLibrary(watcher.used)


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
