"""Giving loaded functions other code for a while. That is much quicker than loading again."""

import contextlib
import functools
import gc
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType

from grader.worker.loader import PACKAGE


def functions_of(kata: str) -> dict[tuple[str, int], FunctionType]:
    """By name and first line."""
    module = sys.modules.get(f"{PACKAGE}.{kata}")
    return _functions_in(module) if module else {}


@functools.lru_cache(maxsize=32)
def _functions_in(module: ModuleType) -> dict[tuple[str, int], FunctionType]:
    """Decorators can hide them anywhere. The collector lists few objects, since most are frozen."""
    own = (f for f in gc.get_objects() if type(f) is FunctionType and f.__globals__ is vars(module))
    return {_key(f.__code__): f for f in own if f.__code__.co_name != "<lambda>"}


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
    return code.co_name, code.co_firstlineno


def _within(code: CodeType) -> Iterable[CodeType]:
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield inner
            yield from _within(inner)
