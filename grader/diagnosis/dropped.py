"""Lines that do nothing: a new tensor that is thrown away, or a method that is never called.

Such a line is easy to find, but may be a harmless leftover. So it is blamed only if the code goes
on with the old value, does not do the same thing again, and fails in a way that fits.
"""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from grader.course.source import Source
from grader.diagnosis.meanings import meaning_of
from grader.diagnosis.patterns import same
from grader.diagnosis.syntax import (
    assigned,
    called,
    dotted,
    function_at,
    is_small,
    names_in,
    operands,
    origin,
)
from grader.judge.compare import Mismatch
from grader.protocol.outcomes import Array, Failure, TracedTensor

Change = Literal["values", "shape", "dtype", "device", "to", "call"]
# None of these works in place on a tensor.
OPERATIONS: dict[Change, str] = {
    "values": "masked_fill where softmax log_softmax exp log sqrt rsqrt square pow add sub mul div "
    "neg abs clamp clip tanh sigmoid erf relu gelu silu sin cos tril triu matmul nan_to_num "
    "dropout scatter flip roll cumsum",
    "shape": "transpose permute reshape view unsqueeze squeeze flatten unflatten expand repeat "
    "repeat_interleave swapaxes movedim t sum mean",
    "dtype": "float double half bfloat16 long bool type type_as",
    "device": "cpu cuda",
    "to": "to",
}
CHANGES = {name: change for change, names in OPERATIONS.items() for name in names.split()}
ERRORS: dict[str, tuple[Change, ...]] = {
    "two_devices": ("device", "to"),
    "dtypes": ("dtype", "to"),
    "mask_dtype": ("dtype", "to"),
    "product": ("shape",),
    "broadcast": ("shape",),
    "axis": ("shape",),
}
MAX_NODES, MAX_STATEMENTS = 3000, 30  # in a function
TURNS = {"transpose", "permute", "swapaxes", "movedim", "t"}
FOR_EFFECT = {"eval", "train", "zero_grad", "backward", "step"}
LIBRARIES = {"torch", "F", "nn", "math", "functional", "torch.nn.functional", "nn.functional"}


@dataclass
class Idle:
    """A statement whose value goes nowhere."""

    node: ast.expr
    change: Change
    subject: ast.expr  # the variable that was presumably meant to change

    @property
    def name(self) -> str:
        return dotted(self.subject)

    @property
    def others(self) -> set[str]:
        """The other variables and layers that go into it."""
        names = {n for n in names_in(self.node) if re.fullmatch(r"(self\.)?\w+", n)}
        return names - {self.name, "float", "int", *LIBRARIES}


def before_error(failure: Failure, source: Source) -> Idle | None:
    function = function_at(source, failure.outer_line)
    if not (function and (changes := ERRORS.get(meaning_of(failure.text)))):
        return None
    for idle in _idle_in(function, source):
        # The failing statement uses it, and it is a tensor: a module does move in place.
        is_used = idle.name in failure.shapes and idle.node.lineno < failure.outer_line
        if is_used and idle.change in changes:
            return idle
    # Or a helper made one of those tensors, and returned it as it was.
    makers = {called(value) for name in failure.shapes for value in assigned(name, function)}
    for helper in map(source.find, sorted(makers)) if "shape" in changes else ():
        if not isinstance(helper, ast.FunctionDef):
            continue
        returned = dotted(getattr(helper.body[-1], "value", None) or ast.Pass())
        for idle in _idle_in(helper, source):
            if idle.change == "shape" and idle.name == returned:
                return idle
    return None


