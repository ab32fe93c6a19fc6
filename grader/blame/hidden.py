"""Where a fault can hide behind values that look right."""

import ast
from collections.abc import Callable

from grader.blame.graph import Evaluation, Graph
from grader.blame.rightness import Match
from grader.blame.roles import holds_tensors
from grader.blame.syntax import JUMPS, is_plain
from grader.blame.walk import Matcher, Stretch, is_read, makers, walk_back
from grader.protocol.flow import Value


def bounds(stretch: Stretch, match: Matcher, graph: Graph) -> list[Evaluation]:
    """If each turn of a loop is right and what is made of them is not, it may have too few."""
    ended = {
        loop
        for used, user in stretch.edge
        if holds_tensors(used)
        for maker in makers(used, user)
        for loop in graph.loops_around(maker) - graph.loops_around(user)
    }
    heads = [
        e
        for e in {e.node: e for e in graph.evaluations if e.at == graph.at}.values()
        if graph.syntax.parents[e.node] is e.statement
        if isinstance(e.statement, ast.For | ast.While) or _leaves(e.statement)
        if graph.loops_around(e) & ended
    ]
    found = walk_back(heads, lambda e: Match.EXACT if e.value.kind == "tensor" else Match.NONE)
    odd = [e for e in heads if e.value.kind == "numbers" and not match(e)]
    sums = [e for e in reversed(found.suspects) if _computes(e)]
    return [*sums[:1], *odd, *sums]


def _computes(evaluation: Evaluation) -> bool:
    is_count = evaluation.value.kind == "number" and not is_plain(evaluation.statement)
    return isinstance(evaluation.node, ast.BinOp | ast.Compare) or is_count


def _leaves(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and isinstance(statement.body[-1], JUMPS)


def other_masks(stretch: Stretch, graph: Graph) -> list[Evaluation]:
    """Hiding more with one mask can make up for hiding too little with another."""
    return [
        other
        for mask in stretch.mended
        for other in graph.frames[mask.frame].evaluations
        if mask.value.dtype == other.value.dtype == "bool" and not is_read(other)
    ]


def beyond(stretch: Stretch, match: Matcher, counts: Callable[[Value], bool]) -> list[Evaluation]:
    """The suspects, last first, if only some kinds of right value stop the walk."""
    wider = walk_back(stretch.suspects, lambda e: match(e) if counts(e.value) else Match.NONE)
    return wider.suspects[::-1]


def unvouched(stretch: Stretch, match: Matcher) -> list[Evaluation]:
    """Work that led to the stretch, and made only small numbers or values unlike right ones."""
    slice_ = walk_back(stretch.suspects, lambda _: Match.NONE).suspects
    results = (e for e in slice_ if e.node is getattr(e.statement, "value", None))
    unlike = [e for e in results if (e.value.sums or e.items) and not match(e)]
    found = [*behind_numbers(stretch, match), *unlike]
    return [e for e in found if not (e.is_cleared or is_plain(e.statement))]


def behind_numbers(stretch: Stretch, match: Matcher) -> list[Evaluation]:
    """A small number is often right by chance."""
    return beyond(stretch, match, lambda value: value.kind in ("tensor", "layer"))
