"""Looking for one of the reference's tensors among those that a submission made.

It is recognised by its values, so names, axis order and style make no difference.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from grader.diagnosis.patterns import LOOSE, axis_orders, same
from grader.judge.compare import MIN_SCALE, close
from grader.protocol.outcomes import TracedTensor

MIN_KINDS = 4  # of value; fewer could match by chance
#   right      its numbers, each in its place
#   unused     the same, but nothing reads them
#   misplaced  its numbers and its shape, wrongly arranged
#   absent     there are tensors of its size, and none is it
#   unclear    anything else, which proves nothing either way
Sighting = Literal["right", "unused", "misplaced", "absent", "unclear"]


def is_telling(values: np.ndarray) -> bool:
    """Whether a match is no chance, as it may be for a mask, a count or values near 0."""
    if values.size < MIN_KINDS:  # such as a loss. 840 times a simple fraction is whole
        with np.errstate(all="ignore"):
            return bool(
                np.all((np.abs(values) > MIN_SCALE) & (np.abs(840 * values % 1 - 0.5) < 0.49))
            )
    numbers = np.sort(values, axis=None)
    return 1 + int(np.sum(~close(numbers[:-1], numbers[1:], LOOSE))) >= MIN_KINDS


class Trace:
    def __init__(
        self, made: list[TracedTensor], tolerance: float, is_unused: Callable[[int], bool]
    ) -> None:
        self._made, self._tolerance, self._is_unused = made, tolerance, is_unused
        self._ordered = [np.sort(tensor.array.values, axis=None) for tensor in made]

    def look_for(self, wanted: np.ndarray) -> Sighting:
        if (whole := self._whole(wanted)) not in ("absent", "unclear"):
            return whole
        # Code may work in pieces, such as one head at a time.
        sizes = {wanted.size}
        for pieces in _cuts(wanted):
            sizes.add(pieces[0].size)
            if is_telling(pieces[0]) and all(self._whole(piece) == "right" for piece in pieces):
                return "right"
        # Or on more than it needs, or in plain Python.
        would_be_seen = any(numbers.size in sizes for numbers in self._ordered)
        return whole if would_be_seen and not self._is_within(wanted) else "unclear"

    def _whole(self, wanted: np.ndarray) -> Sighting:
        numbers = np.sort(wanted, axis=None)
        slack = 2 * self._tolerance * (max(np.abs(numbers[[0, -1]])) + MIN_SCALE)
        holders = [
            tensor
            for tensor, other in zip(self._made, self._ordered, strict=True)
            if other.size
            and other.size % numbers.size == 0  # each may be repeated alike
            and not abs(other[-1] - numbers[-1]) > slack  # a quick way to rule most of them out
            and same(numbers.repeat(other.size // numbers.size), other, self._tolerance)
        ]
        sightings = [(tensor.line, _arranged(wanted, tensor.array.values)) for tensor in holders]
        if not (clear := [seen for _, seen in sightings if seen != "unclear"]):
            return "unclear" if holders else "absent"
        # A later reshape can spoil numbers that were in place, so the last word counts.
        if clear[-1] == "misplaced":
            return "misplaced" if is_telling(wanted) else "absent"
        return "unused" if all(self._is_unused(line) for line, _ in sightings) else "right"

    def _is_within(self, wanted: np.ndarray) -> bool:
        """Whether a larger tensor holds all of its numbers."""
        numbers = wanted.ravel()
        for other in self._ordered if numbers.size >= MIN_KINDS and is_telling(wanted) else ():
            if other.size > numbers.size:
                above = np.searchsorted(other, numbers).clip(1, other.size - 1)
                near = [close(numbers, other[i], self._tolerance) for i in (above - 1, above)]
                if (near[0] | near[1]).all():
                    return True
        return False


def _arranged(wanted: np.ndarray, got: np.ndarray) -> Sighting:
    """For two tensors that hold the same numbers."""
    if same(wanted.ravel(), got.ravel()):
        return "right"
    orders = axis_orders(wanted, got)
    if any(same(wanted, turned) for turned in orders):
        # A square table may be transposed by mistake, or by design.
        return "unclear" if got.shape == wanted.shape else "right"
    return "misplaced" if orders else "unclear"


def _cuts(values: np.ndarray) -> Iterator[np.ndarray]:
    """The slices that a loop over one or two axes would make, for each such loop."""
    for count in 1, 2:
        for axes in itertools.combinations(range(values.ndim), count):
            turned = np.moveaxis(values, axes, range(count))
            pieces = turned.reshape(-1, *turned.shape[count:])
            if len(pieces) > 1 and pieces[0].size >= MIN_KINDS:
                yield pieces
