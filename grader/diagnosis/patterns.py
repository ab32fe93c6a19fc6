"""Finding how a value differs from the reference's, when nothing more specific is known."""

import itertools
from functools import partial
from typing import Literal

import numpy as np

from grader.judge.compare import Mismatch, close, difference
from grader.protocol.outcomes import Observation
from grader.verdicts.findings import (
    Difference,
    Form,
    NotFinite,
    Swapped,
    Untrusted,
    WrongDevice,
    WrongDtype,
    WrongForm,
    WrongShape,
    WrongValues,
)

LOOSE = 1e-3
FEW = 6  # indices, which a message can list


def same(expected: np.ndarray, actual: np.ndarray, tolerance: float = LOOSE) -> bool:
    return expected.shape == actual.shape and bool(close(expected, actual, tolerance).all())


def axis_orders(expected: np.ndarray, actual: np.ndarray) -> list[np.ndarray]:
    """Each way of reordering the axes of `actual` that gives the shape of `expected`."""
    plain, wanted = actual.squeeze(), expected.squeeze().shape
    if sorted(plain.shape) != sorted(wanted) or plain.ndim > 6:
        return []
    orders = itertools.permutations(range(plain.ndim))
    fitting = (order for order in orders if tuple(plain.shape[i] for i in order) == wanted)
    return [plain.transpose(order).reshape(expected.shape) for order in fitting]


def constant_factor(expected: np.ndarray, actual: np.ndarray) -> float | None:
    with np.errstate(all="ignore"):
        factor = float(np.sum(expected * actual) / np.sum(expected**2))
        usable = expected.size > 2 and np.isfinite(factor) and abs(factor) > 1e-9
        varied = usable and np.ptp(expected) > 0.01 * np.abs(expected).max()
        return factor if varied and same(expected, actual / factor) else None


def find_pattern(mismatch: Mismatch, siblings: list[Observation]) -> Difference:
    """`siblings` are the reference's other observations in the same test."""
    expected, actual, label = mismatch.expected, mismatch.actual, mismatch.expected.label
    for other in siblings:
        same_call = other.call == expected.call and other.role == expected.role == "value"
        if same_call and other.array and other is not expected and not difference(other, actual):
            return Swapped(mismatch.kind, label, other.label)
    if mismatch.kind in ("form", "parameters"):
        got = Form(actual.form, Untrusted(actual.detail))
        return WrongForm(label, got, Form(expected.form, expected.detail))
    if mismatch.kind == "dtype":
        return WrongDtype(label, Untrusted(actual.dtype), expected.dtype)
    if mismatch.kind == "device":
        return WrongDevice(label, expected.on_cpu)

    assert expected.array and actual.array
    if mismatch.kind == "finite":
        return NotFinite(label, bool(np.isnan(actual.array.values).any()))
    find = _shape if mismatch.kind == "shape" else _values
    return find(expected.array.values, actual.array.values, expected)


def _shape(wanted: np.ndarray, got: np.ndarray, expected: Observation) -> WrongShape:
    found = partial(WrongShape, expected.label, list(got.shape), list(wanted.shape))
    in_order = same(wanted.ravel(), got.ravel())
    if in_order and wanted.squeeze().shape == got.squeeze().shape:
        return found("size_one")
    if any(same(wanted, turned) for turned in axis_orders(wanted, got)):
        return found("swapped")
    return found("merged" if in_order else "")


def _values(wanted: np.ndarray, got: np.ndarray, expected: Observation) -> WrongValues:
    label, wrong = expected.label, ~close(wanted, got, expected.tolerance, expected.scale)
    if wanted.size == 1:
        example: tuple[list[int], float, float] = [], wanted.item(), got.item()
        return WrongValues("number" if expected.tolerance else "count", label, example=example)
    if (factor := constant_factor(wanted, got)) and abs(factor - 1) > LOOSE:
        return WrongValues("factor", label, factor)
    if not got.any():
        return WrongValues("zero", label)
    is_rounded = any(np.array_equal(cut(wanted), got) for cut in (np.floor, np.trunc))
    if is_rounded and np.ptp(got) > 0 and wrong.mean() > 0.9:
        return WrongValues("whole", label)
    with np.errstate(all="ignore"):
        offset = float(np.mean(got - wanted))
    if abs(offset) > 10 * LOOSE and same(wanted, got - offset):
        return WrongValues("offset", label, offset)
    if same(np.sort(wanted, axis=None), np.sort(got, axis=None)) and not same(wanted, got):
        return WrongValues("misplaced", label)

    first = np.argwhere(wrong)[0].tolist()
    example = first, float(wanted[*first]), float(got[*first])
    for axis, size in enumerate(wrong.shape):
        slices = np.moveaxis(wrong, axis, 0).reshape(size, -1).mean(axis=1)
        places = np.flatnonzero(slices).tolist()
        if len(places) < size and slices[places].min() > 0.5:
            right = np.flatnonzero(slices == 0).tolist()
            # "Only" suits the smaller side, and it must be one that can be named in full.
            fewer = min(places, right, key=len)
            if len(fewer) <= FEW or len(set(np.diff(fewer))) == 1:
                pattern: Literal["wrong_at", "right_at"] = (
                    "wrong_at" if fewer is places else "right_at"
                )
                return WrongValues(pattern, label, 0, example, axis, size, fewer)
    return WrongValues("some", label, int(wrong.sum()), example, size=wrong.size)
