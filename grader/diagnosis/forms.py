"""Why a result is not the kind of thing that it should be."""

import ast
import re

from grader.course.source import Source
from grader.diagnosis.syntax import called, origin
from grader.judge.compare import Mismatch

BY_TYPE = {
    "ndarray": "gives_array",
    "builtin_function_or_method": "gives_function",
    "function": "gives_function",
    "method": "gives_function",
}


def meaning_of_form(mismatch: Mismatch, source: Source) -> str:
    wanted, got = mismatch.expected, mismatch.actual
    if got.form == "object" and wanted.form != "object":
        is_layer = re.search(rf"\bnn\.{re.escape(got.detail)}\(", source.text)
        return (
            "gives_layer" if is_layer and got.detail != "Parameter" else BY_TYPE.get(got.detail, "")
        )
    if wanted.form == "number" and got.array and got.array.values.size == 1:
        return "gives_tensor"
    if (wanted.form, got.form) != ("tensor", "sequence"):
        return ""
    nodes = ast.walk(source.find(wanted.function) or ast.Pass())
    returns = [origin(n.value, source) for n in nodes if isinstance(n, ast.Return) and n.value]
    if len(returns) != 1:
        return ""
    [value] = returns
    if isinstance(value, ast.Call) and called(value) in ("max", "min"):
        is_zero = any(getattr(argument, "value", None) == 0 for argument in value.args)
        return "gives_pair" if is_zero else "max_pair"
    return "gives_list" if isinstance(value, ast.List | ast.ListComp) else ""
