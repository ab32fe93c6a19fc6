"""The expression that raised, and what sort of thing each name near it stood for."""

import contextlib
import inspect
import itertools
import linecache
import numbers
import re
import warnings
from types import FrameType, ModuleType, TracebackType
from typing import Any

import numpy as np
from torch import Tensor, nn

from grader.protocol.outcomes import Site, Sort, Value

DOTTED = re.compile(r"(?<![\w.])[^\W\d]\w{0,60}(?:\.\w{1,60}){0,3}")
MAX_NAMES = 60
SORTS: dict[Any, Sort] = {
    Tensor: "tensor",
    np.ndarray: "array",
    nn.ModuleList: "layers",
    nn.Module: "layer",
    list: "list",
    numbers.Real: "number",
    type(None): "none",
}


def site_of(entry: TracebackType) -> Site | None:
    frame = entry.tb_frame
    positions = itertools.islice(frame.f_code.co_positions(), entry.tb_lasti // 2, None)
    line, end_line, column, end_column = next(positions)
    if line is None or end_line is None or column is None or end_column is None:
        return None
    # A call in a chain of several lines starts at its method's name, below what it is called on.
    text = "".join(linecache.getlines(frame.f_code.co_filename)[max(line - 3, 0) : end_line])
    values = {}
    for dotted in DOTTED.findall(text)[-MAX_NAMES:]:
        for name in itertools.accumulate(dotted.split("."), "{}.{}".format):
            with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
                values[name] = _describe(_look_up(name, frame))
    return Site((line, column, end_line, end_column), values, frame.f_code.co_name == "forward")


def _look_up(name: str, frame: FrameType) -> object:
    first, *rest = name.split(".")
    value = next(s for s in (frame.f_locals, frame.f_globals, frame.f_builtins) if first in s)[
        first
    ]
    for attribute in rest:
        # A property of the learner's could do anything, so it is not run.
        if isinstance(getattr(type(value), attribute, None), property):
            raise LookupError(attribute)
        is_module = isinstance(value, ModuleType)  # whose attributes may import more
        value = vars(value)[attribute] if is_module else getattr(value, attribute)
    return value


def _describe(value: object) -> Value:
    if isinstance(value, type) and issubclass(value, nn.Module):
        return Value("layer_class", value.__name__[:100])
    sort = next((sort for kind, sort in SORTS.items() if isinstance(value, kind)), None)
    fits = isinstance(value, Tensor) and value.dim() <= 8 and max(value.shape, default=0) < 1e7
    shape = list(value.shape) if isinstance(value, Tensor) and fits else None
    return Value(sort or _sort_of_function(value), type(value).__name__[:100], shape)


def _sort_of_function(value: object) -> Sort:
    home = str(getattr(value, "__module__", "")).partition(".")[0]
    if callable(value) and (home == "numpy" or isinstance(value, np.ufunc)):
        return "numpy"
    if callable(value) and home == "math":
        return "math"
    if inspect.isbuiltin(value) and home == "builtins":
        return "python"
    return "function" if inspect.isroutine(value) else "other"
