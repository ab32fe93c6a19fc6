"""Putting the reference's version of a task in place of a wrong one, in the learner's module."""

import contextlib
import dis
import functools
import inspect
import re
import sys
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any

from grader.protocol.jobs import REFERENCE, StandIns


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
            own, value = value, self._reference(name, value)
            # As after `softmax_rows = softmax`, where other tasks may call it by its first name.
            self._names |= {
                n: value for n in self._names if callable(own) and self._names[n] is own
            }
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
            exec(_compiled(self._stand_ins.sources[task]), names)
            self._references[task] = names
        reference = self._references[task][task]
        if isinstance(reference, type) and isinstance(own, type) and own is not reference:
            _keep_extras(reference, own, self._stand_ins.sources[task])
        elif inspect.isfunction(reference) and inspect.isfunction(own):
            return _taking_extras(reference, own)
        return reference


@functools.lru_cache(maxsize=64)
def _compiled(source: str) -> CodeType:
    return compile(source, "<reference>", "exec")


def _taking_extras(reference: Callable[..., Any], own: Callable[..., Any]) -> Callable[..., Any]:
    """The learner's function may have further parameters, or other names for them."""
    wanted, theirs = inspect.signature(reference), inspect.signature(own)
    count, parameters = len(wanted.parameters), list(theirs.parameters.values())
    is_open = any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters)
    if [*theirs.parameters] == [*wanted.parameters] or len(parameters) < count or is_open:
        return reference

    @functools.wraps(own)
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        try:
            (call := theirs.bind(*args, **kwargs)).apply_defaults()
        except TypeError:
            return reference(*args, **kwargs)
        given = list(call.arguments.values())
        extras = zip(given[count:], parameters[count:], strict=True)
        if all(type(value) is type(p.default) and value == p.default for value, p in extras):
            return reference(*given[:count])
        return own(*args, **kwargs)  # only theirs knows what another value means

    return stand_in


def _keep_extras(reference: type[Any], own: type[Any], source: str) -> None:
    """The learner's other code may use attributes and methods that only their own class has."""
    for name, value in vars(own).items():
        # Their property must not hide what the reference keeps on the instance.
        if not hasattr(reference, name) and not re.search(rf"\bself\.{name}\b", source):
            setattr(reference, name, value)
    create = reference.__init__
    # What their other methods keep up to date would go stale here. Its absence holds the mark.
    methods = (f for n, f in vars(own).items() if inspect.isfunction(f) and n != "__init__")
    steps = (step for method in methods for step in dis.get_instructions(method))
    changing = {step.argval for step in steps if step.opname == "STORE_ATTR"}

    @functools.wraps(create)
    def create_with_extras(self: Any, *args: Any, **kwargs: Any) -> None:
        create(self, *args, **kwargs)
        with contextlib.suppress(Exception):
            twin = object.__new__(own)
            with contextlib.suppress(Exception):  # their constructor may be what is wrong
                twin.__init__(*args, **kwargs)
            parts = [vars(twin).get(kind, {}) for kind in ("_modules", "_parameters", "_buffers")]
            for name, value in (item for part in (vars(twin), *parts) for item in part.items()):
                is_state = name in changing or (type(value) in (list, dict) and not value)
                if not (hasattr(self, name) or is_state):
                    vars(self)[name] = value  # unregistered, so that no test counts it

    reference.__init__ = create_with_extras
