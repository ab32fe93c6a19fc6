"""The step trace: which of the reference's named steps a submission also computed.

Steps are recognised by their values, so names, axis order and style make no difference.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from grader.diagnosis.patterns import LOOSE, axis_orders, constant_factor, same
from grader.judge.compare import close
from grader.protocol.outcomes import Observation, Step, TracedTensor
from grader.verdicts.findings import StepName, WrongStep
from grader.verdicts.places import Place

STRICTEST = 5e-5
MIN_PIECE = 4  # values; fewer could match by chance


@dataclass
class _Sighting:
    index: int  # in the learner's trace
    in_place: bool  # False: the right numbers, wrongly arranged


def first_wrong_step(
    steps: list[Step],
    trace: list[TracedTensor],
    result: Observation,
    place: Callable[[int], Place | None],
) -> WrongStep | None:
    """The last right step and the first wrong one. `result` is what was expected in the end."""
    if not steps or not trace:
        return None
    ordered = [np.sort(made.array.values, axis=None) for made in trace]
    # Stricter than the result, or a small error would first show a step too late.
    tolerance = max(result.tolerance / 4, STRICTEST)
    sightings = [_look_for(step, steps, trace, ordered, tolerance) for step in steps]
    right = {i: seen for i, seen in enumerate(sightings) if seen and seen.in_place}
    # Right code may skip a step. It is excused if something computed from it is right.
    excused = {earlier for i in right for earlier in steps[i].after}
    unmatched = [i for i in range(len(steps)) if i not in right and i not in excused]
    wrong = [i for i in unmatched if sightings[i] or _would_be_seen(steps[i], steps, trace)]
    if not wrong and not right:
        return None
    first = wrong[0] if wrong else len(steps)
    clue, factor = sightings[first] if wrong else None, 1.0
    if wrong and not clue:
        # If later steps are the same numbers rescaled, the last of them is the one to name.
        for i in wrong:
            scaled = _look_for_multiple(steps[i], trace)
            if not scaled or (clue and not _is_multiple(steps[first], steps[i])):
                break
            first, (clue, factor) = i, scaled

    sources = steps[first].after if first < len(steps) else list(right)
    before = [i for i in sources if i in right] or [i for i in right if i < first]
    start = right[max(before)].index if before else -1
    last_right = (_name(steps, max(before)), place(trace[start].line)) if before else None
    name = _name(steps, first) if wrong else StepName(result.label)
    if clue:
        at = place(trace[clue.index].line)
        return WrongStep(name, last_right, at, "misplaced" if factor == 1 else "scaled", factor)
    if not wrong:
        return WrongStep(name, last_right, place(trace[-1].line))
    # The likeliest line: the next to make something of this shape that is no right step.
    known = {j for i in right for j in _holders(steps[i].array.values, ordered, tolerance, True)}
    later = [made for j, made in enumerate(trace) if j > start and j not in known]
    values = steps[first].array.values
    shapes = [_axes(part) for part in [values, *(piece for piece, _ in _pieces(values))]]
    fitting = (m.line for shape in shapes for m in later if _axes(m.array.values) == shape)
    return WrongStep(name, last_right, place(next(fitting, 0)))


def _axes(values: np.ndarray) -> list[int]:
    return sorted(values.squeeze().shape)


def _name(steps: list[Step], index: int) -> StepName:
    repeats = [i for i, step in enumerate(steps) if step.name == steps[index].name]
    return StepName(steps[index].name, repeats.index(index) + 1, len(repeats))


def _rearranges(step: Step, steps: list[Step]) -> bool:
    """Whether the step only moves an earlier one's numbers, which code may do in other ways."""
    ordered = np.sort(step.array.values, axis=None)
    return any(same(np.sort(steps[i].array.values, axis=None), ordered) for i in step.after)


def _would_be_seen(step: Step, steps: list[Step], trace: list[TracedTensor]) -> bool:
    """Whether not finding the step says anything. Code may work in pieces, or in plain Python."""
    values = step.array.values
    sizes = {values.size} | {first.size for first, _ in _pieces(values)}
    return not _rearranges(step, steps) and any(made.array.values.size in sizes for made in trace)


def _pieces(values: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The first and last slice that a loop over one or two axes, such as heads, would make."""
    for count in 1, 2:
        for axes in itertools.combinations(range(values.ndim), count):
            turned = np.moveaxis(values, axes, range(count))
            if values.size > turned[(0,) * count].size >= MIN_PIECE:
                yield turned[(0,) * count], turned[(-1,) * count]


def _holders(
    values: np.ndarray, ordered: list[np.ndarray], tolerance: float, repeats: bool = False
) -> list[int]:
    """The tensors that hold just these numbers, in any order, or with each repeated alike."""
    numbers = np.sort(values, axis=None)
    sized = [(i, o) for i, o in enumerate(ordered) if o.size % numbers.size == 0]
    return [
        i
        for i, other in sized
        if (repeats or other.size == numbers.size)
        and same(numbers.repeat(other.size // numbers.size), other, tolerance)
    ]


def _look_for(
    step: Step,
    steps: list[Step],
    trace: list[TracedTensor],
    ordered: list[np.ndarray],
    tolerance: float,
) -> _Sighting | None:
    wanted = step.array.values
    holders = _holders(wanted, ordered, tolerance, repeats=True)
    fits = {i: axis_orders(wanted, trace[i].array.values) for i in holders}
    verdicts = {
        i: any(same(wanted, t, max(tolerance, LOOSE)) for t in turned)
        for i, turned in fits.items()
        if turned
    }
    if verdicts:
        # A later reshape can spoil numbers that were in place, so the last word counts.
        in_place = verdicts[max(verdicts)]
        if not in_place and _kinds_of_value(wanted) < MIN_PIECE:
            return None  # a mask, say, can hold the same numbers by chance
        return _Sighting(min(i for i in verdicts if verdicts[i] == in_place), in_place)
    if _rearranges(step, steps):
        return None
    if holders:
        return _Sighting(holders[0], True)
    for first, last in _pieces(wanted):
        found = [piece.any() and _holders(piece, ordered, tolerance) for piece in (first, last)]
        if found[0] and found[1]:
            return _Sighting(found[1][0], True)
    return None


def _kinds_of_value(values: np.ndarray) -> int:
    numbers = np.sort(values, axis=None)
    return 1 + int(np.sum(~close(numbers[:-1], numbers[1:], LOOSE)))


def _is_multiple(step: Step, other: Step) -> bool:
    first, second = step.array.values, other.array.values
    return first.shape == second.shape and constant_factor(first, second) is not None


def _look_for_multiple(step: Step, trace: list[TracedTensor]) -> tuple[_Sighting, float] | None:
    wanted = step.array.values
    for index in reversed(range(len(trace))):
        for turned in axis_orders(wanted, trace[index].array.values):
            if (factor := constant_factor(wanted, turned)) and abs(factor - 1) > LOOSE:
                return _Sighting(index, False), factor
    return None


def during_call(steps: list[Step], index: int) -> list[Step]:
    """The steps of the call that led to observation `index`, renumbered from 0."""
    at = max((step.at for step in steps if step.at <= index), default=-1)
    kept = {old: new for new, old in enumerate(i for i, s in enumerate(steps) if s.at == at)}
    return [
        Step(steps[i].name, at, steps[i].array, [kept[j] for j in steps[i].after if j in kept])
        for i in kept
    ]
