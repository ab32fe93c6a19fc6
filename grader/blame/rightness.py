"""Whether a value is one that right code makes too."""

import collections
import enum
import itertools
import math
from collections.abc import Iterator

import numpy as np

from grader.blame.graph import Evaluation
from grader.protocol.flow import RightValue, Value, sums_of

TOLERANCE = 2e-5
COARSE = {"float16": 2e-3, "bfloat16": 8e-3}


class Match(enum.IntEnum):
    NONE = 0
    NUMBERS = 1  # it holds a right tensor's numbers, but in other places, or in another type
    TURNED = 2  # it is a right tensor with its axes in another order
    EXACT = 3


class RightValues:
    def __init__(self, known: list[RightValue]) -> None:
        self.known = known
        self._alike: dict[object, list[Value]] = collections.defaultdict(list)
        self._named: dict[object, list[Value]] = collections.defaultdict(list)
        self._sizes: dict[int, set[float]] = collections.defaultdict(set)
        self._dtypes: dict[int, set[str]] = collections.defaultdict(set)
        self._forms = {_form(right.value) for right in known}
        self._matches: dict[tuple[int, int], Match] = {}
        for right in known:
            self._alike[right.at, _size(right.value)].append(right.value)
            self._named[right.at, _size(right.value)] += [right.value] * right.is_named
            self._dtypes[right.at].add(right.value.dtype)
            self._sizes[right.at].update(right.value.shape)

    def match(self, evaluation: Evaluation) -> Match:
        """Against what right code makes in the same call of the test."""
        values = evaluation.items or [evaluation.value]
        return min(self._match(value, evaluation.at) for value in values)

    def is_named(self, evaluation: Evaluation) -> bool:
        """Whether right code keeps such a value in a variable, and does not just pass it by."""
        value = evaluation.value
        named = self._named[evaluation.at, _size(value)]
        return any(_match(value, right) >= Match.TURNED for right in named)

    def has_form(self, value: Value) -> bool:
        """Whether some right tensor has this shape, dtype and device."""
        return _form(value) in self._forms

    def is_retyped(self, evaluation: Evaluation) -> bool:
        """Whether right code never has these numbers, or any, in this floating dtype."""
        value = evaluation.value
        if value.kind != "tensor" or "float" not in value.dtype:
            return False
        dtypes = {twin.dtype for twin in self._twins(evaluation)} or self._dtypes[evaluation.at]
        return value.dtype not in dtypes

    def is_set_otherwise(self, evaluation: Evaluation) -> bool:
        """Whether right code has this kind of layer, but never with these settings."""
        value = evaluation.value
        is_known = value.kind == "layer" and bool(value.dtype) and _form(value) in self._forms
        return is_known and self.match(evaluation) == Match.NONE

    def _twins(self, evaluation: Evaluation) -> list[Value]:
        alike = self._alike[evaluation.at, _size(evaluation.value)]
        return [right for right in alike if right.dtype and has_numbers_of(evaluation.value, right)]

    def tracks_otherwise(self, evaluation: Evaluation) -> bool:
        """Whether right code has these numbers, but never with autograd as it is here."""
        twins = self._twins(evaluation)
        return bool(twins) and all(twin.tracked != evaluation.value.tracked for twin in twins)

    def _match(self, value: Value, at: int) -> Match:
        if (key := (id(value), at)) not in self._matches:
            is_size = value.dtype == "int" and self._sizes[at].issuperset(value.sums)
            matches = (_match(value, right) for right in self._alike[at, _size(value)])
            found = Match.EXACT if is_size else max(matches, default=Match.NONE)
            is_chance = value.kind == "number" and value.sums in ([0], [1])
            is_chance |= value.dtype == "bool" and len({*value.sums[3:5]}) == 1  # all True, say
            self._matches[key] = Match.NONE if is_chance else found
        return self._matches[key]


def has_numbers_of(value: Value, right: Value) -> bool:
    """In any order."""
    if not value.sums or value.kind != right.kind or len(value.sums) != len(right.sums):
        return False
    pairs = zip(value.sums[:-1] or value.sums, right.sums, strict=False)
    return all(_near(own, theirs, value, right) for own, theirs in pairs)


def is_same(value: Value, right: Value) -> bool:
    in_order = has_numbers_of(value, right) and _near(value.sums[-1], right.sums[-1], value, right)
    return in_order and value.shape == right.shape


def turned(values: np.ndarray, shape: list[int]) -> Iterator[np.ndarray]:
    """Each order of its axes that gives this shape, leaving aside axes of size 1."""
    plain, wanted = values.squeeze(), [size for size in shape if size != 1]
    if sorted(plain.shape) == sorted(wanted) and plain.ndim < 7:
        for order in itertools.permutations(range(plain.ndim)):
            if [plain.shape[axis] for axis in order] == wanted:
                yield plain.transpose(order).reshape(shape)


def _near(own: float, theirs: float, value: Value, right: Value) -> bool:
    tolerance = max(COARSE.get(one.dtype, TOLERANCE) for one in (value, right))
    allowed = tolerance * abs(right.sums[0]) + (tolerance if tolerance > TOLERANCE else 1e-6) * abs(
        theirs
    )
    return own == theirs or (value.dtype != "int" and abs(own - theirs) <= allowed)


def _size(value: Value) -> object:
    return math.prod(value.shape) if value.sums else value.setup


def _form(value: Value) -> object:
    return value.kind, tuple(value.shape), value.dtype, value.on_cpu


def _match(value: Value, right: Value) -> Match:
    if not value.sums:
        is_set_alike = value.setup and (value.kind, value.setup) == (right.kind, right.setup)
        return Match.EXACT if is_set_alike else Match.NONE
    if not has_numbers_of(value, right):
        return Match.NONE
    is_coarser = value.dtype in COARSE and value.dtype != right.dtype
    if right.dtype and (
        is_coarser or (value.on_cpu, value.tracked) != (right.on_cpu, right.tracked)
    ):
        return Match.NUMBERS
    if is_same(value, right):
        return Match.EXACT if value.dtype == right.dtype else Match.TURNED
    # A square that is turned is more often a slip than a style.
    is_square = [n for n in value.shape if n > 1] == [n for n in right.shape if n > 1]
    orders = turned(right.array.values, value.shape) if right.array else ()
    orders = itertools.islice(orders, 1 if is_square else None)
    fits = any(_near(value.sums[-1], sums_of(order)[-1], value, right) for order in orders)
    return Match.TURNED if fits else Match.NUMBERS if value.kind == "tensor" else Match.NONE
