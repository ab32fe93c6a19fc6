"""What a file's syntax says about its expressions."""

import ast
from collections.abc import Iterator
from functools import cached_property

from grader.course.source import Source

JUMPS = ast.Return | ast.Break | ast.Continue
Branching = ast.If | ast.While | ast.For
ASKING = {"size", "dim", "len", "range", "enumerate", "zip", "isinstance", "super", "__init__"}


class Syntax:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._lines = [line.encode() for line in source.lines]  # ast counts columns in bytes

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: n for n in self.source.nodes for child in ast.iter_child_nodes(n)}

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """The node, and then all that it is part of."""
        yield node
        while node in self.parents:
            yield (node := self.parents[node])

    def statement(self, node: ast.AST) -> ast.stmt:
        while not isinstance(node, ast.stmt):
            node = self.parents[node]
        return node

    def function(self, node: ast.AST) -> ast.FunctionDef | None:
        """The outermost that it is in."""
        return next((n for n in [*self.around(node)][::-1] if isinstance(n, ast.FunctionDef)), None)

    def path(self, node: ast.AST) -> str:
        """Of that function, such as `LayerNorm.forward`."""
        function = self.function(node)
        outer = self.around(function) if function else ()
        return ".".join(n.name for n in [*outer][::-1] if hasattr(n, "name"))

    def statement_at(self, line: int) -> ast.stmt | None:
        found = (n for n in reversed(self.source.nodes) if isinstance(n, ast.stmt))
        return next((n for n in found if n.lineno <= line <= (n.end_lineno or 0)), None)

    def text(self, node: ast.expr | ast.stmt | ast.keyword) -> str:
        return self.between((node.lineno, node.col_offset), end_of(node))

    def between(self, start: tuple[int, int], end: tuple[int, int]) -> str:
        lines = self._lines[start[0] - 1 : end[0]]
        lines[-1] = lines[-1][: end[1]]
        return b"\n".join(lines)[start[1] :].decode()


def first_line(function: ast.FunctionDef) -> int:
    return min([function.lineno, *(decorator.lineno for decorator in function.decorator_list)])


def end_of(node: ast.expr | ast.stmt | ast.keyword) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


def operands(node: ast.AST) -> Iterator[ast.expr]:
    """The expressions directly inside it, looking through keywords, slices and the like."""
    for child in ast.iter_child_nodes(node):
        is_index = isinstance(child, ast.Tuple) and isinstance(node, ast.Subscript)
        if is_index or isinstance(child, ast.keyword | ast.Slice | ast.Starred | ast.comprehension):
            yield from operands(child)
        elif isinstance(child, ast.expr):
            yield child


def lines_of(node: ast.AST) -> set[int]:
    """Where the node's own work is written, if its statement has several lines."""
    match node:
        case ast.Attribute(end_lineno=int(line)) | ast.Subscript(end_lineno=int(line)):
            return {line}
        case ast.Call(func=func):
            arguments = (part.lineno for part in operands(node) if part is not func)
            return {func.end_lineno or 0, *arguments}
        case ast.BinOp(left=left, right=right):
            return {left.end_lineno or 0, right.lineno}
    return {getattr(node, "lineno", 0)} | {part.lineno for part in operands(node)}


def is_plain(statement: ast.stmt) -> bool:
    """Whether it only names, unpacks or asks about values, and computes nothing."""
    heads = [part for part in operands(statement) if not isinstance(part, ast.JoinedStr)]
    for node in (inner for head in heads for inner in ast.walk(head)):
        match node:
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in ASKING:
                continue
            case ast.Compare(ops=[ast.Is() | ast.IsNot() | ast.In() | ast.NotIn()]):
                continue
            case ast.Subscript(value=ast.Attribute(attr="shape")):
                continue
            case ast.Call() | ast.BinOp() | ast.Compare() | ast.Subscript() | ast.BoolOp():
                return False
    return not isinstance(statement, ast.AugAssign)


def key_of(node: ast.AST) -> str:
    """What a store to it, or a change of it, affects: `x` for `x[0]`, and `.w` for `self.w[0]`."""
    while isinstance(node, ast.Subscript | ast.Starred):
        node = node.value
    if isinstance(node, ast.Attribute):
        return f".{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""
