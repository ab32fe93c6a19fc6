"""Does what a submission showed equal what the reference showed?"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from grader.protocol.outcomes import Failure, Observation, Outcome

Kind = Literal["form", "parameters", "shape", "dtype", "device", "finite", "values"]
MIN_SCALE = 0.05  # below this, a tensor is all but zero and only rounding is left


@dataclass
class Mismatch:
    kind: Kind
    index: int
    expected: Observation
    actual: Observation


Problem = Mismatch | Failure


def close(
    expected: np.ndarray, actual: np.ndarray, tolerance: float, scale: float = 0.0
) -> np.ndarray:
    """Element by element, allowing for rounding in the element and in those summed into it."""
    finite = expected[np.isfinite(expected)]
    with np.errstate(all="ignore"):
        typical = np.sqrt(np.mean(finite**2)) if finite.size else 0.0
        allowed = tolerance * (np.abs(expected) + max(typical, scale, MIN_SCALE))
        near = np.isfinite(expected) & (np.abs(actual - expected) <= allowed)
    return near | (actual == expected) | (np.isnan(actual) & np.isnan(expected))


def difference(expected: Observation, actual: Observation) -> Kind | None:
    """Shape, dtype and finiteness come before values, and nothing is broadcast to fit."""
    forms = {(seen.form, seen.detail, seen.array is None) for seen in (expected, actual)}
    if len(forms) > 1:
        return "form"
    if actual.parameters != expected.parameters:
        return "parameters"
    if expected.array is None or actual.array is None:
        return None
    if actual.array.shape != expected.array.shape:
        return "shape"
    if actual.dtype != expected.dtype:
        return "dtype"
    if actual.on_cpu != expected.on_cpu:
        return "device"
    wanted, got = expected.array.values, actual.array.values
    if actual.array.data == expected.array.data:
        return None
    if close(wanted, got, expected.tolerance, expected.scale).all():
        return None
    return "finite" if (np.isfinite(wanted) & ~np.isfinite(got)).any() else "values"


def first_problem(expected: Outcome, actual: Outcome) -> Problem | None:
    """The earliest thing that went wrong in a test, or None if it passed."""
    for index, pair in enumerate(zip(expected.observations, actual.observations, strict=False)):
        if kind := difference(*pair):
            return Mismatch(kind, index, *pair)
    if actual.failure is None and len(actual.observations) != len(expected.observations):
        return Failure(kind="assertion")
    return actual.failure
