"""Recognising a newcomer's habits in the expression that raised.

Each rule needs the code, the sort of value that the run had there, and an error that fits both.
"""

import ast
import re
from typing import NamedTuple

from grader.course.source import Source
from grader.diagnosis.expressions import Expression, expression_at
from grader.diagnosis.meanings import BINDS_NOTHING, NUMPY_KEYWORDS, NUMPY_NAMES, meaning_of
from grader.diagnosis.products import star_for_product
from grader.diagnosis.syntax import (
    assigned,
    called,
    class_at,
    dotted,
    function_at,
    last_name,
    operands,
    origin,
)
from grader.protocol.outcomes import Failure

NOT_ONE_NUMBER = r"only one element tensors|must be real number, not Tensor|converted to Scalar"
NOT_CALLABLE = {
    "tensor": "called_tensor",
    "number": "called_number",
    "list": "called_list",
    "layers": "called_list",
}
MAX_NAME = 60


class Habit(NamedTuple):
    meaning: str  # a key of the words in `present`
    subject: str = ""  # a name from the learner's own code


def habit_in(failure: Failure, source: Source, shapes: list[list[int]]) -> Habit | None:
    """`shapes` are those that the reference has in this test."""
    at, caller = (expression_at(site, source) for site in (failure.site, failure.caller_site))
    found = caller and _layer_given_data(caller)
    if at and not found:
        found = (
            _layer_given_data(at)
            or _call(at, failure)
            or _attribute(at, failure, source)
            or _condition(at, failure, source)
            or _operand(at, failure, source)
        )
        if not found and meaning_of(failure.text) == "broadcast":
            found = _broadcast(at, shapes, function_at(source, failure.outer_line))
    return found if found and len(found.subject) <= MAX_NAME else None


def _broadcast(at: Expression, shapes: list[list[int]], function: ast.AST | None) -> Habit | None:
    if star_for_product(at, shapes, function):
        return Habit("star")
    axes = [len(at.value(side).shape or []) for side in operands(at.node)]
    return Habit("two_vectors") if isinstance(at.node, ast.BinOp) and axes == [1, 1] else None


def _layer_given_data(at: Expression) -> Habit | None:
    """As in nn.Dropout(x). A learner's own class may well be made from a tensor."""
    if not isinstance(call := at.node, ast.Call) or at.value(call.func).sort != "layer_class":
        return None
    first = at.value(call.args[0]) if call.args else None
    is_stock = dotted(call.func).startswith(("nn.", "torch.nn."))
    if first and first.sort == "tensor" and (is_stock or at.site.in_forward):
        return Habit("layer_given_data", dotted(call.func))
    return None


def _call(at: Expression, failure: Failure) -> Habit | None:
    if not isinstance(call := at.node, ast.Call):
        return None
    function, name, text = at.value(call.func), called(call), failure.text
    whole = dotted(call.func) or name
    if "is not callable" in text or "[ModuleList] is missing" in text:
        if name in ("T", "mT", "shape", "values", "indices", "device", "dtype", "ndim", "pi"):
            return Habit("called_attribute", name)
        is_named = f"'{function.type}'" in text or f"[{function.type}]" in text
        meaning = NOT_CALLABLE.get(function.sort) if is_named else None
        return Habit(meaning, whole or ast.unparse(call.func)) if meaning else None
    if function.sort == "numpy":
        return Habit("numpy_function" if at.is_given_a_tensor(call) else "numpy_call", whole)
    if function.sort == "python" and name in ("max", "min", "sum", "any", "all", "round"):
        return Habit("python_function", name) if at.is_given_a_tensor(call) else None
    if whole in ("torch.tensor", "torch.Tensor", "torch.as_tensor"):
        is_nested = re.search(f"{NOT_ONE_NUMBER}|INTERNAL ASSERT", text)
        return Habit("tensor_of_tensors", whole) if is_nested else None
    if re.search(NOT_ONE_NUMBER, text):
        if function.sort == "math":
            return Habit("math_function", whole)
        return Habit("one_number", name) if name in ("float", "int", "item") else None
    if name == "Parameter" and call.args and at.value(call.args[0]).sort in ("number", "array"):
        return Habit("parameter_from")
    if name == "Sequential" and "is not a Module subclass" in text:
        return _sequential(at, call)
    if function.sort == "layer" and "forward() missing" in text and not call.args:
        return Habit("layer_without_input", whole)
    if failure.type == "TypeError" and (whole.startswith("torch.") or _is_method(at, call)):
        return _arguments(at, call, text)
    if whole.startswith("F.") and "missing 1 required positional argument: 'input'" in text:
        return Habit("function_for_layer", whole)
    return None


