"""Recording intermediate tensors: all of a learner's, and the named steps of the reference."""

import sys
from types import FrameType
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

from grader.protocol.jobs import TraceJob
from grader.protocol.outcomes import Step, TracedTensor
from grader.worker.loader import kata_of
from grader.worker.observe import Observer
from grader.worker.tensors import is_plain, tensors_in, to_array

MAX_TENSOR = 50_000  # values
MAX_TRACE = 2_000_000
MAX_RECORDS = 3000
# These read a tensor's shape, dtype or device and not its values.
SHAPE_ONLY = ("_like", "new_", "arange", "_as", "to")


def _fits(tensor: Tensor) -> bool:
    return is_plain(tensor) and 0 < tensor.numel() <= MAX_TENSOR


class Tracer(TorchFunctionMode):
    """Records each tensor made under the kata's own code, with the line that asked for it."""

    def __init__(self, job: TraceJob, observer: Observer) -> None:
        super().__init__()
        self.made: list[TracedTensor] = []
        self._job, self._observer, self._room = job, observer, MAX_TRACE

    def _frame(self) -> FrameType | None:
        """The innermost frame of the kata's code that is not inside a task known to be right."""
        found, frame = None, sys._getframe()
        while frame.f_back:
            frame = frame.f_back
            if kata_of(frame) == self._job.program.kata:
                trusted = frame.f_code.co_qualname.partition(".")[0] in self._job.trusted
                found = None if trusted else found or frame
        return found

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        frame = self._frame() if len(self.made) < MAX_RECORDS else None
        versions = [tensor._version for tensor in self._observer.inputs]
        result = func(*args, **kwargs or {})
        if frame is None:
            return result

        name = getattr(func, "__name__", "")
        changes = versions != [tensor._version for tensor in self._observer.inputs]
        tracked = [tensor for tensor in tensors_in(args) if tensor.requires_grad]
        leaves_torch = name in ("item", "tolist", "numpy", "__float__")
        outputs = tensors_in(args[0] if name == "__setitem__" or leaves_torch else result)
        for output in outputs:
            if _fits(output) and self._room > 0:
                self._room -= output.numel()
                lost = output.is_floating_point() and not output.requires_grad
                reads_values = not (name.startswith(SHAPE_ONLY) or name.endswith(SHAPE_ONLY))
                cuts = bool(tracked) and (leaves_torch or (lost and reads_values))
                at = len(self._observer.observations)
                self.made.append(TracedTensor(frame.f_lineno, at, to_array(output), cuts, changes))
        return result


class StepRecorder(TorchFunctionMode):
    """Records the reference's named variables, and which earlier steps each was computed from."""

    def __init__(self, names: dict[str, dict[str, str]], observer: Observer) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self._names, self._observer = names, observer
        self._origins: dict[int, tuple[Tensor, set[int]]] = {}  # holding tensors keeps ids unique
        self._named: dict[int, int] = {}

    def __enter__(self) -> "StepRecorder":
        sys.settrace(self._watch)
        return super().__enter__()

    def __exit__(self, *details: Any) -> None:
        sys.settrace(None)
        super().__exit__(*details)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        operands = tensors_in(*args, *(kwargs or {}).values())
        origins = {step for tensor in operands for step in self._origin(tensor)}
        for output in tensors_in(args[0] if func is Tensor.__setitem__ else result):
            self._origins[id(output)] = output, origins
        return result

    def _origin(self, tensor: Tensor) -> set[int]:
        return self._origins.get(id(tensor), (tensor, set()))[1]

    def _watch(self, frame: FrameType, event: str, returned: Any) -> Any:
        names = self._names.get(f"{kata_of(frame)}:{frame.f_code.co_qualname}")
        if names is None:
            return None
        for variable, name in names.items():
            is_result = variable == "return" and event == "return"
            value = returned if is_result else frame.f_locals.get(variable)
            if isinstance(value, Tensor):
                self._record(name, value)
        return self._watch

    def _record(self, name: str, tensor: Tensor) -> None:
        if id(tensor) in self._named:
            # A caller knows better what a result is for, so the outer name wins.
            self.steps[self._named[id(tensor)]].name = name
        elif _fits(tensor):
            after = self._origin(tensor)
            self._named[id(tensor)] = index = len(self.steps)
            at = len(self._observer.observations)
            self.steps.append(Step(name, at, to_array(tensor), sorted(after)))
            self._origins[id(tensor)] = tensor, after | {index}
