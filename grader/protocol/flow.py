"""The value of each expression that some code evaluated, in a form that is small to send."""

import functools
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from grader.protocol.arrays import Array, Count, Shape, Text

MAX_EVENTS = 40_000
NODES_IN_A_FILE = 500_000  # a second file's nodes are numbered from here
HUGE = 1e8  # masks are filled with -inf, -1e9 or the lowest float, and all of them mean the same


class Value(Struct, omit_defaults=True):
    kind: Literal["tensor", "number", "numbers", "bool", "none", "layer", "code", "items", "other"]
    shape: Shape = []
    dtype: Text = ""  # or the class of a layer that holds no others
    on_cpu: bool = True
    tracked: bool = False  # by autograd
    sums: Annotated[list[float], Meta(max_length=6)] = []  # see `sums_of`
    setup: int = 0  # a checksum of a layer's settings, or of a text, a dtype or a device
    items: Annotated[list[Count], Meta(max_length=8)] = []  # the values that a tuple holds
    array: Array | None = None
    is_finite: bool = True
    bad_gradient: bool = False  # whether NaN or infinity came back to it


class Event(Struct, array_like=True):
    """An expression was evaluated or, if the node is a `def`, a function was entered."""

    node: Count  # its position in `ast.walk`
    frame: Count
    value: Count
    at: Count  # how many observations came before it


class Flow(Struct):
    events: Annotated[list[Event], Meta(max_length=MAX_EVENTS)] = []
    values: list[Value] = []
    callers: list[Count] = []  # for each frame. Frame 0 is the test
    raised: list[tuple[Count, Count]] = []  # the frames and lines of an error, the innermost last
    observed: Count | None = None  # the value that was observed last, if the code made it


class RightValue(Struct, array_like=True):
    """A value that right code makes."""

    at: Count
    value: Value
    is_named: bool  # whether a variable held it
    # Where a learner's value is wrong, this may be tried in its place: those with the lowest
    # numbers first, and together if they are equal, since one expression then made them all.
    turn: int | None = None


def sums_of(values: np.ndarray) -> list[float]:
    """Enough to tell tensors apart. The first is a scale, and only the last depends on order."""
    flat = values.ravel()
    is_plain = np.abs(flat) < HUGE
    if flat.size == 1 or not is_plain.all():
        scale = max(np.abs(flat[is_plain]).max(initial=0), 1)
        flat = np.nan_to_num(flat, nan=3 * scale, posinf=HUGE, neginf=-HUGE)
        flat = (
            flat if flat.size == 1 else np.where(np.abs(flat) < HUGE, flat, np.sign(flat) * scale)
        )
    size, weights = np.abs(flat), _weights()[: flat.size]
    parts = np.sqrt(flat @ flat), flat.sum(), size.sum(), flat.max(), flat.min()
    return [*map(float, parts), float(flat[: weights.size] @ weights)]


@functools.cache
def _weights() -> np.ndarray:
    return np.sin(np.arange(1.0, 2**15) ** 2 % 1009)
