"""Giving loaded functions other code for a while. That is much quicker than loading again."""

import contextlib
import inspect
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType

from grader.worker.loader import PACKAGE


def functions_of(kata: str) -> dict[tuple[str, int], FunctionType]:
    """Those at the top of its file or of a class, by name and first line."""
    if not (module := sys.modules.get(f"{PACKAGE}.{kata}")):
        return {}
    found, members = {}, list(vars(module).values())
    for owner in [m for m in members if isinstance(m, type) and m.__module__ == module.__name__]:
        members += vars(owner).values()
    for member in members:
        function = member.fget if isinstance(member, property) else member
        function = inspect.unwrap(function) if callable(function) else function
        if isinstance(function, FunctionType) and function.__code__.co_filename == module.__file__:
            found[_key(function.__code__)] = function
    return found


@contextlib.contextmanager
def patched(functions: dict[tuple[str, int], FunctionType], compiled: CodeType) -> Iterator[None]:
    """Each function that is also in `compiled`, at the same line, runs that version."""
    before = {}
    try:
        for code in _within(compiled):
            function = functions.get(_key(code))
            if function and function.__code__.co_freevars == code.co_freevars:
                before[function], function.__code__ = function.__code__, code
        yield
    finally:
        for function, code in before.items():
            function.__code__ = code


def _key(code: CodeType) -> tuple[str, int]:
    return code.co_qualname, code.co_firstlineno


def _within(code: CodeType) -> Iterable[CodeType]:
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield inner
            yield from _within(inner)