def _is_method(at: Expression, call: ast.Call) -> bool:
    """Of a tensor."""
    return isinstance(call.func, ast.Attribute) and at.value(call.func.value).sort == "tensor"


def _sequential(at: Expression, call: ast.Call) -> Habit | None:
    for argument in call.args:
        sort = at.value(argument).sort
        if sort == "list" or isinstance(argument, ast.List | ast.ListComp):
            return Habit("sequential_of_list")
        if sort in ("layer_class", "function"):
            meaning = "class_for_layer" if sort == "layer_class" else "function_for_layer"
            return Habit(meaning, dotted(argument))
    return None


def _arguments(at: Expression, call: ast.Call, text: str) -> Habit | None:
    """A call that torch refuses. Its own words for that differ from one release to the next."""
    name, keywords = called(call), [keyword.arg for keyword in call.keywords]
    given = operands(call)[0 if _is_method(at, call) else 1 :]
    sorts = [at.value(argument).sort for argument in given]
    is_spread = any(isinstance(argument, ast.Starred) for argument in given)
    is_spread |= bool(re.search(r"tuple of Tensors, not Tensor|got \(Tensor, Tensor", text))
    if name == "transpose" and (len(given) != 3 or "axes" in keywords):
        return Habit("transpose")
    if name == "repeat" and keywords:
        return Habit("repeat")
    if name in ("cat", "concat", "concatenate", "stack") and (is_spread or sorts[:1] == ["tensor"]):
        return Habit("one_list", name)
    if keyword := next((keyword for keyword in keywords if keyword in NUMPY_KEYWORDS), None):
        return Habit("numpy_keyword", keyword)
    if any(k.arg == "dtype" and at.value(k.value).sort == "numpy" for k in call.keywords):
        return Habit("numpy_dtype")
    if {"keepdim", "keepdims"} & {*keywords} and len(given) == 2:
        return Habit("no_axis", name)
    if name in ("max", "min", "maximum", "minimum") and sorts == ["tensor", "number"]:
        is_axis = len(name) == 3 and (keywords or at.value(given[1]).type == "int")
        return None if is_axis else Habit("max_with_number", name)
    if name in ("softmax", "log_softmax", "cumsum", "unsqueeze") and sorts == ["tensor"]:
        return Habit("no_axis", name)
    for argument in given:
        match argument:
            case ast.Compare(left, [ast.Is() | ast.IsNot()]) if at.value(left).sort == "tensor":
                return Habit("is_on_tensor")
            case ast.Constant("inf" | "-inf"):
                return Habit("text_for_number")
    return None


def _attribute(at: Expression, failure: Failure, source: Source) -> Habit | None:
    if not isinstance(node := at.node, ast.Attribute) or failure.type != "AttributeError":
        return None
    name, value = node.attr, at.value(node.value)
    if dotted(node.value) == "self":
        return _on_self(node, source)
    if name in NUMPY_NAMES and re.match(
        r"'(Tensor|Parameter)' object|module 'torch'", failure.text
    ):
        return Habit("numpy_name", name)
    if value.sort == "layer" and name in ("copy", "clone", "deepcopy"):
        return Habit("copy_of_layer")
    if failure.tensors_have_it and re.match("'(int|float)' object", failure.text):
        return Habit("method_of_number", name)
    return None


