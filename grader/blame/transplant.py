"""If a right value in place of a wrong one mends the result, all later lines are sound."""

import ast
import collections
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from grader.blame.graph import UNSEEN, Evaluation, Graph
from grader.blame.rightness import RightValues, is_same, turned
from grader.blame.trials import Change, Trials
from grader.blame.walk import Stretch
from grader.protocol.arrays import Array
from grader.protocol.flow import Value, sums_of
from grader.protocol.jobs import GIVEN

MOST = 4  # right values to try in one place


@dataclass
class Transplant:
    evaluation: Evaluation  # the first that it changed
    given: Array


def earliest(
    stretch: Stretch, graph: Graph, right: RightValues, trials: Trials, any_shape: bool
) -> list[Transplant]:
    """The first expression whose value is all that stands in the way, and any rival to it."""
    runs: dict[ast.AST, list[Evaluation]] = collections.defaultdict(list)
    for evaluation in graph.evaluations:
        runs[evaluation.node].append(evaluation)
    lacking, changes = _lacking(graph, right), []
    for place in _places(stretch, graph):
        node, is_edge = place.node, place not in stretch.suspects
        own = {number: e.value for number, e in enumerate(runs[node]) if e.at == graph.at}
        options = (given for values in lacking for given in _fittings(own, values, False))
        chosen = [*itertools.islice(options, MOST)]
        if any_shape or is_edge:
            reshaped = (given for values in lacking for given in _fittings(own, values, True))
            chosen += itertools.islice((g for g in reshaped if g not in chosen), MOST // 2 + 1)
        if (
            place.value.kind == "number"
            and place.value.dtype == "int"
            and len(own) == 1
            and _is_stored(node, graph)
        ):
            chosen += (g for g in _other_counts(own, right, graph.at) if g not in chosen)
        changes += [Change(node, f"{GIVEN}({graph.syntax.text(node)})", given=g) for g in chosen]
    found: list[Transplant] = []
    changes = changes[: max(trials.left // 2, 9 * MOST)]
    while len(found) < 2 and (change := trials.first_to_help(changes)):
        made = [Transplant(runs[change.node][n], given) for n, given in change.given.items()]
        found.append(first := next((one for one in made if _changes(one)), made[0]))
        # A right value in one branch can make up for a fault in another beside it.
        later = {e.statement for e in _built_on(first.evaluation, graph)}
        changes = [
            c for c in changes[changes.index(change) :] if runs[c.node][0].statement not in later
        ]
        changes = changes[: 3 * MOST]
    return found


def _other_counts(own: dict[int, Value], right: RightValues, at: int) -> list[dict[int, Array]]:
    """A whole number may be one that right code has too, and still not the one for this place."""
    [(turn, value)] = own.items()
    known = (r.value for r in right.known if r.at == at and r.is_named)
    counts = {v.sums[0] for v in known if v.kind == "number" and v.dtype == "int"} | {0, 1}
    nearest = sorted(counts - {value.sums[0]}, key=lambda count: abs(count - value.sums[0]))
    return [{turn: Array([], np.float64(count).tobytes())} for count in nearest[: 2 * MOST]]


def _is_stored(node: ast.AST, graph: Graph) -> bool:
    return not isinstance(graph.syntax.parents[node], ast.expr | ast.keyword)


def _built_on(first: Evaluation, graph: Graph) -> set[Evaluation]:
    found = {first}
    for evaluation in graph.evaluations[first.index :]:
        sources = [*evaluation.inputs, *evaluation.returned]
        if found.intersection(
            [*sources, *(e for link in sources if link.value is UNSEEN for e in link.inputs)]
        ):
            found.add(evaluation)
    return found


def _changes(transplant: Transplant) -> bool:
    own, given = transplant.evaluation.value, transplant.given
    sums = sums_of(given.values) if own.kind == "tensor" else given.values.ravel().tolist()
    return not is_same(own, replace(own, shape=given.shape, sums=sums))


def _places(stretch: Stretch, graph: Graph) -> Iterator[Evaluation]:
    """Each value once, where it is first made. A right one counts too: it may be unfinished."""
    made = stretch.before()
    before = [e for e in made if e.value.kind == "tensor" or isinstance(e.node, ast.Constant)]
    counts = [e for e in made if e.value.kind == "number" and _is_stored(e.node, graph)]
    before = [*before[: 2 * MOST], *counts[:MOST]]
    seen: set[object] = set()
    wrong = [e for e in stretch.suspects if e.value.sums and e.at == graph.at]
    # The first wrong line is the likeliest, and its turn must come before the trials run out.
    first = [e for e in wrong if e.statement is wrong[0].statement]
    for evaluation in [*first, *sorted([*before, *wrong], key=lambda e: e.index)]:
        node, value = evaluation.node, evaluation.value
        is_stored = _is_stored(node, graph)
        is_new = node not in seen and (id(value) not in seen or is_stored or evaluation in before)
        is_new &= not isinstance(evaluation.statement, ast.If | ast.While)  # it would change course
        if isinstance(node, ast.expr) and value.sums and evaluation.at == graph.at and is_new:
            seen |= {node, id(value)}
            yield evaluation


def _lacking(graph: Graph, right: RightValues) -> list[list[Value]]:
    """The values of each right expression that the code did not come to."""
    made: dict[int, dict[int, Value]] = collections.defaultdict(dict)
    for evaluation in graph.evaluations:
        if evaluation.at == graph.at and (value := evaluation.value).sums:
            made[math.prod(value.shape)][id(value)] = value
    by_source: dict[int, list[Value]] = collections.defaultdict(list)
    for known in right.known:
        is_whole = known.value.array or known.value.kind == "number"
        is_whole = is_whole and known.value.sums not in ([0], [1])  # which help by chance
        if known.at == graph.at and known.turn is not None and is_whole:
            by_source[known.turn].append(known.value)

    def is_made(value: Value) -> bool:
        return any(is_same(own, value) for own in made[math.prod(value.shape)].values())

    def gist(values: list[Value]) -> str:
        return repr([(value.shape, [f"{part:.4g}" for part in value.sums]) for value in values])

    distinct = {gist(values): values for _, values in sorted(by_source.items())}
    return [values for values in distinct.values() if not all(map(is_made, values))]


def _fittings(
    own: dict[int, Value], right: list[Value], any_shape: bool
) -> Iterator[dict[int, Array]]:
    """Ways to give each evaluation of an expression its part of some right values."""
    [first, *_] = own.values()
    are_masks = {value.dtype == "bool" for value in (first, right[0]) if value.dtype}
    is_alike = first.kind == right[0].kind and len(are_masks) < 2
    if not (is_alike or (any_shape and first.kind == "number")):
        return
    arrays = [value.array.values if value.array else np.array(value.sums[0]) for value in right]
    shares = [arrays] if len(own) == len(right) else [[a] for a in arrays[:MOST]] * (len(own) == 1)
    if len(own) > len(right) == 1:  # a loop over heads, say
        shares = [
            [*np.moveaxis(arrays[0], n, 0)] for n, s in enumerate(right[0].shape) if s == len(own)
        ]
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
