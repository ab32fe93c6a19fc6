"""Whether code has left anything behind that a fresh worker would not have.

A wrong "yes" costs only a new worker, so every doubt counts as one.
"""

import _thread
import gc
import os
import re
import signal
import sys
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

import torch

# What these change cannot be read back, so it is enough that the code names one.
UNSEEN = re.compile(
    r"set_(?!grad_enabled$|title$|[xy]\w+$)\w+|set(?:err|buf|rlimit|itimer|context|locale)\w*"
    r"|use_\w+_algorithms|__(?:code|defaults|kwdefaults|bases|closure|globals|enter)__|_C"
    r"|backends|library|compile|jit|fx|addaudithook|alarm|putenv|umask|dup2|closerange"
    r"|ctypes|decimal|logging|locale|subprocess|multiprocessing|fork|system|popen|spawn\w*|exec"
)
# Python and torch set these themselves: on first use, or to number the hooks.
HARMLESS = {"__slotnames__", "__annotations__", "__warningregistry__", "_NAME_PATTERN", "next_id"}
# The containers in these hold hooks and settings. Most others are caches.
HOLDERS = "torch.nn.", "torch.optim.", "torch.utils._pytree", "copyreg", "tests."
RUNNERS = "_pytest", "pluggy"  # these keep count of the tests
CONTAINERS = dict, list, set


class Baseline:
    """The state of this process, before any submitted code has run."""

    def __init__(self) -> None:
        gc.freeze()  # so that later collections are quick
        self._modules = dict(sys.modules)
        self._settings = _settings()
        self._copies = [(held, _copy(held)) for held in _holders()]

    def is_kept(self, names: Iterable[str]) -> bool:
        """`names` are all that the code mentions. Its own modules must be gone."""
        try:
            return not (
                any(map(UNSEEN.fullmatch, names))
                or sys.modules != self._modules
                or _settings() != self._settings
                or any(held != copy and _differs(held, copy) for held, copy in self._copies)
            )
        except Exception:  # a tensor, say, now stands where something else was
            return False


def _differs(held: Any, copy: Any) -> bool:
    if not isinstance(held, Mapping):
        return True
    copy |= {name: held[name] for name in HARMLESS if name in held}
    return held != copy


def _copy(held: Any) -> Any:
    return dict(held) if isinstance(held, Mapping) else held.copy()


def _holders() -> Iterator[Any]:
    """The namespace of each module and each class, and the containers that matter in them."""
    modules = {n: m for n, m in sys.modules.items() if isinstance(m, ModuleType)}
    spaces: list[tuple[str, Mapping[str, object]]] = [(n, vars(m)) for n, m in modules.items()]
    spaces += [(str(vars(kind).get("__module__")), vars(kind)) for kind in _classes()]
    for owner, space in spaces:
        if not owner.startswith(RUNNERS):
            yield space
        if owner.startswith(HOLDERS):
            named = (value for name, value in space.items() if not name.startswith("__"))
            yield from (value for value in named if isinstance(value, CONTAINERS))


def _classes() -> set[type]:
    found, waiting = set[type](), [object]
    for kind in waiting:
        new = set(type.__subclasses__(kind)) - found
        found |= new
        waiting += new
    return found


def _settings() -> list[object]:
    return [
        _thread._count(),
        dict(os.environ),
        os.getcwd(),
        [*sys.path, *sys.meta_path, *sys.path_hooks, *gc.callbacks],
        (sys.getrecursionlimit(), sys.gettrace(), sys.getprofile(), sys.getswitchinterval()),
        gc.isenabled(),
        [signal.getsignal(number) for number in sorted(signal.valid_signals())],
        (torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.is_anomaly_enabled()),
        (torch.get_default_dtype(), torch._C._is_any_autocast_enabled()),
        (torch._C._len_torch_function_stack(), torch._C._len_torch_dispatch_stack()),
    ]
