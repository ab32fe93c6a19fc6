"""The first wrong tensor and what it should have been, cut down for drawing."""

import numpy as np

from grader.blame.search import Search
from grader.judge.compare import Mismatch
from grader.verdicts.walkthrough import Sheet, WrongTensor

ROWS, COLUMNS = 16, 24


def wrong_tensor(search: Search, problem: Mismatch, guilty: set[int]) -> WrongTensor | None:
    expected, got, place = problem.expected.array, problem.actual.array, None
    if (found := next(iter(search.transplants), None)) and found.evaluation.value.array:
        value = found.evaluation.value
        holds = (
            e for e in search.graph.evaluations if any(v is value for v in [e.value, *e.items])
        )
        statement = next((e for e in holds if e.node.lineno in guilty), found.evaluation).statement
        if not guilty.isdisjoint(range(statement.lineno, (statement.end_lineno or 0) + 1)):
            expected, got = found.given, found.evaluation.value.array
            place = search.task.file.place(statement.lineno)
    if not (expected and got and expected.values.size and got.values.size):
        return None
    worst: tuple[int, ...] = ()
    if expected.shape == got.shape:
        with np.errstate(all="ignore"):
            gap = np.where(expected.values == got.values, 0, np.abs(expected.values - got.values))
        if not gap.any():
            return None  # only the dtype or the device differs
        worst = tuple(map(int, np.unravel_index(np.argmax(gap), gap.shape)))
    label = "" if place else problem.expected.label
    return WrongTensor(place, label, _sheet(expected.values, worst), _sheet(got.values, worst))


def _sheet(values: np.ndarray, around: tuple[int, ...]) -> Sheet:
    table = np.atleast_2d(values)
    *index, row, column = (0,) * (table.ndim - len(around)) + around
    top, left = row - row % ROWS, column - column % COLUMNS
    rows = table[tuple(index)][top : top + ROWS, left : left + COLUMNS]
    return Sheet(list(values.shape), index, (top, left), rows.tolist())
