"""Which lines of a stretch to name, when no repair proves any one of them."""

import ast
from dataclasses import dataclass

from grader.blame.graph import UNSEEN, Evaluation, Graph
from grader.blame.rightness import Match, RightValues
from grader.blame.syntax import is_plain, lines_of
from grader.blame.walk import Matcher, Stretch, walk_back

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

    likely = [
        e for e in stretch.suspects if e.raised_at or e in stretch.last or not is_plain(e.statement)
    ]
    plain = [e for e in reversed(stretch.suspects) if e not in likely]
    likely += {e.node: e for e in graph.evaluations if _is_idle(e) and e.at == graph.at}.values()
    before = stretch.before()
    tensors = [e for e in before if e.value.kind == "tensor" or e.items or e.value is UNSEEN]
    unfinished = [e for e in before if (e.value.sums or e.value.setup) and not right.is_named(e)]
    aliases = [e for e in [*tensors, *plain] if e.value.kind == "tensor"] + unfinished
    aliases += [e for e in plain if e.value.kind == "number" and _is_set_once(e, graph)]
    likely += [e for e in aliases if _is_alias(e)][:1]
    numbers = list(reversed(walk_back(stretch.suspects, by_tensors).suspects))
    possible = [
        *(e for e in unfinished if not _unpacks(e.statement)),
        *filter(is_sound_elsewhere, stretch.calls),
        *(e for e in plain if isinstance(e.statement, ast.Assign) and not _unpacks(e.statement)),
        *tensors,
        *(e for e in numbers if not is_plain(e.statement)),
        *(e for e in [*numbers, *before] if _is_alias(e)),
        *(e for e in [*plain, *numbers, *before] if not _unpacks(e.statement)),
    ]
    return Suspects(likely, possible if likely or possible else [*plain, *stretch.calls])


def _is_idle(evaluation: Evaluation) -> bool:
    """Standing alone, it does nothing, and so it was meant to be more."""
    match evaluation.statement:
        case ast.Expr(value=ast.Name() | ast.Call(func=ast.Name(id="super"))):
            return True
    return False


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
