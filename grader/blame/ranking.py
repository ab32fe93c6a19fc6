"""Which lines of a stretch to name, when no repair proves any one of them."""

import ast
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from grader.blame.graph import UNSEEN, Evaluation, Graph
from grader.blame.rightness import Match, RightValues
from grader.blame.syntax import JUMPS, Branching, is_plain, lines_of
from grader.blame.walk import Matcher, Stretch, is_read, makers, walk_back
from grader.blame.waste import wasted
from grader.protocol.flow import Value

FEW = 3  # lines


@dataclass
class Suspects:
    likely: list[Evaluation]  # they made the wrong values
    possible: list[Evaluation]  # they may have left something undone. The likeliest is first
    uncleared: list[Evaluation]  # these are among the possible, and must not be left out

    def lines(self) -> set[int]:
        others = [*self.uncleared, *self.possible]
        if len(lines_in([*self.likely, *self.uncleared])) > FEW:
            return lines_in([*self.likely, *others])
        return filled(lines_in(self.likely), (lines_in([other]) for other in others))


def filled(lines: set[int], others: Iterable[set[int]]) -> set[int]:
    """With as many of the others as there is room for."""
    for other in others:
        lines = lines | other if len(lines | other) <= FEW or not lines else lines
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
    deciding = {e.statement for e in stretch.suspects if e.value is UNSEEN}
    working = [e for e in stretch.suspects if not is_plain(e.statement)]
    weak = [e for e in working if _says_little(e, deciding, graph)]
    uncleared = [e for e in weak if not isinstance(e.statement, ast.If)]
    weak += [e for e in working if _collects(e.statement, graph) or _hands_on(e.statement, graph)]
    likely = [e for e in working if e not in weak] or weak
    likely += [e for e in stretch.suspects if e.raised_at or e in stretch.last]
    plain = [e for e in reversed(stretch.suspects) if is_plain(e.statement) and e not in likely]

    uncleared += [e for e in plain if _is_set(e) and e.value.kind in ("code", "items")]

    waste = wasted(graph)
    if waste and len(lines_in(waste)) < FEW < len(lines_in(likely)):
        # The fault is in the wasted work, or in a later line that should have used it.
        return Suspects(waste, sorted(likely, key=lambda e: e.node.lineno < waste[0].node.lineno), [])
    likely += waste[:1]

    # A right value may still be unfinished, above all if it is only an older one renamed.
    before = stretch.before()
    tensors = list(filter(_holds_tensors, before))
    unfinished = [e for e in before if (e.value.sums or e.value.setup) and not right.is_named(e)]
    renamed = [e for e in [*tensors, *plain] if e.value.kind == "tensor"] + unfinished
    renamed += [e for e in plain if e.value.kind == "number" and _is_set_once(e, graph)]
    likely += list(filter(_is_alias, renamed))[:1]

    # A small number, or a tensor of whole numbers, is often right by chance.
    numbers = _beyond(stretch, match, lambda value: value.kind in ("tensor", "layer"))
    possible = [
        *filter(_picks, stretch.takers),
        *_bounds(stretch, match, graph),
        *_other_masks(stretch, graph),
        *(call for call in stretch.calls if _is_sound_elsewhere(call, match, graph)),
        *(e for e in plain if isinstance(e.statement, ast.For) and e.value.kind == "numbers"),
        *(e for e in unfinished if not (_unpacks(e.statement) or is_plain(e.statement) and isinstance(e.statement, ast.For))),
        *(e for e in plain if isinstance(e.statement, ast.Assign) and not _unpacks(e.statement)),
        *tensors,
        *(e for e in numbers if not is_plain(e.statement) and not isinstance(e.statement, ast.If)),
        *weak,
        *(e for e in [*numbers, *before] if _is_alias(e)),
        *(e for e in [*plain, *numbers, *before] if not _unpacks(e.statement)),
    ]
    possible.sort(key=lambda e: _hands_on(e.statement, graph))
    if len(lines_in([*likely, *possible])) < FEW:
        indices = _beyond(stretch, match, lambda value: "float" in value.dtype)
        possible += [e for e in indices if e.value.kind == "tensor" and not is_plain(e.statement)]
    return Suspects(likely, possible if likely or possible else [*plain, *stretch.calls], uncleared)


