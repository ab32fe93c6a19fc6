"""Small changes to a learner's code. They are tried, and never shown."""

import ast
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from grader.blame.graph import Evaluation, Graph
from grader.blame.syntax import lines_of, operands
from grader.blame.trials import Change
from grader.protocol.flow import Value

OPERATORS = {
    **{ast.Add: "- *", ast.Sub: "+ /", ast.Mult: "/ @ + ** & //", ast.Div: "* // -"},
    **{ast.FloorDiv: "% / *", ast.Mod: "// *", ast.Pow: "*", ast.MatMult: "*", ast.BitXor: "** |"},
    **{ast.BitAnd: "|", ast.BitOr: "&", ast.And: "or &", ast.Or: "and |"},
    **{ast.Lt: "<= > >=", ast.LtE: "< >= > ==", ast.Gt: ">= < <=", ast.GtE: "> <= <"},
    **{ast.Eq: "!=", ast.NotEq: "==", ast.Is: "is_not", ast.IsNot: "is"},
    **{ast.In: "not_in", ast.NotIn: "in"},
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


@dataclass
class Repairs:
    graph: Graph

    def __post_init__(self) -> None:
        self._values = {e.node: e.value for e in self.graph.evaluations}
        self._syntax = self.graph.syntax

    def likely(self, statement: ast.stmt, where: Evaluation) -> list[Change]:
        """Changes of one token."""
        scope = self._scope(where)
        changes = [Change(statement, text) for text in self._of_statement(statement, scope)]
        for node in _expressions(statement):
            line = max(lines_of(node))
            changes += [Change(node, text, line) for text in self._of_expression(node, scope)]
        return changes

    def further(self, statement: ast.stmt, where: Evaluation) -> list[Change]:
        """Changes that add something which was left out."""
        scope, changes = self._scope(where), []
        unused = self._unused(where)
        for node in _expressions(statement):
            if value := self._values.get(node):
                texts = [*self._with_unused(node, value, unused), *self._around(node, value, scope)]
                changes += [Change(node, text, node.end_lineno or 0) for text in texts]
        return changes

    def _scope(self, where: Evaluation) -> dict[str, Value | None]:
        """The names and attributes in reach, with their values where those are known."""
        frame = self.graph.frames[where.frame]
        found: dict[str, Value | None] = {}
        if isinstance(frame.function, ast.FunctionDef):
            found |= {arg.arg: None for arg in frame.function.args.args if arg.arg != "self"}
        found |= {name: stores[-1].value for name, stores in frame.stores.items() if len(stores) == 1 and isinstance(self._syntax.parents.get(stores[0].node), ast.Assign) and stores[0].value.kind != "items" and stores[0].value.kind != "numbers"}
        found |= {name: None for name in frame.stores if name and name not in found}
        owner = self._syntax.parents.get(frame.function or where.node)
        for node in ast.walk(owner) if isinstance(owner, ast.ClassDef) else ():
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).startswith("self."):
                found[ast.unparse(node.targets[0])] = self._values.get(node.value)
        for evaluation in frame.evaluations:
            if isinstance(evaluation.node, ast.Name | ast.Attribute) and evaluation.value.kind != "code":
                name = self._syntax.text(evaluation.node)
                if name != "self" and (evaluation.index <= where.index or not found.get(name)):
                    found[name] = evaluation.value
        return found

    def _unused(self, where: Evaluation) -> list[str]:
        """Parameters, variables and attributes that nothing read."""
        frame = self.graph.frames[where.frame]
        read = {self._syntax.text(e.node) for e in frame.evaluations if isinstance(e.node, ast.Name | ast.Attribute)}
        return [name for name in self._scope(where) if name not in read and name != "_"][:4]

    def _of_statement(self, statement: ast.stmt, scope: dict[str, Value | None]) -> Iterator[str]:
        text = self._syntax.text
        match statement:
            case ast.Expr(value=ast.Call() as call):
                names = [n.id for n in ast.walk(call) if isinstance(n, ast.Name) and n.id in scope]
                yield from (f"{name} = {text(call)}" for name in dict.fromkeys(names))
                yield f"return {text(call)}"
            case ast.AugAssign(target=target, op=op, value=value):
                symbol = ast.unparse(ast.BinOp(ast.Name(""), op, ast.Name(""))).strip()
                yield f"{text(target)} = {text(target)} {symbol} ({text(value)})"
                yield f"{text(target)} = {text(value)}"
                for other in OPERATORS.get(type(op), "").split():
                    yield f"{text(target)} {other}= {text(value)}"
            case ast.Assign(targets=[ast.Tuple(elts=parts)], value=value):
                for order in _swaps(list(map(text, parts))):
                    yield f"{', '.join(order)} = ({text(value)})"
            case ast.Assign(targets=[target], value=value):
                yield f"{text(target)} = {text(target)} + ({text(value)})"
                yield f"({text(value)})"
        if isinstance(statement, ast.Expr | ast.AugAssign):
            yield "pass"

    def _of_expression(self, node: ast.expr, scope: dict[str, Value | None]) -> Iterator[str]:
        def text(part: ast.expr) -> str:
            return f"({self._syntax.text(part)})"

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
                if isinstance(node, ast.BinOp) and not isinstance(op, ast.Add | ast.Mult):
                    yield ast.unparse(ast.BinOp(right, op, left))
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number))):
                yield from map(str, _whole_numbers(-number))
            case ast.UnaryOp(operand=operand):
                yield text(operand)
            case ast.Constant(value=bool(truth)):
                yield str(not truth)
            case ast.Constant(value=int(number)):
                yield from map(str, _whole_numbers(number))
                yield from (n for n, v in scope.items() if v and v.kind == "number" and number > 1)
            case ast.Constant(value=float(number)):
                yield from map(repr, dict.fromkeys([number / 2, number * 2, -number, 0.0, 1.0]))
                yield from ["float('inf')", "float('-inf')"]
                yield from (n for n, v in scope.items() if not v or v.dtype == "float")
            case ast.Constant(value="inf" | "-inf"):
                yield from ("'inf'", "'-inf'")
            case ast.IfExp(test=test, body=body, orelse=other):
                yield f"{text(other)} if {text(test)} else {text(body)}"
            case ast.Subscript(value=inner):
                yield text(inner)
            case ast.Tuple(elts=parts) if not any(isinstance(part, ast.Slice) for part in parts):
                yield from map(", ".join, _swaps(list(map(self._syntax.text, parts))))
            case ast.Call():
                yield from self._of_call(node, scope)
        if isinstance(node, ast.Attribute):
            yield from (f"{text(node.value)}.{name}" for name in SIBLINGS.get(node.attr, []))
            yield from [text(node.value)] * (node.attr in ("T", "mT", "data"))
        if isinstance(node, ast.Name | ast.Attribute):
            own, name = self._values.get(node), self._syntax.text(node)
            if name in scope:
                yield from _alike(name, own, scope)
            elif isinstance(node, ast.Name):
                yield from SIBLINGS.get(name, [])

    def _of_call(self, call: ast.Call, scope: dict[str, Value | None]) -> Iterator[str]:
        text, func = self._syntax.text, call.func
        arguments, keywords = list(map(text, call.args)), list(map(text, call.keywords))

        def called(*parts: str) -> str:
            return f"({text(func)})({', '.join(parts)})"

        receiver = self._values.get(func.value) if isinstance(func, ast.Attribute) else None
        if isinstance(func, ast.Attribute) and receiver and receiver.kind == "tensor":
            yield text(func.value)
            yield from [f"({text(func.value)}).{func.attr[:-1]}({', '.join(arguments + keywords)})"] * func.attr.endswith("_")
        elif call.args and not isinstance(call.args[0], ast.Starred):
            yield arguments[0]
        if len(arguments) < 7 and not any(isinstance(a, ast.GeneratorExp) for a in call.args):
            yield from (called(*order, *keywords) for order in _swaps(arguments))
            yield from (called(*arguments, *(k for k in keywords if k != drop)) for drop in keywords)
            for names, extras in KEYWORDS.items():
                if getattr(func, "attr", "") in names.split():
                    new = (e for e in extras.split() if not any(f"{k.arg}=" in e for k in call.keywords))
                    yield from (called(*arguments, *keywords, extra) for extra in new)

    def _with_unused(self, node: ast.expr, value: Value, unused: list[str]) -> Iterator[str]:
        text = f"({self._syntax.text(node)})"
        for name in unused:
            if isinstance(node, ast.Call) and text.endswith("))") and not node.keywords:
                yield f"{text[1:-2].rstrip().rstrip(',')}{',' * bool(node.args)} {name})"
            if isinstance(node, ast.Call) and text.endswith("))"):
                keyword = name.rpartition(".")[2]
                if keyword not in [k.arg for k in node.keywords]:
                    yield f"{text[1:-2].rstrip().rstrip(',')}{',' * bool(node.args or node.keywords)} {keyword}={name})"
            if value.kind in ("tensor", "number"):
                yield from (f"{text} {symbol} {name}" for symbol in "+*/-")
                yield from [f"{name}({text})"] * (value.kind == "tensor")

    def _around(self, node: ast.expr, value: Value, scope: dict[str, Value | None]) -> Iterator[str]:
        text = f"({self._syntax.text(node)})"
        if value.kind == "code" and isinstance(self._syntax.parents[node], ast.Call | ast.Attribute):
            return
        if value.kind == "tensor":
            others = [n for n, v in scope.items() if v and v.kind == "tensor"]
            unlike = {(v.dtype, v.on_cpu): n for n in reversed(others) if (v := scope[n])}
            for (dtype, on_cpu), name in unlike.items():
                yield from [f"{text}.to({name}.dtype)"] * (dtype != value.dtype)
                yield from [f"{text}.to({name}.device)"] * (on_cpu != value.on_cpu)
        yield from (form.format(text) for form in AROUND.get(value.kind, "").split())


