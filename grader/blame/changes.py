"""Small changes to a learner's code. They are tried, and never shown."""

import ast
import collections
import itertools
from collections.abc import Iterator

from grader.blame.scope import Scope
from grader.blame.syntax import lines_of, operands
from grader.blame.trials import Change
from grader.diagnosis.syntax import last_name
from grader.protocol.flow import Value

OPERATORS: dict[type, str] = {
    **{ast.Add: "- *", ast.Sub: "+ /", ast.Mult: "/ @ + ** & //", ast.Div: "* // -"},
    **{ast.FloorDiv: "% / *", ast.Mod: "// *", ast.Pow: "*", ast.MatMult: "*", ast.BitXor: "** |"},
    **{ast.BitAnd: "|", ast.BitOr: "&", ast.And: "or &", ast.Or: "and |"},
    **{ast.Lt: "<= > >=", ast.LtE: "< >= > ==", ast.Gt: ">= < <=", ast.GtE: "> <= <"},
    **{ast.Eq: "!=", ast.NotEq: "==", ast.Is: "is_not", ast.IsNot: "is"},
    **{ast.In: "not_in ==", ast.NotIn: "in"},
}
# Names that are easily taken for each other.
FAMILIES = """
    sin cos, mean sum, amax amin, max min amax, argmax argmin, maximum minimum, triu tril, all any,
    view reshape, repeat repeat_interleave expand, exp log, sqrt rsqrt square, floor ceil round,
    zeros ones empty, zeros_like ones_like, cat stack, softmax log_softmax, relu gelu silu,
    ReLU GELU SiLU, sigmoid logsigmoid tanh, var std, cumsum sum, T mT, rand randn, log log2,
    float long bool, clamp_min clamp_max, min max, le lt, ge gt, train eval, detach clone,
    transpose permute, squeeze unsqueeze, LayerNorm RMSNorm, append extend, dot matmul outer
"""
SIBLINGS: dict[str, list[str]] = {}
for family in map(str.split, FAMILIES.split(",")):
    for member in family:
        SIBLINGS.setdefault(member, []).extend(name for name in family if name != member)
KEYWORDS = {
    "mean sum amax amin var std logsumexp norm any all": "keepdim=True dim=-1 dim=-1,keepdim=True",
    "var std": "correction=0",
    "cat stack": "dim=-1 dim=1 dim=-2",
    "Linear Conv2d": "bias=False",
    "sort argsort": "descending=True",
    "triu tril": "diagonal=1 diagonal=-1",
}
# What may have been left out around a value, by its kind.
AROUND = {
    "tensor": "{}.mT {}.transpose(1,2) {}.unsqueeze(-1) {}.unsqueeze(1) {}.unsqueeze(-2) -{} ~{} "
    "{}.float() {}.clone() {}.detach() {}.sqrt() {}.exp() {}.log() {}.abs() {}.softmax(-1) "
    "{}.mean() {}.sum() {}.sum(-1) {}.squeeze(-1) {}.square() {}.item() {}+1 {}-1 {}/2 {}*2",
    "number": "{}+1 {}-1 -{} {}**0.5 {}*2 {}//2 1-{} 1/{} int({})",
    "items": "{}[0] {}[1]",
    "code": "{}()",
    "bool": "not({})",
}
MOST_OMISSIONS = 18  # for one statement


def swaps(statement: ast.stmt, scope: Scope) -> list[Change]:
    """Changes of about one token."""
    changes = [
        Change(statement, text, (statement.lineno,)) for text in _of_statement(statement, scope)
    ]
    match statement:
        case ast.If(body=[*_, ast.Break() | ast.Continue() as jump]):
            other = "continue" if isinstance(jump, ast.Break) else "break"
            changes.append(Change(jump, other, (jump.lineno,)))
        case ast.If(orelse=[ast.If() as branch]) if scope.text(branch).startswith("elif"):
            changes.append(Change(branch, scope.text(branch)[2:], (branch.lineno,)))
    if isinstance(statement, ast.If):
        changes += [
            Change(statement.test, truth, (statement.lineno,), makes_up=True)
            for truth in ("True", "False")
        ]
    for node in expressions(statement):
        line = max(lines_of(node))
        texts = _of_call(node, scope) if isinstance(node, ast.Call) else _of_expression(node, scope)
        changes += [Change(node, text, (line,)) for text in texts]
        changes += [
            Change(node, text, (line,), makes_up=True) for text in _conversions(node, scope)
        ]
    # Names are many, so they go last, and each place gets its likeliest before any gets another.
    turns = collections.defaultdict[ast.AST, Iterator[int]](lambda: itertools.count(1))
    return sorted(changes, key=lambda c: next(turns[c.node]) if isinstance(c.node, ast.Name) else 0)


