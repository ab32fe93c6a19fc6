"""Clearing later lines: if a right value in place of a wrong one mends the result, they are sound."""

import ast
import collections
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from grader.blame.graph import Evaluation, Graph
from grader.blame.rightness import RightValues, is_same, turned
from grader.blame.trials import Change, Trials
from grader.blame.walk import Stretch, is_read, makers
from grader.protocol.arrays import Array
from grader.protocol.flow import Value
from grader.protocol.jobs import GIVEN

MOST = 5  # right values to try in one place


@dataclass
class Transplant:
    evaluations: list[Evaluation]  # of one expression
    given: list[Array]  # what each should have been


def earliest(
    stretch: Stretch, graph: Graph, right: RightValues, trials: Trials, any_shape: bool
) -> Transplant | None:
    """The first expression whose value is all that stands in the way."""
    runs: dict[ast.AST, list[Evaluation]] = collections.defaultdict(list)
    for evaluation in graph.evaluations:
        runs[evaluation.node].append(evaluation)
    lacking, changes = _lacking(graph, right), []
    for node in _places(stretch, graph):
        own = {number: e.value for number, e in enumerate(runs[node]) if e.at == graph.at}
        options = (given for values in lacking for given in _fittings(own, values, False))
        reshaped = (given for values in lacking for given in _fittings(own, values, any_shape))
        chosen = [*itertools.islice(options, MOST)]
        chosen += itertools.islice((g for g in reshaped if any_shape and g not in chosen), MOST)
        changes += [Change(node, f"{GIVEN}({graph.syntax.text(node)})", given=g) for g in chosen]
    if not (found := trials.first_to_help(changes)):
        return None
    return Transplant([runs[found.node][number] for number in found.given], [*found.given.values()])


def _places(stretch: Stretch, graph: Graph) -> Iterator[ast.expr]:
    """Each value once, where it is first made. A right one may be unfinished, so those count too."""
    before = [e for used, _ in stretch.edge if is_read(used) for e in [*makers(used), used]]
    before = [e for e in before if e.value.kind == "tensor" and not e.is_cleared and e.inputs]
    seen: set[object] = set()
    for evaluation in sorted([*before, *stretch.suspects], key=lambda e: e.index):
        node, value = evaluation.node, evaluation.value
        is_stored = not isinstance(graph.syntax.parents[node], ast.expr)
        is_new = node not in seen and (id(value) not in seen or is_stored)
        if isinstance(node, ast.expr) and value.sums and evaluation.at == graph.at and is_new:
            seen |= {node, id(value)}
            yield node


def _lacking(graph: Graph, right: RightValues) -> list[list[Value]]:
    """The values of each right expression that the code did not come to."""
    made: dict[int, dict[int, Value]] = collections.defaultdict(dict)
    for evaluation in graph.evaluations:
        if evaluation.at == graph.at and (value := evaluation.value).sums:
            made[math.prod(value.shape)][id(value)] = value
    by_source: dict[int, list[Value]] = collections.defaultdict(list)
    for known in right.known:
        if known.at == graph.at and (known.value.array or known.value.kind == "number"):
            by_source[known.source].append(known.value)

    def is_made(value: Value) -> bool:
        return any(is_same(own, value) for own in made[math.prod(value.shape)].values())

    def gist(values: list[Value]) -> str:
        return repr([(value.shape, [f"{part:.4g}" for part in value.sums]) for value in values])

    distinct = {gist(values): values for values in by_source.values()}
    return [values for values in distinct.values() if not all(map(is_made, values))]


def _fittings(own: dict[int, Value], right: list[Value], any_shape: bool) -> Iterator[dict[int, Array]]:
    """Ways to give each evaluation of an expression its part of some right values."""
    [first, *_] = own.values()
    if first.kind != right[0].kind or (first.dtype == "bool") != (right[0].dtype == "bool"):
        return
    arrays = [value.array.values if value.array else np.array(value.sums[0]) for value in right]
    shares = [arrays] if len(own) == len(right) else [[a] for a in arrays[:MOST]] * (len(own) == 1)
    if len(own) > len(right) == 1:  # a loop over heads, say
        shares = [[*np.moveaxis(arrays[0], n, 0)] for n, s in enumerate(right[0].shape) if s == len(own)]
    for share in shares:
        pairs = zip(own.values(), share, strict=True)
        for forms in zip(*(_forms(mine.shape, a, any_shape) for mine, a in pairs), strict=False):
            yield {n: Array(list(f.shape), f.tobytes()) for n, f in zip(own, forms, strict=True)}


def _forms(shape: list[int], values: np.ndarray, any_shape: bool) -> list[np.ndarray]:
    """The right values, with their axes as the code has them."""
    if any_shape:
        return [values]
    regrouped = [values.reshape(shape)] if values.size == math.prod(shape) else []
    return list(turned(values, shape)) or regrouped
