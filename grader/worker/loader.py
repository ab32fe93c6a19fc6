"""Making modules from a job's sources. Nothing is read from disk, so nothing can be stale."""

import functools
import importlib
import linecache
import re
import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from types import CodeType, FrameType, ModuleType
from typing import Any

from grader.protocol.jobs import Program, StandIns
from grader.worker.signals import Missing
from grader.worker.stand_ins import Namespace

PACKAGE = "exercises"


class Exercise:
    """The module under test, as tests see it."""

    def __init__(self, module: ModuleType, imported: Mapping[str, str]) -> None:
        self._module, self._imported = module, imported

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        module = self._module
        if name in self._imported:  # an editor may have removed the import, as unused
            module = importlib.import_module(f"{PACKAGE}.{self._imported[name]}")
        if not hasattr(module, name):
            raise Missing(name, vars(module))
        return getattr(module, name)


class Importer:
    """Serves each source as `exercises.name`, and as `name` if no installed module has that."""

    def __init__(self) -> None:
        self.sources: Mapping[str, str] = {}
        self.stand_ins: Mapping[str, StandIns] = {}
        self.folder = PACKAGE
        self.served: set[str] = set()
        self.names: set[str] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_ours = name.removeprefix(f"{PACKAGE}.") in self.sources
        return ModuleSpec(name, self) if is_ours else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        self.served.add(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        if (name := module.__name__) in self.sources:
            sys.modules[name] = importlib.import_module(f"{PACKAGE}.{name}")
            return
        name = name.removeprefix(f"{PACKAGE}.")
        source, module.__file__ = self.sources[name], f"{self.folder}/{name}.py"
        # For whatever asks for a function's text, as TorchScript does. With no time, it stays.
        lines = [f"{line}\n" for line in source.split("\n")]
        linecache.cache[module.__file__] = len(source), None, lines, module.__file__
        code = _compiled(source, module.__file__)
        self.names |= _names_in(code)
        if name in self.stand_ins:
            Namespace(module, self.stand_ins[name]).run(code)
        else:
            exec(code, vars(module))


IMPORTER = Importer()


def load(program: Program, folder: str = PACKAGE) -> Exercise:
    """Import the kata, which imports the rest. `folder` is where debuggers will look."""
    _offer(program.sources, program.stand_ins, folder)
    *others, kata = program.sources
    module = importlib.import_module(f"{PACKAGE}.{kata}")
    # Now, and not inside a test, where their own experiments could meet a ban.
    for name in (name for name in others if re.match(r"ex\d", name) and name < kata):
        importlib.import_module(f"{PACKAGE}.{name}")
    return Exercise(module, program.imported)


def unload() -> set[str]:
    """Forget all that was loaded. Returns every name that its code mentions."""
    _offer({}, {}, PACKAGE)
    for name in [name for name in sys.modules if name.startswith(PACKAGE)] + ["solutions"]:
        del sys.modules[name]
    sys.meta_path.remove(IMPORTER)
    names, IMPORTER.names = IMPORTER.names, set()
    return names


def _offer(sources: Mapping[str, str], stand_ins: Mapping[str, StandIns], folder: str) -> None:
    """Make these importable, in place of the last ones."""
    while IMPORTER.served:
        sys.modules.pop(IMPORTER.served.pop(), None)
    IMPORTER.sources, IMPORTER.stand_ins, IMPORTER.folder = sources, stand_ins, folder
    if IMPORTER not in sys.meta_path:
        sys.meta_path.append(IMPORTER)
    package = sys.modules[PACKAGE] = ModuleType(PACKAGE)
    package.__path__ = []
    sys.modules["solutions"] = None  # type: ignore[assignment]


@functools.lru_cache(maxsize=256)
def _names_in(code: CodeType) -> set[str]:
    """Less those of its own functions, such as a `set_seed`."""
    inner = [part for part in code.co_consts if isinstance(part, CodeType)]
    names = {part for name in code.co_names for part in name.split(".")}
    return names.union(*map(_names_in, inner)) - {part.co_name for part in inner}


@functools.lru_cache(maxsize=64)
def _compiled(source: str, file: str) -> CodeType:
    return compile(source, file, "exec")


def kata_of(frame: FrameType) -> str:
    """The kata, or the learner's other file, whose code runs in this frame. Otherwise ""."""
    package, _, name = str(frame.f_globals.get("__name__")).partition(".")
    return name if package == PACKAGE else ""
