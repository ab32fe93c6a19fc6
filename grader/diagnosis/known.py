"""Recognising a known mistake by what it does, whatever the code looks like."""

import re
from typing import Literal

import numpy as np

from grader.judge.compare import Mismatch, Problem, difference
from grader.judge.keys import AnswerKey, Symptom
from grader.protocol.outcomes import Failure, Observation
from grader.verdicts.findings import Recognised

NEARER = 4  # times
# How alike two problems in one test are. Only equal wrong numbers cannot be a coincidence.
Likeness = Literal["same numbers", "same symptom", "both raise", "different"]


def recognise(
    problems: dict[str, Problem | None], key: AnswerKey, calls: set[str]
) -> Recognised | None:
    """`problems` holds every test of one task, in order, with None for those that passed.

    `calls` is what the task takes from other files. A mistake in there would not be its own.
    """
    possible = [mistake.name for mistake in key.mistakes([]) if calls.isdisjoint(mistake.through)]
    # Running every mistake on every test is slow, and one test rules most of them out.
    first = next(test for test in problems if problems[test])
    suspects = [
        mistake.name
        for mistake in key.mistakes([first], possible)
        if _likeness(problems[first], mistake.symptoms.get(first), mistake.raises) != "different"
    ]
    matches, earlier = [], set()
    for mistake in key.mistakes(list(problems), suspects):
        theirs = {test: mistake.symptoms.get(test) for test in problems}
        failing = [test for test in problems if problems[test] or theirs[test]]
        likeness = [_likeness(problems[test], theirs[test], mistake.raises) for test in failing]
        whole, numbers = "different" not in likeness, likeness.count("same numbers")
        if mistake.through:  # these tests were not written to tell it from other mistakes
            earlier.add(mistake.name)
            if not numbers:
                continue
        if whole and (numbers or "both raise" not in likeness):
            matches.append(
                (1, numbers, Recognised(mistake.name, mistake.message, numbers > 0, True))
            )
        elif likeness[0] == "same numbers":
            matches.append((0, numbers, Recognised(mistake.name, mistake.message, False, False)))
    top = max((match[:2] for match in matches), default=None)
    best = [match[2] for match in matches if match[:2] == top]
    if len(best) > 1 and best[0].cause in earlier:
        best[0].certain = False
    return best[0] if best else None


def _likeness(ours: Problem | None, theirs: Symptom | None, raises: str) -> Likeness:
    if isinstance(ours, Failure) and theirs and theirs.failure and ours.kind == theirs.failure.kind:
        alike = re.search(raises, ours.text) if raises else ours.text == theirs.failure.text
        return "same symptom" if alike else "both raise"
    if not (isinstance(ours, Mismatch) and theirs and theirs.seen):
        return "different"
    if ours.index != theirs.index or difference(theirs.seen, ours.actual):
        return "different"
    if ours.kind in ("values", "shape") and ours.actual.array:
        values = ours.actual.array.values
        if values.any() and np.isfinite(values).all() and (values.size < 2 or np.ptp(values) > 0):
            return "same numbers" if _is_nearer(ours, theirs.seen) else "same symptom"
    return "same symptom"


def _is_nearer(ours: Mismatch, theirs: Observation) -> bool:
    """Than to the right values, by far. Two small errors are within the tolerance of each other."""
    assert ours.actual.array and ours.expected.array and theirs.array
    got, right = ours.actual.array.values, ours.expected.array.values
    if ours.kind == "shape":
        return True
    return bool(NEARER * np.abs(got - theirs.array.values).sum() <= np.abs(got - right).sum())
