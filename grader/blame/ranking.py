"""Which lines of a stretch to name, when no repair proves any one of them."""

import ast
from dataclasses import dataclass

from grader.blame.graph import UNSEEN, Evaluation, Graph
from grader.blame.rightness import Match, RightValues
from grader.blame.syntax import Branching, is_plain, lines_of
from grader.blame.walk import Matcher, Stretch, walk_back
from grader.blame.waste import wasted

FEW = 3  # lines


@dataclass
class Suspects:
    likely: list[Evaluation]  # they made the wrong values
    possible: list[Evaluation]  # they may have left something undone. The likeliest is first

    def lines(self) -> set[int]:
        lines = lines_in(self.likely)
        is_long = len(lines) > FEW
        for evaluation in self.possible:
            more = lines | lines_in([evaluation])
            lines = more if is_long or len(more) <= FEW or not lines else lines
        return lines


def lines_in(evaluations: list[Evaluation]) -> set[int]:
    return {n for e in evaluations for n in ([e.raised_at] if e.raised_at else lines_of(e.node))}


def with_all_between(lines: set[int], graph: Graph) -> set[int]:
    """A long stretch is read from top to bottom, so it has no gaps within a function."""
    found = set()
    for function in {frame.function for frame in graph.frames}:
        if isinstance(function, ast.FunctionDef):
            own = [n for n in lines if function.lineno <= n <= (function.end_lineno or 0)]
            found |= {*range(min(own), max(own) + 1)} if own else set()
    return lines | {n for n in found if graph.syntax.source.line(n)[:1] not in ("", "#")}


def rank(stretch: Stretch, match: Matcher, graph: Graph, right: RightValues) -> Suspects:
    def by_tensors(evaluation: Evaluation) -> Match:
        """A small number is often right by chance."""
        return match(evaluation) if evaluation.value.kind in ("tensor", "layer") else Match.NONE

    def is_sound_elsewhere(call: Evaluation) -> bool:
        returns = {e.node for e in call.returned}
        return any(e.node in returns and match(e) >= Match.TURNED for e in graph.evaluations)

    def is_weak(evaluation: Evaluation) -> bool:
        """Whether its not matching says little."""
        statement = evaluation.statement
        if isinstance(statement, ast.If):  # it only let the line run that raised
            return bool(graph.outcome.failure) and statement not in deciding
        whole = graph.frames[evaluation.frame].latest.get(getattr(statement, "value", statement))
        is_own_layer = whole and whole.value.kind == "layer" and not whole.value.dtype
        return bool(whole and whole.at < graph.at and is_own_layer) or bool(
            whole and whole.value.sums == [0]
        )

    deciding = {e.statement for e in stretch.suspects if e.value is UNSEEN}
    working = [e for e in stretch.suspects if not is_plain(e.statement)]
    weak = list(filter(is_weak, working))
    likely = [e for e in working if e not in weak] or weak
    likely += [e for e in stretch.suspects if e.raised_at or e in stretch.last]
    plain = [e for e in reversed(stretch.suspects) if is_plain(e.statement) and e not in likely]
    waste = wasted(graph)
    if waste and len(lines_in(waste)) < FEW < len(lines_in(likely)):
        # The fault is in the wasted work, or in a later line that should have used it.
        return Suspects(waste, sorted(likely, key=lambda e: e.node.lineno < waste[0].node.lineno))
    likely += waste[:1]
    before = stretch.before()
    tensors = [e for e in before if e.value.kind == "tensor" or e.items or e.value is UNSEEN]
    tensors = [
        e for e in tensors if e.value is not UNSEEN or not isinstance(e.statement, Branching)
    ]
    unfinished = [e for e in before if (e.value.sums or e.value.setup) and not right.is_named(e)]
    aliases = [e for e in [*tensors, *plain] if e.value.kind == "tensor"] + unfinished
    aliases += [e for e in plain if e.value.kind == "number" and _is_set_once(e, graph)]
    likely += [e for e in aliases if _is_alias(e)][:1]
    numbers = list(reversed(walk_back(stretch.suspects, by_tensors).suspects))
    possible = [
        *(e for e in plain if isinstance(e.statement, ast.For) and e.value.kind == "numbers"),
        *(e for e in unfinished if not _unpacks(e.statement)),
        *filter(is_sound_elsewhere, stretch.calls),
        *(e for e in plain if isinstance(e.statement, ast.Assign) and not _unpacks(e.statement)),
        *tensors,
        *(e for e in numbers if not is_plain(e.statement) and not isinstance(e.statement, ast.If)),
        *weak,
        *(e for e in [*numbers, *before] if _is_alias(e)),
        *(e for e in [*plain, *numbers, *before] if not _unpacks(e.statement)),
    ]
    if len(lines_in([*likely, *possible])) < FEW:  # whole numbers are often right by chance
        wide = walk_back(
            stretch.suspects, lambda e: match(e) if "float" in e.value.dtype else Match.NONE
        )
        possible += [
            e
            for e in reversed(wide.suspects)
            if e.value.kind == "tensor" and not is_plain(e.statement)
        ]
    return Suspects(likely, possible if likely or possible else [*plain, *stretch.calls])


def _is_alias(evaluation: Evaluation) -> bool:
    """As in `residual = x` or `count = 0`."""
    is_stored = isinstance(evaluation.statement, ast.Assign) and not _unpacks(evaluation.statement)
    return (
        is_stored
        and isinstance(evaluation.node, ast.Name | ast.Constant)
        and is_plain(evaluation.statement)
    )


def _is_set_once(evaluation: Evaluation, graph: Graph) -> bool:
    """Unlike a counter, or a sum that starts at 0."""
    stores = graph.frames[evaluation.frame].stores.values()
    return any(store == [evaluation] for store in stores)


def _unpacks(statement: ast.stmt) -> bool:
    """As in `B, T, D = x.shape`, or `self.eps = eps`."""
    match statement:
        case ast.Assign(targets=[ast.Tuple()], value=ast.Attribute() | ast.Call()):
            return is_plain(statement)
        case ast.Assign(targets=[ast.Attribute(attr=stored)], value=ast.Name(id=name)):
            return stored == name
    return False
