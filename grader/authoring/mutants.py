"""Mechanical one-token edits to a kata's answers, for finding holes in its tests."""

import ast
import copy
from collections.abc import Iterator
from dataclasses import dataclass

from grader.course.stubs import ANSWER

OPERATORS: dict[type, type] = {
    **{ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult},
    **{ast.FloorDiv: ast.Mod, ast.Mod: ast.FloorDiv, ast.Pow: ast.Mult, ast.MatMult: ast.Mult},
    **{ast.BitAnd: ast.BitOr, ast.BitOr: ast.BitAnd, ast.And: ast.Or, ast.Or: ast.And},
}
COMPARISONS: dict[type, list[type]] = {
    **{ast.Lt: [ast.LtE, ast.Gt], ast.LtE: [ast.Lt, ast.GtE], ast.Eq: [ast.NotEq]},
    **{ast.Gt: [ast.GtE, ast.Lt], ast.GtE: [ast.Gt, ast.LtE], ast.NotEq: [ast.Eq]},
    **{ast.Is: [ast.IsNot], ast.IsNot: [ast.Is], ast.In: [ast.NotIn], ast.NotIn: [ast.In]},
}
NAMESPACES = {"torch", "math", "nn", "nn.functional", "nn.init", "F", "copy", "self"}


@dataclass
class Mutant:
    line: int
    edit: str  # "old -> new", as a catalogue names it
    source: str


def mutants(solution: str) -> list[Mutant]:
    lines = solution.encode().splitlines(keepends=True)
    starts = [sum(map(len, lines[:index])) for index in range(len(lines))]
    answers = {
        solution.count("\n", 0, answer.start("code")) + 1 + offset
        for answer in ANSWER.finditer(solution)
        for offset in range(answer["code"].count("\n"))
    }
    found = []
    for node, context in _code(ast.parse(solution), None):
        if isinstance(node, ast.expr | ast.AugAssign) and node.lineno in answers:
            start = starts[node.lineno - 1] + node.col_offset
            end = starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)
            # A bare `1` could be any in the file, so say which.
            is_bare = isinstance(getattr(node, "operand", node), ast.Constant)
            place = f" in {ast.unparse(context)}" if is_bare and context else ""
            for changed in _edits(node):
                new = ast.unparse(changed)
                text = f"({new})" if isinstance(changed, ast.expr) else new
                source = (
                    solution.encode()[:start].decode() + text + solution.encode()[end:].decode()
                )
                found.append(Mutant(node.lineno, f"{ast.unparse(node)} -> {new}{place}", source))
    return sorted(found, key=lambda mutant: mutant.line)


def _code(node: ast.AST, context: ast.AST | None) -> Iterator[tuple[ast.AST, ast.AST | None]]:
    """Every node but those that only word an error or state a type, with what it is part of."""
    yield node, context
    if not isinstance(node, ast.keyword | ast.UnaryOp | ast.Slice | ast.Tuple):
        context = node
    for field, value in ast.iter_fields(node):
        if not isinstance(node, ast.Raise) and field not in ("annotation", "returns"):
            for child in value if isinstance(value, list) else [value]:
                yield from _code(child, context) if isinstance(child, ast.AST) else ()


def _with(node: ast.AST, **fields: object) -> ast.AST:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _edits(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.AugAssign(op=op) if type(op) in OPERATORS:
            yield _with(node, op=OPERATORS[type(op)]())
        case ast.Compare(ops=[first, *rest]):
            yield from (_with(node, ops=[other(), *rest]) for other in COMPARISONS[type(first)])
        case ast.UnaryOp(operand=operand) | ast.Attribute(value=operand, attr="T" | "mT"):
            yield operand
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value)):  # axes too
            yield ast.Constant(value + 1 if value < 100 else value * 2)
        case ast.Constant(value=float(value)):
            yield ast.Constant(value * 2 or 1.0)
        case ast.Call(func=ast.Attribute(value=owner), args=args):
            if ast.unparse(owner) not in NAMESPACES:
                yield owner  # a dropped method
            elif args and not isinstance(args[0], ast.Starred):
                yield args[0]
        case ast.Call(args=[first, *_]) if not isinstance(first, ast.Starred):
            yield first  # a dropped function