def _on_self(node: ast.Attribute, source: Source) -> Habit | None:
    owner = class_at(source, node.lineno)
    if owner is None or assigned(dotted(node), owner):
        return None
    if _is_local(node.attr, source.find(f"{owner.name}.__init__")):
        return Habit("not_stored", node.attr)
    return Habit("not_on_self", node.attr) if source.find(node.attr) else None


def _is_local(name: str, function: ast.AST | None) -> bool:
    parameters = (n.arg for n in ast.walk(function or ast.Pass()) if isinstance(n, ast.arg))
    return name in parameters or bool(assigned(name, function))


def _condition(at: Expression, failure: Failure, source: Source) -> Habit | None:
    if not failure.text.startswith("Boolean value of Tensor"):
        return None
    # Python 3.11 blames the whole statement for its test.
    node = at.node.test if isinstance(at.node, ast.If | ast.While | ast.IfExp) else at.node
    if isinstance(node, ast.Compare) and len(node.ops) > 1:
        joins = (getattr(part, "op", None) for part in node.comparators[:-1])
        is_unmeant = any(isinstance(op, ast.BitAnd | ast.BitOr) for op in joins)
        return Habit("bitwise" if is_unmeant else "chained_comparison")
    for test in (n.test for n in source.nodes if isinstance(n, ast.If | ast.IfExp)):
        asked = test.operand if isinstance(test, ast.UnaryOp) else test
        if node in (test, asked) and dotted(asked):
            return Habit("tensor_for_none", dotted(asked))
    if isinstance(at.node, ast.BoolOp | ast.UnaryOp):
        return Habit("logic")
    return None


def _operand(at: Expression, failure: Failure, source: Source) -> Habit | None:
    """Something that is not a tensor, where one is needed. The error must name its type."""
    if failure.type not in ("TypeError", "AttributeError"):
        return None
    entered = at.node.items[0].context_expr if isinstance(at.node, ast.With) else at.node
    if dotted(entered) and "'type' object does not support the context" in failure.text:
        return Habit("not_called", dotted(entered))
    is_lookup, function = failure.type == "AttributeError", function_at(source, failure.outer_line)
    for index, part in enumerate(operands(at.node)):
        value, name, made = at.value(part), dotted(part), origin(part, source)
        if value.sort == "array" and re.search("ndarray|NumPy arrays", failure.text):
            return Habit("numpy_array")
        if value.sort == "layer_class" and re.search(r"'type'|not type\b", failure.text):
            return Habit("class_for_layer", dotted(made) or name)
        if not re.search(rf"(?:'|not |got |type |\(|, ){re.escape(value.type)}\b", failure.text):
            continue
        if value.sort in ("function", "math", "numpy", "python") and name:
            culprit = dotted(made) or name
            if _is_local(culprit, function) or culprit.startswith("self."):
                return Habit("holds_function", culprit)
            return Habit("size_method" if last_name(made) == "size" else "not_called", culprit)
        makers = BINDS_NOTHING & {*map(called, [made, *assigned(name, function)])}
        if value.sort == "none" and name and makers:
            return Habit("returns_nothing", min(makers))
        if name == "self" or (is_lookup and not failure.tensors_have_it):
            continue
        if value.sort == "layer":
            if isinstance(made, ast.Call) and called(made) == value.type and "self." not in name:
                return Habit("layer_given_data", dotted(made.func))
            is_indexed = isinstance(at.node, ast.Subscript) and index == 0
            return Habit("indexed_layer" if is_indexed else "layer_for_tensor", name)
        if value.sort == "list" and name and (is_lookup or "must be Tensor" in failure.text):
            return Habit("list_for_tensor", name)
    return None
