"""Saying how a value differs from the reference's, when nothing more specific is known."""

import itertools
import re
from typing import NamedTuple

import numpy as np

from grader.judge.compare import Mismatch, close, difference
from grader.run.records import Observation

LOOSE = 1e-3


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


class Pattern(NamedTuple):
    text: str
    conclusive: bool = False  # the right numbers are there, so no step can have gone wrong


def describe(mismatch: Mismatch, siblings: list[Observation]) -> Pattern:
    """`siblings` are the reference's other observations in the same test."""
    expected, actual = mismatch.expected, mismatch.actual
    for other in siblings:
        same_call = other.call == expected.call and other.role == expected.role == "value"
        if same_call and other.array and other is not expected and not difference(other, actual):
            text = f"Where {expected.label} should be, your code gives {other.label}."
            return Pattern(f"{text} Check what goes where.", conclusive=True)
    if mismatch.kind != "shape":
        return Pattern(_sentence(mismatch))

    assert expected.array and actual.array
    wanted, got = expected.array.values, actual.array.values
    text = (
        f"The shape of {expected.label} is {list(got.shape)}, and should be {list(wanted.shape)}."
    )
    if wanted.squeeze().shape == got.squeeze().shape and same(wanted.ravel(), got.ravel()):
        return Pattern(f"{text} The values are right, but axes of size 1 differ.", conclusive=True)
    if any(same(wanted, turned) for turned in axis_orders(wanted, got)):
        return Pattern(f"{text} The values are right, but the axes are swapped.", conclusive=True)
    if same(wanted.ravel(), got.ravel()):
        return Pattern(f"{text} The values are right, but their axes are merged or split.", True)
    return Pattern(text)


def _sentence(mismatch: Mismatch) -> str:
    expected, actual = mismatch.expected, mismatch.actual
    label = expected.label
    if mismatch.kind == "form":
        return f"For {label}, expected {expected.form} and got {actual.form}."
    if mismatch.kind == "dtype":
        return f"The dtype of {label} is {actual.dtype}, and should be {expected.dtype}."
    if mismatch.kind == "device":
        sides = {True: "the CPU", False: "the second device"}
        return f"Expected {label} on {sides[expected.on_cpu]}, not on {sides[actual.on_cpu]}."

    assert expected.array and actual.array
    wanted, got = expected.array.values, actual.array.values
    if mismatch.kind == "finite":
        what = "NaN" if np.isnan(got).any() else "infinity"
        return f"There is {what} in {label}: look for an overflow, 0/0 or inf - inf."
    return f"In {label}, {_values(wanted, got, expected)}."


def _values(wanted: np.ndarray, got: np.ndarray, expected: Observation) -> str:
    wrong = ~close(wanted, got, expected.tolerance, expected.scale)
    if wanted.size == 1:
        style = ".6g" if expected.tolerance else ",.16g"  # a count is exact
        return f"expected {wanted.item():{style}} and got {got.item():{style}}"
    if (factor := constant_factor(wanted, got)) and abs(factor - 1) > LOOSE:
        return f"every value is {factor:.4g} times what it should be"
    if not got.any():
        return "every value is 0"
    with np.errstate(all="ignore"):
        offset = float(np.mean(got - wanted))
    if abs(offset) > 10 * LOOSE and same(wanted, got - offset):
        return f"every value is off by {offset:+.4g}"
    if same(np.sort(wanted, axis=None), np.sort(got, axis=None)) and not same(wanted, got):
        return "the values are right but in the wrong places: check which axes move, and when"

    first = tuple(int(i) for i in np.argwhere(wrong)[0])
    example = f"at {list(first)}, expected {wanted[first]:.5g} and got {got[first]:.5g}"
    for axis, size in enumerate(wrong.shape):
        slices = np.moveaxis(wrong, axis, 0).reshape(size, -1).mean(axis=1)
        places = np.flatnonzero(slices).tolist()
        if len(places) < size and slices[places].min() > 0.5:
            if len(places) == size - 1 > 1:
                right = np.flatnonzero(slices == 0)[0]
                return f"only index {right} of axis {axis} (size {size}) is right; {example}"
            listed = ", ".join(map(str, places[:6])) + (", ..." if len(places) > 6 else "")
            return f"only index {listed} of axis {axis} (size {size}) is wrong; {example}"
    return f"{wrong.sum()} of {wrong.size} values are wrong; {example}"


def describe_parameters(mismatch: Mismatch) -> str:
    owner = mismatch.expected.label
    wanted, got = mismatch.expected.parameters, mismatch.actual.parameters
    extra = sorted(got.keys() - wanted.keys())
    for name, shape in wanted.items():
        if name not in got:
            text = f"{owner} has no parameter `{name}`"
            if extra:
                return f"{text}. Expected `{name}`, found `{extra[0]}`."
            if re.search(r"\.\d+\.", name):
                return f"{text}. Is a layer missing, or in a plain list and not an nn.ModuleList?"
            return f"{text}. It counts only as an nn.Parameter, or inside a registered layer."
        if got[name] == shape:
            continue
        if not got[name].startswith("["):
            return f"In {owner}, `{name}` and `{got[name]}` are one parameter. Each needs its own."
        if not shape.startswith("["):
            return f"In {owner}, `{name}` and `{shape}` should be one and the same parameter."
        return f"In {owner}, `{name}` has shape {got[name]}, and should have {shape}."
    name = f" `{extra[0]}`" if extra else ""
    return f"{owner} has a parameter{name} that the stub does not ask for."