def _expressions(statement: ast.stmt) -> Iterator[ast.expr]:
    """Those that it reads, outside any block that it heads."""
    waiting = [] if isinstance(statement, ast.Raise | ast.FunctionDef) else list(operands(statement))
    for node in waiting:
        is_negative = isinstance(node, ast.UnaryOp) and isinstance(node.operand, ast.Constant)
        if not isinstance(node, ast.JoinedStr | ast.Lambda):
            waiting += [] if is_negative and isinstance(node.operand.value, int) else operands(node)  # type: ignore[attr-defined]
            if not isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
                yield node


def _swaps(parts: list[str]) -> Iterator[list[str]]:
    for first, second in itertools.combinations(range(len(parts)), 2):
        if parts[first] != parts[second] and (second - first < 3):
            order = list(parts)
            order[first], order[second] = order[second], order[first]
            yield order


def _whole_numbers(number: int) -> list[int]:
    near = [number - 1, number + 1, -number, *([-1, 0, 1, -2] if abs(number) < 4 else [number // 2, number * 2])]
    return [other for other in dict.fromkeys(near) if other != number]


def _alike(name: str, own: Value | None, scope: dict[str, Value | None]) -> list[str]:
    """Other names for a value of this kind, those of the same shape first."""
    others = {n: v for n, v in scope.items() if n != name and (not v or not own or v.kind == own.kind) and (v is not own or not v)}
    return sorted(others, key=lambda n: not (own and (v := others[n]) and len(v.shape) == len(own.shape)))[:10]
