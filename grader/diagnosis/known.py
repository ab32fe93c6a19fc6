"""Recognising a known mistake by what it does, whatever the code looks like."""

import re
from typing import Literal

import numpy as np

from grader.judge.compare import Mismatch, Problem, difference
from grader.judge.keys import AnswerKey, Symptom
from grader.protocol.outcomes import Failure
from grader.verdicts.findings import Recognised

# How alike two problems in one test are. Only equal wrong numbers cannot be a coincidence.
Likeness = Literal["same numbers", "same symptom", "both raise", "different"]


def recognise(problems: dict[str, Problem | None], key: AnswerKey) -> Recognised | None:
    """`problems` holds every test of one task, in order, with None for those that passed."""
    # Running every mistake on every test is slow, and one test rules most of them out.
    first = next(test for test in problems if problems[test])
    suspects = [
        mistake.name
        for mistake in key.mistakes([first])
        if _likeness(problems[first], mistake.symptoms.get(first), mistake.raises) != "different"
    ]
    matches = []
    for mistake in key.mistakes(list(problems), suspects):
        theirs = {test: mistake.symptoms.get(test) for test in problems}
        failing = [test for test in problems if problems[test] or theirs[test]]
        likeness = [_likeness(problems[test], theirs[test], mistake.raises) for test in failing]
        whole, numbers = "different" not in likeness, likeness.count("same numbers")
        if whole and (numbers or "both raise" not in likeness):
            matches.append(
                (1, numbers, Recognised(mistake.name, mistake.message, numbers > 0, True))
            )
        elif likeness[0] == "same numbers":
            matches.append((0, numbers, Recognised(mistake.name, mistake.message, False, False)))
    return max(matches, key=lambda match: match[:2])[2] if matches else None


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
            return "same numbers"
    return "same symptom"
