"""Small questions about the learner's code, which the other modules here share."""

import ast

from grader.course.source import Definition, Source


def is_small(node: ast.AST, nodes: int = 300) -> bool:
    """Submitted code can be of any size, and must not exhaust the judge's stack or its time."""
    return sum(1 for _ in ast.walk(node)) <= nodes


def dotted(node: ast.AST) -> str:
    """Such as `x` or `self.w_q.weight`. For any other expression, nothing."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(parts)]) if isinstance(node, ast.Name) else ""


def last_name(node: ast.AST) -> str:
    """The `f` of `f`, `a.f` or `a(b).f`."""
    return node.attr if isinstance(node, ast.Attribute) else dotted(node)


def called(node: ast.AST | None) -> str:
    """The last name of what is called, if this is a call."""
    return last_name(node.func) if isinstance(node, ast.Call) else ""


def calls_from(task: str, source: Source) -> set[str]:
    """What a task calls by a bare name from outside its file, itself or through its helpers."""
    defined = {top.name: top for top in source.tree.body if isinstance(top, Definition)}
    names = [task]
    for name in names:  # it grows as we go
        calls = (n for n in ast.walk(defined.get(name, ast.Pass())) if isinstance(n, ast.Call))
        names += {call.func.id for call in calls if isinstance(call.func, ast.Name)} - {*names}
    return {*names} - defined.keys()


def names_in(node: ast.AST) -> set[str]:
    return {dotted(part) for part in ast.walk(node)} - {"", "self"}


def operands(node: ast.AST) -> list[ast.expr]:
    """What an operation works on. For a method, its owner comes first."""
    match node:
        case ast.BinOp(left, _, right):
            return [left, right]
        case ast.Compare(left, _, others):
            return [left, *others]
        case ast.AugAssign(target, _, value):
            return [target, value]
        case ast.UnaryOp(_, value) | ast.Attribute(value):
            return [value]
        case ast.Subscript(value, index):
            return [value, index]
        case ast.Call(ast.Attribute(owner)):
            return [owner, *arguments(node)]
        case ast.Call():
            return arguments(node)
    return []


def arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def function_at(source: Source, line: int) -> ast.FunctionDef | None:
    """The innermost one."""
    functions = (node for node in source.nodes if isinstance(node, ast.FunctionDef))
    around = [f for f in functions if f.lineno <= line <= (f.end_lineno or 0)]
    return around[-1] if around else None


def class_at(source: Source, line: int) -> ast.ClassDef | None:
    classes = (top for top in source.tree.body if isinstance(top, ast.ClassDef))
    return next((c for c in classes if c.lineno <= line <= (c.end_lineno or 0)), None)


def assigned(name: str, scope: ast.AST | None) -> list[ast.expr]:
    """The values that a name is given, from the top down."""
    values = []
    for node in ast.walk(scope) if scope else ():
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            values += [node.value] * (name in map(dotted, targets))
    return sorted(values, key=lambda value: value.lineno)


def origin(node: ast.expr, source: Source) -> ast.expr:
    """What a name was last given above this use of it, or on `self`. Otherwise the node itself."""
    name, line = dotted(node), node.lineno
    if name.startswith("self."):
        return [node, *assigned(name, class_at(source, line))][-1]
    values = assigned(name, function_at(source, line)) if name else []
    return [node, *(value for value in values if (value.end_lineno or 0) < line)][-1]
