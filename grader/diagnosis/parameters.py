"""Finding how a module's parameters differ from the reference's."""

import ast
import re
from functools import partial
from typing import Literal

from grader.course.source import Source
from grader.diagnosis.syntax import assigned, called, dotted, last_name
from grader.judge.compare import Mismatch
from grader.verdicts.findings import Untrusted, WrongParameter
from grader.verdicts.places import Place

MAKES_TENSOR = {"Parameter", "randn", "rand", "zeros", "ones", "empty", "eye"}


def wrong_parameter(mismatch: Mismatch, place: Place | None, source: Source) -> WrongParameter:
    wanted, got, owner = (
        mismatch.expected.parameters,
        mismatch.actual.parameters,
        mismatch.expected.label,
    )
    found = partial(WrongParameter, owner=owner, place=place)
    extra = Untrusted(min(got.keys() - wanted.keys(), default=""))
    for name, shape in wanted.items():
        if name not in got:
            layer, part = name.rpartition(".")[0], name.partition(".")[0]
            is_empty = layer and not any(other.startswith(f"{part}.") for other in got)
            if is_empty and (kind := _in_place_of_layer(part, source.find(owner))):
                return found(kind, name=part)
            has_weight = name.endswith(".bias") and f"{layer}.weight" in got
            if has_weight and not extra.text and "False" in source.words:
                return found("no_bias", name=layer)
            if extra.text:
                return found("renamed", name=name, other=extra)
            return found("absent_layer" if re.search(r"\.\d+\.", name) else "absent", name=name)
        if (own := got[name]) == shape:
            continue
        if isinstance(own, str):
            if own in wanted and (layers := _tied_layers(name, own, got)):
                return found("tied_layers", name=layers[0], other=layers[1])
            return found("tied", name=name, other=own if own in wanted else Untrusted(own))
        if isinstance(shape, str):
            return found("untied", name=name, other=shape)
        return found("shape", name=name, shapes=(own, shape))
    layer, _, last = extra.text.rpartition(".")
    if last == "bias" and f"{layer}.weight" in wanted:
        return found("extra_bias", name=layer)
    return found("extra", other=extra)


def _in_place_of_layer(
    part: str, definition: ast.AST | None
) -> Literal["class", "tuple", "list", "tensor", None]:
    """What the code stores under the name of a layer that has no parameters at all."""
    if len(values := assigned(f"self.{part}", definition)) != 1:
        return None
    [value] = values
    if dotted(value) and re.fullmatch(r"[A-Z]\w*[a-z]\w*", last_name(value)):
        return "class"
    if isinstance(value, ast.Tuple):
        return "tuple"
    if isinstance(value, ast.List | ast.ListComp):
        return "list"
    return "tensor" if called(value) in MAKES_TENSOR else None


def _tied_layers(name: str, other: str, got: dict[str, list[int] | str]) -> tuple[str, str] | None:
    """The outermost two layers, one around each name, that share all their parameters."""
    ours, theirs = name.split("."), other.split(".")
    for depth in range(1, len(ours)) if len(ours) == len(theirs) else ():
        one, two = ".".join(ours[:depth]), ".".join(theirs[:depth])
        inside = [key for key in got if key.startswith(f"{one}.")]
        if one != two and all(got[key] == two + key.removeprefix(one) for key in inside):
            return one, two
    return None
