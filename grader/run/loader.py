"""Making modules from a job's sources. Nothing is read from disk, so nothing can be stale."""

import functools
import sys
from types import CodeType, FrameType, ModuleType
from typing import Any

from grader.run.signals import Missing

PACKAGE = "exercises"


class Exercise:
    """The module under test, as tests see it."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if not hasattr(self._module, name):
            raise Missing(name, vars(self._module))
        return getattr(self._module, name)


def load(sources: dict[str, str], folder: str = PACKAGE) -> Exercise:
    """Run each source in order, and return the last. `folder` is where debuggers will look."""
    package = sys.modules[PACKAGE] = ModuleType(PACKAGE)
    package.__path__ = []
    sys.modules["solutions"] = None  # type: ignore[assignment]
    for name, source in sources.items():
        module = ModuleType(f"{PACKAGE}.{name}")
        module.__package__, module.__file__ = PACKAGE, f"{folder}/{name}.py"
        sys.modules[module.__name__] = sys.modules[name] = module
        setattr(package, name, module)
        exec(_compiled(source, module.__file__), vars(module))
    return Exercise(module)


@functools.cache
def _compiled(source: str, file: str) -> CodeType:
    return compile(source, file, "exec")


def kata_of(frame: FrameType) -> str:
    """The kata whose code runs in this frame, or "" for any other code."""
    package, _, name = str(frame.f_globals.get("__name__")).partition(".")
    return name if package == PACKAGE else ""
