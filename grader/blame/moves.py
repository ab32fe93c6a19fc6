"""Changes that put a learner's own steps in another order. They are tried, and never shown."""

import ast
import itertools
from collections.abc import Iterator

from grader.blame.changes import expressions
from grader.blame.scope import Scope
from grader.blame.syntax import Branching, Syntax, end_of, key_of, lines_of
from grader.blame.trials import Change


def moves(statement: ast.stmt, scope: Scope) -> list[Change]:
    syntax = scope.graph.syntax
    changes = [
        Change(node, text, tuple(lines_of(node)))
        for node in expressions(statement)
        for text in _regrouped(node, syntax)
    ]
    parent = syntax.parents[statement]
    block = getattr(parent, "body", [])
    for first, second in itertools.pairwise(block):
        if statement in (first, second) and first.col_offset == second.col_offset:
            changes += _of_neighbours(first, second, statement, syntax)
    if isinstance(parent, Branching) and block[1:] and block[-1] is statement and not parent.orelse:
        parts = [(kept, kept.col_offset) for kept in block[-2:-1]]
        changes.append(_laid_out([*parts, (statement, parent.col_offset)], [statement], syntax))
    return changes


def _of_neighbours(
    first: ast.stmt, second: ast.stmt, moved: ast.stmt, syntax: Syntax
) -> Iterator[Change]:
    column = first.col_offset
    if isinstance(first, Branching) and moved is second and not first.orelse:  # into the block
        yield _laid_out([(first, column), (second, first.body[0].col_offset)], [second], syntax)
    if isinstance(second, ast.For) and moved is first and isinstance(first, ast.Assign):
        start = second.body[0]  # where each turn of the loop would begin afresh
        text = f"{syntax.text(first)}\n{' ' * start.col_offset}{syntax.text(start)}"
        yield Change(start, text, (first.lineno,))
    if _may_interfere(first, second):
        yield _laid_out([(second, column), (first, column)], [first, second], syntax)


def _may_interfere(first: ast.stmt, second: ast.stmt) -> bool:
    """Whether their order can matter."""

    def keys(statement: ast.stmt, context: type) -> set[str]:
        nodes = ast.walk(statement)
        return {key_of(node) for node in nodes if isinstance(getattr(node, "ctx", 0), context)}

    if isinstance(first, ast.Expr) or isinstance(second, ast.Expr):
        return True
    return bool(keys(second, ast.Store) & keys(first, ast.expr_context))


def _laid_out(parts: list[tuple[ast.stmt, int]], moved: list[ast.stmt], syntax: Syntax) -> Change:
    """Neighbouring statements in this order, each beginning at its column."""
    first, last = sorted((part for part, _ in parts), key=end_of)
    both = ast.copy_location(ast.Pass(), first)
    both.end_lineno, both.end_col_offset = end_of(last)
    syntax.parents[both] = syntax.parents[first]
    text = "\n".join(" " * column + syntax.text(part) for part, column in parts)
    return Change(both, text.lstrip(), tuple(statement.lineno for statement in moved))


def _regrouped(node: ast.expr, syntax: Syntax) -> Iterator[str]:
    """`g(f(x))` for `f(g(x))`, `a + f(b)` for `f(a + b)`, and so on."""

    def around(whole: ast.expr, part: ast.expr, text: str) -> str:
        before = syntax.between((whole.lineno, whole.col_offset), (part.lineno, part.col_offset))
        return f"({before}({text}){syntax.between(end_of(part), end_of(whole))})"

    for inner in _subjects(node):
        for innermost in _subjects(inner):
            yield around(inner, innermost, around(node, inner, syntax.text(innermost)))


def _subjects(node: ast.expr) -> list[ast.expr]:
    """What a step works on."""
    match node:
        case ast.BinOp(left=left, right=right):
            return [left, right]
        case ast.Subscript(value=subject):
            return [subject]
        case ast.Call(
            func=ast.Name() | ast.Attribute(value=ast.Name(id="self" | "torch" | "math"))
        ):
            return node.args[:1]
        case ast.Call(func=ast.Attribute(value=subject)):
            return [subject]
    return []