def omissions(statement: ast.stmt, scope: Scope) -> list[Change]:
    """Changes that use a name which nothing uses, or do here what the function does elsewhere."""
    changes = []
    if isinstance(statement, ast.Expr | ast.Assign | ast.AugAssign):
        texts = [f"{scope.text(statement)}; {name} = False" for name in scope.of_kind("bool")]
        changes += [
            Change(statement, text, (statement.lineno,)) for text in texts
        ]  # a flag's reset
    for node in expressions(statement):
        is_whole = node is getattr(statement, "value", None)
        if (value := scope.value_of(node)) and (is_whole or isinstance(node, ast.Name | ast.Call)):
            texts = [
                *_as_elsewhere(node, value, scope),
                *(_with_unused(node, value, scope) if is_whole else ()),
            ]
            changes += [Change(node, text, (node.end_lineno or 0,)) for text in texts]
    return changes[:MOST_OMISSIONS]


def additions(statement: ast.stmt, scope: Scope) -> list[Change]:
    """Changes that put in something else which was left out."""
    changes = []
    for node in expressions(statement):
        is_called = isinstance(scope.graph.syntax.parents[node], ast.Call | ast.Attribute)
        if (value := scope.value_of(node)) and not (value.kind == "code" and is_called):
            texts = [
                form.format(f"({scope.text(node)})") for form in AROUND.get(value.kind, "").split()
            ]
            texts += _with_unused(node, value, scope)
            changes += [Change(node, text, (node.end_lineno or 0,)) for text in texts]
    return changes


def forgotten(statement: ast.stmt, scope: Scope) -> list[Change]:
    """A call, given one of the parameters that its function never reads."""
    parameters = scope.graph.frames[scope.where.frame].parameters
    calls = (node for node in expressions(statement) if isinstance(node, ast.Call))
    return [
        Change(call, _given(call, f"{name}={name}", scope), (call.lineno,))
        for call in calls
        for name in scope.unused
        if name in parameters
    ]


def _given(call: ast.Call, extra: str, scope: Scope) -> str:
    given = [*map(scope.text, call.args), *map(scope.text, call.keywords), extra]
    return f"({scope.text(call.func)})({', '.join(given)})"


def _as_elsewhere(node: ast.expr, value: Value, scope: Scope) -> Iterator[str]:
    """As when q and k are split into heads, and v is not."""
    forms = {}
    for call in scope.calls if value.kind == "tensor" or value.items else ():
        rest = [*map(scope.text, call.args), *map(scope.text, call.keywords)]
        func = call.func
        if isinstance(func, ast.Attribute) and scope.is_like(func.value, value):
            forms[f"({scope.text(node)}).{func.attr}({', '.join(rest)})"] = call
        elif call.args and scope.is_like(call.args[0], value):
            forms[f"({scope.text(func)})({', '.join([scope.text(node), *rest[1:]])})"] = call
    around = [*scope.graph.syntax.around(node)]
    yield from (text for text, call in forms.items() if call not in around)


def _of_statement(statement: ast.stmt, scope: Scope) -> Iterator[str]:
    text = scope.text
    match statement:
        case ast.Expr(value=ast.Call() as call):
            names = (
                n.id for n in ast.walk(call) if isinstance(n, ast.Name) and n.id in scope.names
            )
            yield from (f"{name} = {text(call)}" for name in dict.fromkeys(names))
            yield from (f"return {text(call)}", "pass")
        case ast.AugAssign(target=target, op=op, value=value):
            yield f"{text(target)} = {ast.unparse(ast.BinOp(target, op, value))}"
            for other in "", *OPERATORS.get(type(op), "").split():
                yield f"{text(target)} {other}= ({text(value)})"
        case ast.Assign(targets=[ast.Tuple(elts=parts)], value=value):
            for order in _orders(list(map(text, parts))):
                yield f"{', '.join(order)} = ({text(value)})"
        case ast.Assign(targets=[target], value=value):
            yield from (f"{text(target)} = ({text(target)}) + ({text(value)})", "pass")