def _collects(statement: ast.stmt, graph: Graph) -> bool:
    """As in `parts = []`, or `parts.append(part)` whatever happens."""
    match getattr(statement, "value", None):
        case ast.List(elts=[]) | ast.Dict(keys=[]):
            return True
        case ast.Call(func=ast.Attribute(attr="append"), args=[ast.Name()]):
            return isinstance(graph.syntax.parents[statement], ast.For | ast.While) and not any(
                isinstance(node, ast.If) for node in ast.walk(graph.syntax.parents[statement])
            )
    return False


def _hands_on(statement: ast.stmt, graph: Graph) -> bool:
    """As in `y = helper(x)`, for a helper of the learner's that has no other caller."""
    match getattr(statement, "value", getattr(statement, "test", None)):
        case ast.Call(func=ast.Name(id=name), args=arguments) if name not in graph.cleared_names:
            source = graph.syntax.source
            is_only = sum(getattr(node, "id", "") == name for node in source.nodes) == 1
            are_names = all(isinstance(argument, ast.Name) for argument in arguments)
            return bool(source.find(name)) and are_names and (is_only or type(statement) is ast.If)
    return False


def _picks(taker: Evaluation) -> bool:
    """Whether it chooses a value's place among others, which no value can show to be wrong."""
    match taker.statement:
        case ast.Return(value=ast.Tuple()) | ast.Assign(targets=[ast.Subscript()]):
            return True
    return bool(taker.items) and not is_read(taker)


def _bounds(stretch: Stretch, match: Matcher, graph: Graph) -> list[Evaluation]:
    """If each turn of a loop is right and what is made of them is not, it may have too few."""
    ended = {
        loop
        for used, user in stretch.edge
        if _holds_tensors(used)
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
    sums = [e for e in reversed(found.suspects) if isinstance(e.node, ast.BinOp | ast.Compare)]
    return [*sums[:1], *odd, *sums]


def _leaves(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and isinstance(statement.body[-1], JUMPS)


def _other_masks(stretch: Stretch, graph: Graph) -> list[Evaluation]:
    """Hiding more with one mask can make up for hiding too little with another."""
    return [
        other
        for mask in stretch.mended
        for other in graph.frames[mask.frame].evaluations
        if mask.value.dtype == other.value.dtype == "bool" and not is_read(other)
    ]


def _beyond(stretch: Stretch, match: Matcher, counts: Callable[[Value], bool]) -> list[Evaluation]:
    """The suspects, last first, if only some kinds of right value stop the walk."""
    wider = walk_back(stretch.suspects, lambda e: match(e) if counts(e.value) else Match.NONE)
    return wider.suspects[::-1]


def _says_little(suspect: Evaluation, deciding: set[ast.stmt], graph: Graph) -> bool:
    """A 0, a layer of the learner's own class, or a condition that only let an error happen."""
    statement = suspect.statement
    if isinstance(statement, ast.If):
        return bool(graph.outcome.failure) and statement not in deciding
    if not (made := graph.frames[suspect.frame].latest.get(getattr(statement, "value", statement))):
        return False
    is_own_layer = made.value.kind == "layer" and not made.value.dtype and made.at < graph.at
    return is_own_layer or made.value.sums == [0]


def _is_sound_elsewhere(call: Evaluation, match: Matcher, graph: Graph) -> bool:
    """Whether the function that it calls gave a right result another time."""
    returns = {e.node for e in call.returned}
    return any(e.node in returns and match(e) >= Match.TURNED for e in graph.evaluations)


def _holds_tensors(evaluation: Evaluation) -> bool:
    if evaluation.value is UNSEEN:  # a change to a list or a tensor, unless it is a condition
        return not isinstance(evaluation.statement, Branching)
    return evaluation.value.kind == "tensor" or bool(evaluation.items)


def _is_set(evaluation: Evaluation) -> bool:
    statement = evaluation.statement
    is_whole = isinstance(statement, ast.Assign) and evaluation.node is statement.value
    return is_whole and not _unpacks(statement)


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