def before_mismatch(
    problem: Mismatch,
    path: str,
    source: Source,
    passing: list[str],
    trace: Callable[[], tuple[list[TracedTensor], list[Array]]] | None,
) -> Idle | None:
    """`path` is the function under test.

    `trace` gives the learner's tensors and the reference's, if those are at hand anyway.
    """
    expected = problem.expected
    for function in _reached(path, source, passing):
        for idle in _idle_in(function, source):
            if idle.change == "call":
                fits = expected.role in ("value", "fact") and problem.kind in ("values", "form")
            elif expected.role != "value" or _lacks_argument(idle, function, problem):
                fits = False
            elif idle.change not in ("values", "shape"):
                fits = _fits_conversion(idle, problem) and _is_tensor(idle.subject, source, problem)
            elif problem.kind not in ("values", "finite", "shape"):
                fits = False
            elif trace:
                fits = _trace_agrees(idle, function, *trace())
            elif idle.change == "shape":
                fits = called(idle.node) in TURNS and _is_misplaced(problem)
            else:
                fits = problem.kind != "shape" and _has_own_work(idle, function)
            if fits:
                return idle
    return None


def is_never_read(source: Source, line: int) -> bool:
    """Whether the line's value goes to a variable that is not read, or is first given another."""
    function = function_at(source, line)
    if not (function and is_small(function, MAX_NODES)):
        return False
    uses = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
    for block in (getattr(node, "body", None) for node in ast.walk(function)):
        for index, statement in enumerate(block if isinstance(block, list) else ()):
            name = _target(statement)
            if not (name and statement.lineno <= line <= statement.end_lineno):
                continue
            if any(called(part).endswith("_") for part in ast.walk(statement)):
                return False  # it works in place
            if sum(use.id == name for use in uses) == 1:
                return True
            after = next((s for s in block[index + 1 :] if name in names_in(s)), None)  # type: ignore[index]
            return bool(after and _target(after) == name and name not in names_in(after.value))
    return False


def _target(statement: ast.stmt) -> str:
    match statement:
        case ast.Assign([ast.Name(name)]):
            return name
    return ""


def _reached(path: str, source: Source, passing: list[str]) -> list[ast.FunctionDef]:
    """The function that the test called, and the helpers that it names."""
    helpers = sorted(source.names_used_by(path) - {path, *passing})
    return [f for f in map(source.find, [path, *helpers]) if isinstance(f, ast.FunctionDef)]


def _idle_in(function: ast.FunctionDef, source: Source) -> Iterator[Idle]:
    nodes = list(ast.walk(function)) if is_small(function, MAX_NODES) else []
    values = [node.value for node in nodes if isinstance(node, ast.Expr) and is_small(node)]
    for value in values[:MAX_STATEMENTS]:
        if isinstance(value, ast.Attribute) and value.attr in FOR_EFFECT:
            if value.attr not in map(called, nodes):
                yield Idle(value, "call", value)
        elif (idle := _as_idle(value, function, source)) and _is_lost(idle, function):
            yield idle


def _as_idle(node: ast.expr, function: ast.FunctionDef, source: Source) -> Idle | None:
    for part in ast.walk(node):
        if called(part).endswith("_") or getattr(part, "arg", "") in ("out", "inplace"):
            return None
    change: Change | None = "values" if isinstance(node, ast.BinOp) else None
    if isinstance(node, ast.Call):
        is_own = isinstance(node.func, ast.Name) or dotted(node.func) == f"self.{called(node)}"
        if not is_own:
            change = CHANGES.get(called(node))
        elif _is_layer(node.func, function, source) and len(operands(node)) <= 2:
            change = "values"
    subject = node
    while parts := [p for p in operands(subject) if dotted(p) not in ("self", *LIBRARIES)]:
        subject = next((p for p in parts if not isinstance(p, ast.Constant)), parts[0])
    return Idle(node, change, subject) if change and isinstance(subject, ast.Name) else None


def _is_layer(node: ast.expr, function: ast.FunctionDef, source: Source) -> bool:
    """One that the module holds, itself or in a list that it loops over."""
    if "inplace" in source.words:
        return False
    loops = (loop for loop in ast.walk(function) if isinstance(loop, ast.For))
    in_loop = any(dotted(n.target) == dotted(node) and "self." in dotted(n.iter) for n in loops)
    return in_loop or called(origin(node, source))[:1].isupper()


