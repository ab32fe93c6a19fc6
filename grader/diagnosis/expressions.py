"""The expression that raised, joined to what the worker saw of the names in it."""

import ast
from dataclasses import dataclass

from grader.course.source import Source
from grader.diagnosis.syntax import arguments, called, dotted, is_small, operands
from grader.protocol.outcomes import Site, Value

UNKNOWN, TENSOR = Value("other"), Value("tensor", "Tensor")
# Methods of a tensor that give something else.
LEAVES_TORCH = {"size", "dim", "numel", "item", "tolist", "numpy", "chunk", "split", "unbind"}
MAY_GIVE_PAIR = {"max", "min", "sort", "topk", "median"}


@dataclass
class Expression:
    node: ast.AST
    site: Site

    def value(self, node: ast.AST) -> Value:
        """As seen, for a name. For anything larger, as far as it follows from its parts."""
        if name := dotted(node):
            return self.site.values.get(name, UNKNOWN)
        if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
            return Value("number", type(node.value).__name__)
        if isinstance(node, ast.Call):
            return self._result(node)
        if isinstance(node, ast.Subscript):
            return TENSOR if self.value(node.value).sort == "tensor" else UNKNOWN
        if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare):
            parts = [self.value(part) for part in operands(node)]
            sorts = {part.sort for part in parts}
            return TENSOR if "tensor" in sorts else parts[0] if sorts == {"number"} else UNKNOWN
        return UNKNOWN

    def is_given_a_tensor(self, call: ast.Call) -> bool:
        return any(self.value(argument).sort == "tensor" for argument in arguments(call))

    def _result(self, call: ast.Call) -> Value:
        function, name = self.value(call.func), called(call)
        if function.sort == "layer_class":
            return Value("layer", function.type)
        if function.sort == "numpy":
            return Value("array", "ndarray")
        if name in LEAVES_TORCH | MAY_GIVE_PAIR:
            return UNKNOWN
        owner = self.value(call.func.value) if isinstance(call.func, ast.Attribute) else UNKNOWN
        if owner.shape and name == "transpose" and _swaps_last_two(call, len(owner.shape)):
            return Value("tensor", "Tensor", turned(owner.shape))
        is_torch = dotted(call.func).startswith(("torch.", "F.")) and name != "finfo"
        return TENSOR if is_torch or function.sort == "layer" or owner.sort == "tensor" else UNKNOWN


def turned(shape: list[int]) -> list[int]:
    return shape[:-2] + shape[-2:][::-1]


def _swaps_last_two(call: ast.Call, axes: int) -> bool:
    return {ast.unparse(a) for a in call.args} in ({"-1", "-2"}, {f"{axes - 1}", f"{axes - 2}"})


def expression_at(site: Site | None, source: Source) -> Expression | None:
    if site is None:
        return None
    line, column, *end = site.span
    ending = [
        node
        for node in source.nodes
        if isinstance(node, ast.expr | ast.stmt)
        and [node.end_lineno, node.end_col_offset] == end
        and (node.lineno, node.col_offset) <= (line, column)
    ]
    # The innermost that covers the span, which starts late in a chain of several lines.
    return Expression(ending[-1], site) if ending and is_small(ending[-1]) else None
