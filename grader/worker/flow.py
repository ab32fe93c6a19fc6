"""Recording the value of every expression in some code's functions."""

import ast
import builtins
import contextlib
import functools
import numbers
import sys
import traceback
import zlib
from collections.abc import Iterator
from types import CodeType, FrameType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from grader.protocol.flow import MAX_EVENTS, NODES_IN_A_FILE, Event, Flow, Value, sums_of
from grader.protocol.jobs import FlowJob
from grader.worker.loader import PACKAGE
from grader.worker.observe import Observer
from grader.worker.patching import functions_of, patched
from grader.worker.tensors import is_plain, to_array

NOTE = "__kata_note__"
MAX_KEPT = 20_000  # values in a tensor that is kept whole
UNTOUCHED = "annotation", "returns", "decorator_list", "pattern", "format_spec", "type_params"


@functools.lru_cache(maxsize=64)
def _noting(source: str, file: str, first: int) -> CodeType:
    """The file's code, with each expression `e` in a function turned into `note(number, e)`."""
    tree = ast.parse(source)
    number = {node: index for index, node in enumerate(ast.walk(tree), first)}

    def note(node: ast.AST, value: Any) -> ast.expr:
        at = {name: getattr(node, name) for name in ast.expr._attributes}
        name, index = ast.Name(NOTE, ast.Load(), **at), ast.Constant(number[node], **at)
        return ast.Call(name, [index, value], [], **at)

    def visit(node: Any, parent: ast.AST | None, inside: bool) -> Any:
        if not isinstance(node, ast.AST) or isinstance(node, ast.arguments | ast.JoinedStr):
            return node
        within = inside or isinstance(node, ast.FunctionDef)
        for field, part in ast.iter_fields(node):
            if field not in UNTOUCHED and isinstance(part, list):
                part[:] = [visit(item, node, within) for item in part]
            elif field not in UNTOUCHED:
                setattr(node, field, visit(part, node, within))
        if isinstance(node, ast.FunctionDef):
            entry = ast.Expr(note(node, ast.copy_location(ast.Constant(None), node)))
            node.body.insert(0, ast.copy_location(entry, node))
        return note(node, node) if inside and _is_noted(node, parent) else node

    return compile(visit(tree, None, False), file, "exec")


def _is_noted(node: ast.AST, parent: ast.AST | None) -> bool:
    if isinstance(node, ast.Constant):
        return isinstance(parent, ast.stmt) and not isinstance(parent, ast.Expr)
    is_index = isinstance(parent, ast.Subscript) and isinstance(node, ast.Tuple)
    is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load) and not is_index
    return is_read and isinstance(node, ast.expr) and not isinstance(node, ast.Starred | ast.Slice)


