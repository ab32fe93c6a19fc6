"""Putting the reference's version of a task in place of a wrong one, in the learner's module."""

import contextlib
import functools
import re
import sys
from types import CodeType, ModuleType
from typing import Any

from grader.run.records import REFERENCE, StandIns


class Namespace(dict[str, Any]):
    """Takes a module's top-level assignments, so that subclasses and aliases get the stand-in."""

    def __init__(self, module: ModuleType, stand_ins: StandIns) -> None:
        self._names, self._stand_ins = vars(module), stand_ins
        self._references: dict[str, dict[str, Any]] = {}  # each stand-in's own globals

    def run(self, code: CodeType) -> None:
        exec(code, self._names, self)
        for task in self._stand_ins.sources:
            if task not in self._names:
                self[task] = None

    def __setitem__(self, name: str, value: Any) -> None:
        if name in self._stand_ins.sources:
            value = self._reference(name, value)
        self._names[name] = value
        if name in self._stand_ins.tasks:  # a stand-in builds on the learner's other tasks
            for names in self._references.values():
                names[name] = value

    def __delitem__(self, name: str) -> None:
        del self._names[name]

    def _reference(self, task: str, own: Any) -> Any:
        if task not in self._references:
            package, _, kata = self._names["__name__"].partition(".")
            module = ModuleType(f"{package}.{REFERENCE}{kata}")
            module.__package__, sys.modules[module.__name__] = package, module  # for dataclasses
            names = vars(module)
            names |= {n: self._names[n] for n in self._stand_ins.tasks if n in self._names}
            exec(compile(self._stand_ins.sources[task], "<reference>", "exec"), names)
            self._references[task] = names
        reference = self._references[task][task]
        if isinstance(reference, type) and isinstance(own, type) and own is not reference:
            _keep_extras(reference, own, self._stand_ins.sources[task])
        return reference


def _keep_extras(reference: type[Any], own: type[Any], source: str) -> None:
    """The learner's other code may use attributes and methods that only their own class has."""
    for name, value in vars(own).items():
        # Their property must not hide what the reference keeps on the instance.
        if not hasattr(reference, name) and not re.search(rf"\bself\.{name}\b", source):
            setattr(reference, name, value)
    create = reference.__init__

    @functools.wraps(create)
    def create_with_extras(self: Any, *args: Any, **kwargs: Any) -> None:
        create(self, *args, **kwargs)
        with contextlib.suppress(Exception):
            twin = object.__new__(own)
            with contextlib.suppress(Exception):  # their constructor may be what is wrong
                twin.__init__(*args, **kwargs)
            parts = [vars(twin).get(kind, {}) for kind in ("_modules", "_parameters", "_buffers")]
            for name, value in (item for part in (vars(twin), *parts) for item in part.items()):
                if not hasattr(self, name):
                    vars(self)[name] = value  # unregistered, so that no test counts it

    reference.__init__ = create_with_extras