def _of_expression(node: ast.expr, scope: Scope) -> Iterator[str]:
    def text(part: ast.expr) -> str:
        return f"({scope.text(part)})"

    match node:
        case (
            ast.BinOp(left=left, op=op, right=right)
            | ast.Compare(left=left, ops=[op], comparators=[right])
            | ast.BoolOp(op=op, values=[left, right])
        ):
            for other in OPERATORS.get(type(op), "").split():
                yield f"{text(left)} {other.replace('_', ' ')} {text(right)}"
            if not isinstance(node, ast.Compare):
                yield from map(text, (left, right))
            if isinstance(node, ast.BinOp) and not isinstance(node.op, ast.Add | ast.Mult):
                yield ast.unparse(ast.BinOp(right, node.op, left))
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number))):
            yield from _whole_numbers(-number)
        case ast.Subscript(value=inner, slice=ast.Slice(lower=None, upper=None, step=None)):
            yield f"{text(inner)}.clone()"
        case ast.UnaryOp(operand=inner) | ast.Subscript(value=inner):
            yield text(inner)
        case ast.Constant(value=bool(truth)):
            yield str(not truth)
        case ast.Constant(value=int(number)):
            yield from [*_whole_numbers(number), *(scope.of_kind("number") if number > 1 else ())]
        case ast.Constant(value=float(number)):
            yield from map(repr, dict.fromkeys([number / 2, number * 2, -number, 0.0, 0.5, 1.0]))
            yield from ("float('inf')", "float('-inf')", *scope.of_kind("number"), *scope.unused)
        case ast.Constant(value="inf" | "-inf"):
            yield from ("'inf'", "'-inf'")
        case ast.IfExp(test=test, body=body, orelse=otherwise):
            yield f"{text(otherwise)} if {text(test)} else {text(body)}"
        case ast.Tuple(elts=parts):
            yield from map(", ".join, _orders(list(map(scope.text, parts))))
        case ast.Attribute(value=owner, attr=name):
            yield from (f"{text(owner)}.{other}" for other in SIBLINGS.get(name, []))
            yield from [text(owner)] if name in ("T", "mT", "data") else scope.alike(node)
        case ast.Name(id=name):
            yield from scope.alike(node) if name in scope.names else SIBLINGS.get(name, [])


def _of_call(call: ast.Call, scope: Scope) -> Iterator[str]:
    func, arguments = call.func, list(map(scope.text, call.args))
    owner = scope.value_of(func.value) if isinstance(func, ast.Attribute) else None
    if isinstance(func, ast.Attribute) and owner and owner.kind == "tensor":
        yield scope.text(func.value)
    else:
        yield from arguments[:1]
    keywords, name = list(map(scope.text, call.keywords)), last_name(func)
    others = [[*order, *keywords] for order in _orders(arguments)]
    others += [[*arguments, *(kept for kept in keywords if kept != one)] for one in keywords]
    for names, extras in KEYWORDS.items():
        others += [[*arguments, *keywords, e] for e in extras.split() if name in names.split()]
    yield from (f"({scope.text(func)})({', '.join(parts)})" for parts in others)


def _conversions(node: ast.expr, scope: Scope) -> Iterator[str]:
    if scope.may_be_types and (own := scope.value_of(node)) and own.kind == "tensor":
        tensors = scope.of_kind("tensor").items()
        wanted = {v.dtype: f"{n}.dtype" for n, v in tensors if "float" in v.dtype != own.dtype}
        wanted |= {str(v.on_cpu): f"{n}.device" for n, v in tensors if v.on_cpu != own.on_cpu}
        yield from (f"({scope.text(node)}).to({kind})" for kind in wanted.values())


def _with_unused(node: ast.expr, value: Value, scope: Scope) -> Iterator[str]:
    text = f"({scope.text(node)})"
    for name in scope.unused:
        if isinstance(node, ast.Call):
            yield from (
                _given(node, extra, scope) for extra in (name, f"{name.rpartition('.')[2]}={name}")
            )
        if value.kind in ("tensor", "number"):
            yield from (f"{name}({text})", *(f"{text} {symbol} {name}" for symbol in "+*/-"))


def expressions(statement: ast.stmt) -> Iterator[ast.expr]:
    """Those that it reads, outside any block that it heads."""
    waiting = [] if isinstance(statement, ast.Raise) else list(operands(statement))
    for node in waiting:
        match node:
            case ast.JoinedStr() | ast.Lambda():
                continue
            case ast.UnaryOp(operand=ast.Constant(value=int())):  # -1 is one token
                yield node
                continue
        waiting += operands(node)
        if not isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            yield node


def _orders(parts: list[str]) -> Iterator[list[str]]:
    """With two near neighbours exchanged."""
    for first, second in itertools.combinations(range(min(len(parts), 8)), 2):
        if parts[first] != parts[second] and second - first < 3:
            order = list(parts)
            order[first], order[second] = order[second], order[first]
            yield order


def _whole_numbers(number: int) -> list[str]:
    further = [-1, 0, 1, -2] if abs(number) < 4 else [number // 2, number * 2]
    others = dict.fromkeys([number - 1, number + 1, -number, *further])
    return [str(other) for other in others if other != number]
