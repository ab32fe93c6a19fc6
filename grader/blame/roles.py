"""What part a statement plays in its function, as far as that bears on its guilt."""

import ast

from grader.blame.graph import UNSEEN, Evaluation, Graph
from grader.blame.rightness import Match
from grader.blame.syntax import Branching, is_plain
from grader.blame.walk import Matcher, is_read


def says_little(suspect: Evaluation, deciding: set[ast.stmt], graph: Graph) -> bool:
    """A 0, a layer of the learner's own class, or a condition that only let an error happen."""
    statement = suspect.statement
    if isinstance(statement, ast.If):
        return bool(graph.outcome.failure) and statement not in deciding
    if not (made := graph.frames[suspect.frame].latest.get(getattr(statement, "value", statement))):
        return False
    is_own_layer = made.value.kind == "layer" and not made.value.dtype and made.at < graph.at
    return is_own_layer or made.value.sums == [0]


def collects(statement: ast.stmt, graph: Graph) -> bool:
    """As in `parts = []`, or `parts.append(part)` whatever happens."""
    match getattr(statement, "value", None):
        case ast.List(elts=[]) | ast.Dict(keys=[]):
            return not isinstance(graph.syntax.parents[statement], ast.If)
        case ast.Call(func=ast.Attribute(attr="append"), args=[ast.Name()]):
            return isinstance(graph.syntax.parents[statement], ast.For | ast.While) and not any(
                isinstance(node, ast.If) for node in ast.walk(graph.syntax.parents[statement])
            )
    return False


def hands_on(statement: ast.stmt, graph: Graph) -> bool:
    """As in `y = helper(x)`, for a helper of the learner's that has no other caller."""
    match getattr(statement, "value", getattr(statement, "test", None)):
        case ast.Call(func=ast.Name(id=name), args=arguments) if name not in graph.cleared_names:
            source = graph.syntax.source
            is_only = sum(getattr(node, "id", "") == name for node in source.nodes) == 1
            are_names = all(isinstance(argument, ast.Name) for argument in arguments)
            return bool(source.find(name)) and are_names and (is_only or type(statement) is ast.If)
    return False


def picks(taker: Evaluation) -> bool:
    """Whether it chooses a value's place among others, which no value can show to be wrong."""
    match taker.statement:
        case ast.Return(value=ast.Tuple()) | ast.Assign(targets=[ast.Subscript()]):
            return True
    return bool(taker.items) and not is_read(taker)


def is_sound_elsewhere(call: Evaluation, match: Matcher, graph: Graph) -> bool:
    """Whether the function that it calls gave a right result another time."""
    returns = {e.node for e in call.returned}
    return any(e.node in returns and match(e) >= Match.TURNED for e in graph.evaluations)


def holds_tensors(evaluation: Evaluation) -> bool:
    if evaluation.value is UNSEEN:  # a change to a list or a tensor, unless it is a condition
        return not isinstance(evaluation.statement, Branching)
    return evaluation.value.kind == "tensor" or bool(evaluation.items)


def is_set(evaluation: Evaluation) -> bool:
    statement = evaluation.statement
    is_whole = isinstance(statement, ast.Assign) and evaluation.node is statement.value
    return is_whole and not unpacks(statement)


def is_alias(evaluation: Evaluation) -> bool:
    """As in `residual = x` or `count = 0`."""
    is_stored = isinstance(evaluation.statement, ast.Assign) and not unpacks(evaluation.statement)
    return (
        is_stored
        and isinstance(evaluation.node, ast.Name | ast.Constant)
        and is_plain(evaluation.statement)
    )


def is_set_once(evaluation: Evaluation, graph: Graph) -> bool:
    """Unlike a counter, or a sum that starts at 0."""
    stores = graph.frames[evaluation.frame].stores.values()
    return any(store == [evaluation] for store in stores)


def unpacks(statement: ast.stmt) -> bool:
    """As in `B, T, D = x.shape`, or `self.eps = eps`."""
    match statement:
        case ast.Assign(targets=[ast.Tuple()], value=ast.Attribute() | ast.Call()):
            return is_plain(statement)
        case ast.Assign(targets=[ast.Attribute(attr=stored)], value=ast.Name(id=name)):
            return stored == name
    return False
