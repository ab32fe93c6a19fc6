"""The step trace: how far a submission follows the reference's named steps."""

from collections.abc import Callable

import numpy as np

from grader.diagnosis.patterns import LOOSE, axis_orders, constant_factor, same
from grader.diagnosis.sightings import Sighting, Trace, is_telling
from grader.protocol.outcomes import Observation, Step, TracedTensor
from grader.verdicts.findings import StepName, WrongStep

STRICTEST = 5e-5


def first_wrong_step(
    steps: list[Step],
    made: list[TracedTensor],
    result: Observation,
    is_unused: Callable[[int], bool],
) -> WrongStep | None:
    """`result` is what was expected in the end. `is_unused` is asked about a line's value."""
    # Stricter than the result, or a small error would first show a step too late.
    tolerance = max(result.tolerance / 4, STRICTEST)
    if not steps or not made or tolerance > LOOSE:  # in half precision, wrong steps match too
        return None
    trace = Trace(made, tolerance, is_unused)
    seen = [_look_for(step, steps, trace) for step in steps]
    telling = [i for i, step in enumerate(steps) if is_telling(step.array.values)]
    proved = {i for i in telling if seen[i] == "right"}
    # Right code may have a step with the other sign, as a loss is to a log-probability.
    absent = (i for i in telling if seen[i] == "absent")
    negated = {i for i in absent if trace.look_for(-steps[i].array.values) == "right"}
    # And it may skip a step, which is excused if something computed from it is right.
    excused = {j for i in proved | negated if _vouches(i, steps) for j in steps[i].after}
    doubtful = [i for i in range(len(steps)) if seen[i] != "right" and i not in excused]
    unsettled = [i for i in _behind(result, steps) if i in doubtful]
    wrong = [i for i in unsettled if seen[i] != "unclear" and i not in negated]
    first = wrong[0] if wrong else len(steps)

    # "Right up to" speaks for every earlier step as well.
    settled = [i for i in sorted(proved) if i < min([*doubtful, first])]
    if not wrong:
        last_right = _name(steps, settled[-1]) if settled else None
        return WrongStep(StepName(result.label), last_right, not unsettled) if proved else None
    before = [i for i in settled if i in steps[first].after] or settled
    last_right = _name(steps, before[-1]) if before else None
    is_first = not any(i in steps[first].after for i in unsettled)
    if (sighting := seen[first]) == "misplaced" or sighting == "unused":
        return WrongStep(_name(steps, first), last_right, is_first, sighting)
    # If later steps are the same numbers rescaled, the last of them is the one to name.
    named, factor = first, None
    for i in (i for i in wrong if seen[i] == "absent"):
        times = _multiple_of(steps[i], made)
        if not times or (factor and not _is_multiple(steps[first], steps[i])):
            break
        named, factor = i, times
    if factor:
        return WrongStep(_name(steps, named), last_right, is_first, "scaled", factor)
    # With nothing right before it, a built-in may just have done this step out of sight.
    return WrongStep(_name(steps, first), last_right, is_first and bool(before))


def _name(steps: list[Step], index: int) -> StepName:
    repeats = [i for i, step in enumerate(steps) if step.name == steps[index].name]
    return StepName(steps[index].name, repeats.index(index) + 1, len(repeats))


def _behind(result: Observation, steps: list[Step]) -> list[int]:
    """The steps that the result may be made from. A call can have other results too."""
    ends = [i for i, step in enumerate(steps) if step.array == result.array]
    return [*steps[ends[-1]].after, ends[-1]] if ends else list(range(len(steps)))


def _look_for(step: Step, steps: list[Step], trace: Trace) -> Sighting:
    values, sources = step.array.values, [steps[i].array.values for i in step.after]
    seen = trace.look_for(values)
    # With these inputs it may do nothing or be all but constant, and wrong code would match too.
    is_idle = values.size > 1 and same(values.min(), values.max())
    if seen in ("right", "unused") and (is_idle or any(same(s, values) for s in sources)):
        return "unclear"
    # Code may move numbers about in other ways, or not at all.
    moves = (same(np.sort(source, axis=None), np.sort(values, axis=None)) for source in sources)
    return "unclear" if seen == "absent" and any(moves) else seen


def _vouches(index: int, steps: list[Step]) -> bool:
    """Whether its being right shows that what it is made from is right."""
    values = steps[index].array.values
    if np.array_equal(values, values.round()):
        return False  # wrong routes lead to the same whole numbers, as wrong offsets to distances
    # A built-in such as var goes round the step that it sums up, though that is needed again later.
    axes = [set(step.array.shape) - {1} for step in steps]
    later = [axes[i] for i, step in enumerate(steps) if index in step.after]
    return not any(axes[index] < axes[i] and axes[i] in later for i in steps[index].after)


def _is_multiple(step: Step, other: Step) -> bool:
    first, second = step.array.values, other.array.values
    return first.shape == second.shape and constant_factor(first, second) is not None


def _multiple_of(step: Step, made: list[TracedTensor]) -> float | None:
    wanted = step.array.values
    for tensor in reversed(made) if is_telling(wanted) else ():
        for turned in axis_orders(wanted, tensor.array.values):
            if (factor := constant_factor(wanted, turned)) and abs(factor - 1) > LOOSE:
                return factor
    return None


def during_call(steps: list[Step], index: int) -> list[Step]:
    """The steps of the call that led to observation `index`, renumbered from 0."""
    at = max((step.at for step in steps if step.at <= index), default=-1)
    kept = {old: new for new, old in enumerate(i for i, s in enumerate(steps) if s.at == at)}
    return [
        Step(steps[i].name, at, steps[i].array, [kept[j] for j in steps[i].after if j in kept])
        for i in kept
    ]