class FlowRecorder:
    def __init__(self, job: FlowJob, observer: Observer) -> None:
        self.flow = Flow(values=[Value("none")], callers=[0])
        self._job, self._observer, self._room = job, observer, job.room
        self._frames: dict[FrameType, int] = {}
        self._values: dict[object, int] = {}
        self._kept: list[Value] = []
        self._alive: list[object] = []  # so that no id is used twice

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        setattr(builtins, NOTE, self._note)
        with contextlib.ExitStack() as stack:
            stack.callback(delattr, builtins, NOTE)
            for index, kata in enumerate(self._job.katas):
                source, file = self._job.program.sources[kata], f"{PACKAGE}/{kata}.py"
                code = _noting(source, file, index * NODES_IN_A_FILE)
                stack.enter_context(patched(functions_of(kata), code))
            try:
                yield
            except BaseException as error:
                for frame, line in traceback.walk_tb(error.__traceback__):
                    owner = self.flow.raised[-1][0] if self.flow.raised else 0
                    is_inner = owner and frame.f_code.co_filename == f"{PACKAGE}/{kata}.py"
                    if frame in self._frames or is_inner:
                        self.flow.raised.append((self._frames.get(frame, owner), line or 0))
                raise
            finally:
                self.flow.observed = self._values.get(_identity(self._observer.latest))

    def _note(self, node: int, value: Any) -> Any:
        if len(self.flow.events) < MAX_EVENTS:
            frame, at = self._frame(sys._getframe(1)), len(self._observer.observations)
            if self.flow.events and at != self.flow.events[-1].at:
                self._let_go()
            self.flow.events.append(Event(node, frame, self._index(value), at))
        return value

    def _let_go(self) -> None:
        """Only the last call's tensors are kept whole."""
        for value in self._kept:
            value.array = None
        self._kept, self._room = [], self._job.room

    def _frame(self, frame: FrameType | None) -> int:
        """A comprehension or a lambda counts as part of the function that runs it."""
        while frame and (frame.f_code.co_name[0] == "<" or NOTE not in frame.f_code.co_names):
            frame = frame.f_back
        if frame and frame not in self._frames:
            self.flow.callers.append(self._frame(frame.f_back))
            self._frames[frame] = len(self.flow.callers) - 1
        return self._frames[frame] if frame else 0

    def _index(self, value: Any) -> int:
        if value is None:
            return 0
        if (key := _identity(value)) not in self._values:
            described = Value("other")
            with contextlib.suppress(Exception), _unwatched():  # a half-built object may raise
                described = self._describe(value)
            self._values[key] = len(self.flow.values)
            self.flow.values.append(described)
            self._alive.append(value)
        return self._values[key]

    def _describe(self, value: Any) -> Value:
        if isinstance(value, Tensor):
            return self._tensor(value)
        if isinstance(value, bool):
            return Value("bool")
        if isinstance(value, numbers.Real):
            dtype = "int" if isinstance(value, numbers.Integral) else "float"
            return Value("number", dtype=dtype, sums=[float(value)])
        if isinstance(value, range):
            value = value.start, value.stop, value.step
        if isinstance(value, tuple | list):
            if value and all(type(item) in (int, float) for item in value):
                return Value("numbers", [len(value)], sums=sums_of(np.array(value, float)))
            are_tensors = len(value) <= 8 and all(isinstance(item, Tensor) for item in value)
            return Value("items", items=list(map(self._index, value)) if are_tensors else [])
        if isinstance(value, nn.Module):
            # Only those of torch and of earlier katas are likely to be set up as right code's are.
            is_own = type(value).__module__ == f"{PACKAGE}.{self._job.program.kata}"
            kind = "" if is_own or any(value.children()) else type(value).__name__[:100]
            return Value("layer", dtype=kind, setup=zlib.crc32(_settings(value).encode()))
        if isinstance(value, str | torch.dtype | torch.device):
            return Value("other", setup=zlib.crc32(ascii(value).encode()))
        return Value("code" if callable(value) or isinstance(value, ModuleType) else "other")

    def _tensor(self, tensor: Tensor) -> Value:
        if not is_plain(tensor) or max(tensor.shape, default=0) > 1e7:
            return Value("other")
        dtype = str(tensor.dtype).removeprefix("torch.")
        value = Value("tensor", list(tensor.shape), dtype, tensor.is_cpu, tensor.requires_grad)
        if 0 < tensor.numel() <= 25 * MAX_KEPT:
            array = to_array(tensor)
            value.sums, value.is_finite = (
                sums_of(array.values),
                bool(np.isfinite(array.values).all()),
            )
            is_given = tensor.requires_grad and tensor.is_leaf
            if tensor.numel() <= min(self._room, MAX_KEPT) and not is_given:
                value.array, self._room = array, self._room - tensor.numel()
                self._kept.append(value)
        if tensor.grad_fn:
            tensor.register_hook(functools.partial(_check_gradient, value))
        return value


def _check_gradient(value: Value, gradient: Tensor | None) -> None:
    value.bad_gradient |= gradient is not None and not np.isfinite(to_array(gradient).values).all()


@contextlib.contextmanager
def _unwatched() -> Iterator[None]:
    """So that a test which counts costs does not count ours."""
    modes = [
        torch._C._pop_torch_dispatch_stack(None)
        for _ in range(torch._C._len_torch_dispatch_stack())
    ]
    try:
        yield
    finally:
        for mode in reversed(modes):
            torch._C._push_on_torch_dispatch_stack(mode)


def _identity(value: Any) -> object:
    """It changes when the value does."""
    if isinstance(value, Tensor):
        return id(value), value.is_inference() or value._version
    if type(value) in (int, float, bool):
        return type(value), value
    if isinstance(value, nn.Module):
        parts = vars(value)
        return (
            id(value),
            parts.get("training"),
            len(parts) + sum(len(parts.get(n, ())) for n in ("_modules", "_parameters")),
        )
    return id(value), len(value) if type(value) is list else -1


def _settings(layer: nn.Module) -> str:
    plain = bool | int | float | str | tuple
    own = sorted(
        (n, repr(v)) for n, v in vars(layer).items() if isinstance(v, plain) and n[0] != "_"
    )
    weights = sorted(name for name, weight in layer._parameters.items() if weight is not None)
    return f"{type(layer).__name__}{own}{weights}{sorted(map(_settings, layer.children()))}"