def _is_lost(idle: Idle, function: ast.FunctionDef) -> bool:
    """Whether the old value is used afterwards, and nothing else there does this line's work."""
    own, related, is_read = set(ast.walk(idle.node)), idle.others, False
    rest = [n for n in ast.walk(function) if isinstance(n, ast.expr | ast.stmt) and n not in own]
    operation = called(idle.node)
    for node in sorted(rest, key=lambda node: node.lineno):
        if isinstance(node, ast.Assign) and names_in(node.value) & related:
            related |= {dotted(target) for target in node.targets} - {"", idle.name}
        is_later = node.lineno > idle.node.lineno
        is_read |= is_later and dotted(node) == idle.name
        if operation and called(node).rstrip("_") == operation and idle.name in names_in(node):
            return False
        parts = operands(node)
        # As in where(mask, scores, low). A product of the mask and their softmax is other work.
        inside = names_in if isinstance(node, ast.Call) else lambda part: {dotted(part)}
        holders = [part for part in parts if idle.name in inside(part)]
        beside = {name for part in parts if part not in holders for name in names_in(part)}
        if idle.change == "values" and holders and beside & related:
            return False
    return is_read


def _lacks_argument(idle: Idle, function: ast.FunctionDef, problem: Mismatch) -> bool:
    """Then the line did not run in this test, as with a mask that is not given."""
    if function.name != problem.expected.function.rpartition(".")[2]:
        return False
    given = set(re.findall(r"[( ](\w+)\b(?!=None)", problem.expected.call))
    parameters = function.args.args[::-1]
    optional = zip(parameters, function.args.defaults[::-1], strict=False)
    unset = {p.arg for p, default in optional if getattr(default, "value", 0) is None}
    return bool(idle.others & unset - given)


def _fits_conversion(idle: Idle, problem: Mismatch) -> bool:
    if problem.kind in ("dtype", "device"):
        about = "device" if "device" in ast.unparse(idle.node) else "dtype"
        return problem.kind == (about if idle.change == "to" else idle.change)
    widens = re.search(r"\.(float|double)\(\)|float(32|64)", ast.unparse(idle.node))
    return bool(widens) and "float16" in problem.expected.call and problem.kind != "shape"


def _is_tensor(node: ast.expr, source: Source, problem: Mismatch) -> bool:
    """Whether it was computed from a tensor that the test gave, and so is no module."""
    for _ in range(8):
        if f"{dotted(node)} [" in re.findall(r"\w+ \[", problem.expected.call):
            return True
        node = origin(node, source)
    computes = CHANGES.get(called(node)) in ("values", "shape")
    return computes or isinstance(node, ast.BinOp | ast.Compare)


def _has_own_work(idle: Idle, function: ast.FunctionDef) -> bool:
    """Whether it masks, or is all that uses some variable or layer."""
    if called(idle.node) in ("masked_fill", "where"):
        return bool(idle.others)
    own = set(ast.walk(idle.node))
    loads = (n for n in ast.walk(function) if isinstance(getattr(n, "ctx", None), ast.Load))
    sizes = {name for name in names_in(idle.node) if name.endswith(".shape")}
    return bool((idle.others | sizes) - {dotted(node) for node in loads if node not in own})


def _is_misplaced(problem: Mismatch) -> bool:
    wanted, got = problem.expected.array, problem.actual.array
    if not (wanted and got):
        return False
    return same(np.sort(wanted.values, axis=None), np.sort(got.values, axis=None))


def _trace_agrees(
    idle: Idle, function: ast.FunctionDef, trace: list[TracedTensor], right: list[Array]
) -> bool:
    """The line made a step that nothing else makes, or else no step after it is right."""
    lines = range(idle.node.lineno, (idle.node.end_lineno or 0) + 1)
    made = [index for index, tensor in enumerate(trace) if tensor.line in lines]
    if not made:
        return False
    firsts = [
        next((i for i, t in enumerate(trace) if same(step.values, t.array.values)), -1)
        for step in right
    ]
    if made[-1] in firsts:
        lost = trace[made[-1]].array.values
        return not any(same(lost, later.array.values) for later in trace[made[-1] + 1 :])
    is_next = max(firsts, default=-1) < made[-1]
    return is_next and idle.change == "values" and _has_own_work(idle, function)
