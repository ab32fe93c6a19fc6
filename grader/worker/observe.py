"""The `observe` fixture: "this value must equal what the reference gives at this point"."""

import inspect
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from grader.protocol.arrays import Array
from grader.protocol.jobs import BaseJob
from grader.protocol.outcomes import Excess, Observation
from grader.worker.draw import Draw
from grader.worker.meter import Amount, Cost, Meter
from grader.worker.parameters import named_parameters
from grader.worker.signals import SeenEnough
from grader.worker.tensors import tensors_in, to_array

TOLERANCE = 2e-4
HALF_TOLERANCE = 5e-2
MAX_VALUES = 500_000


class Observer:
    def __init__(self, job: BaseJob, test: str) -> None:
        self._kata = job.program.kata
        self.observations: list[Observation] = []
        self.draw = Draw(job.tests.seed, test, self._parameters)
        self.inputs: list[Tensor] = []  # those of the call in progress
        self.latest: object = None  # the last value that was observed
        self._call = self._function = ""
        self._until = job.until

    def __call__(self, label: str, value: object, tolerance: float | None = None) -> None:
        """Observe a tensor, a number, a string, or a tuple or list of them."""
        if isinstance(value, tuple | list):
            self._add(label=label, **_form(value))
            for index, item in enumerate(value[:100]):
                self(f"item {index} of {label}", item, tolerance)
        else:
            self._value(label, value, tolerance)

    def call(
        self,
        function: Callable[..., Any],
        *args: Any,
        gives: str | tuple[str, ...] = "the result",
        tolerance: float | None = None,
        **kwargs: Any,
    ) -> Any:
        """Call `function`, observe what it `gives`, and check that it left its inputs alone."""
        self._describe(function, args, kwargs)
        self.inputs = tensors_in(*args, *kwargs.values())
        before = [to_array(tensor) for tensor in self.inputs]
        result = function(*args, **kwargs)
        unchanged = before == [to_array(tensor) for tensor in self.inputs]
        self.inputs = []
        if isinstance(gives, str):
            self(gives, result, tolerance)
        else:
            self._add(label=f"({', '.join(gives)})", **_form(result))
            items = result if isinstance(result, tuple | list) else ()
            for label, item in zip(gives, items, strict=False):
                self(label, item, tolerance)
        self._add(label="the inputs", role="unchanged", **_form(unchanged))
        return result

    def gradients(
        self, function: Callable[..., Any], *args: Any, tolerance: float | None = None, **kw: Any
    ) -> None:
        """Observe the gradient of each float argument and, for a module, of each parameter."""
        names = self._describe(function, args, kw)
        args = tuple(a.detach().clone().requires_grad_() if _is_float(a) else a for a in args)
        leaves = {name: arg for name, arg in zip(names, args, strict=False) if _is_float(arg)}
        if isinstance(function, nn.Module):
            leaves |= named_parameters(function)
        for leaf in leaves.values():
            leaf.grad = None
        # Clones, so that changing an input in place is reported by `call` and not by autograd.
        result = function(*(arg.clone() if _is_float(arg) else arg for arg in args), **kw)
        self._add(label="the result", **_form(result))
        outputs = [output for output in tensors_in(result) if _is_float(output)]
        for output in outputs:
            self._value("the result", output, tolerance)
        # Random weights: the plain sum of a softmax or a norm has no gradient to check.
        terms = [(out * self.draw.normal(*out.shape).to(out)).sum() for out in outputs]
        if terms := [term for term in terms if term.requires_grad]:
            torch.stack(terms).sum().backward()
        grads = {name: leaf.grad for name, leaf in leaves.items()}
        # Some gradients are zero but for rounding, so all are measured against the largest.
        sizes = [g.float().square().mean().sqrt().item() for g in grads.values() if g is not None]
        scale = max(sizes, default=0.0)
        for name, grad in grads.items():
            self._value(f"the gradient of `{name}`", grad, tolerance, role="gradient", scale=scale)

    def fact(self, holds: object, otherwise: str) -> None:
        """Observe something that is true of right code. `otherwise` is what the learner reads."""
        self._add(label=otherwise, role="fact", **_form(bool(holds)))

    def cost(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Cost:
        """Call `function` without gradients, and count what it costs. See `within`."""
        self._describe(function, args, kwargs)
        with torch.no_grad(), Meter(self._kata) as meter:
            result = function(*args, **kwargs)
        self("the result", result)  # or code could be cheap just when it is being counted
        return meter.cost()

    def within(self, amount: Amount, limit: float, otherwise: str) -> None:
        """Observe that a cost is at most `limit`. If not, the learner is also told the line."""
        holds = amount.value <= limit
        times = min(amount.value / max(limit, 1), 1e9)
        excess = None if holds else Excess(times, amount.line, amount.shape[:8])
        self._add(label=otherwise, role="cost", excess=excess, **_form(bool(holds)))

    def raises(
        self, kinds: Any, function: Callable[..., Any], *args: Any, otherwise: str, **kwargs: Any
    ) -> None:
        self._describe(function, args, kwargs)
        try:
            function(*args, **kwargs)
        except kinds:
            self.fact(True, otherwise)
        else:
            self.fact(False, otherwise)

    def _value(self, label: str, value: object, tolerance: float | None, **more: Any) -> None:
        if isinstance(value, Tensor) and value.numel() <= MAX_VALUES and value.dim() <= 8:
            exact, half = not value.is_floating_point(), value.element_size() <= 2
            usual = 0.0 if exact else HALF_TOLERANCE if half else TOLERANCE
            dtype = str(value.dtype).removeprefix("torch.")
            more |= {"array": to_array(value), "dtype": dtype, "on_cpu": value.is_cpu}
        elif _form(value)["form"] == "number":
            usual = 0.0 if isinstance(value, numbers.Integral) else TOLERANCE
            more["array"] = Array([], np.array(value, "<f8").tobytes())
        else:
            usual = 0.0
        tolerance, self.latest = usual if tolerance is None else tolerance, value
        self._add(label=label, tolerance=tolerance, **_form(value), **more)

    def _parameters(self, module: nn.Module) -> None:
        first_name: dict[int, str] = {}
        layout: dict[str, list[int] | str] = {}
        for name, parameter in named_parameters(module).items():
            first = first_name.setdefault(id(parameter), name)
            layout[name] = list(parameter.shape) if first == name else first
        self._call, self._function = "", f"{type(module).__name__}.__init__"
        self._add(
            label=type(module).__name__, role="parameters", form="parameters", parameters=layout
        )

    def _add(self, **fields: Any) -> None:
        self.observations.append(Observation(call=self._call, function=self._function, **fields))
        if self._until is not None and len(self.observations) > self._until:
            raise SeenEnough
        self.latest = None

    def _describe(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[str]:
        """Note the call, for messages. Returns the names of the positional arguments."""
        target = function.forward if isinstance(function, nn.Module) else function
        code = getattr(inspect.unwrap(target), "__code__", None)
        known = code.co_varnames[inspect.ismethod(target) : code.co_argcount] if code else ()
        names = [known[i] if i < len(known) else f"argument {i}" for i in range(len(args))]
        shown = [_show(*pair) for pair in [*zip(names, args, strict=True), *kwargs.items()]]
        self._function = getattr(target, "__qualname__", "").rpartition("<locals>.")[2]
        self._call = f"{self._function}({', '.join(shown)})"[:1000]
        return names


def _is_float(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()


def _form(value: object) -> dict[str, str]:
    if isinstance(value, Tensor):
        fits = value.numel() <= MAX_VALUES and value.dim() <= 8
        return {"form": "tensor" if fits else "huge_tensor"}
    if value is None:
        return {"form": "none"}
    if isinstance(value, bool | str):
        return {"form": "bool" if isinstance(value, bool) else "text", "detail": repr(value)[:200]}
    if isinstance(value, numbers.Real):
        return {"form": "number"}
    if isinstance(value, tuple | list):
        return {"form": "sequence", "detail": str(len(value))}
    return {"form": "object", "detail": type(value).__name__[:100]}


def _show(name: str, value: object) -> str:
    if isinstance(value, Tensor):
        dtype = "" if value.dtype == torch.float32 else str(value.dtype).replace("torch.", " ")
        return f"{name} {list(value.shape)}{dtype}"
    if isinstance(value, float):
        return f"{name}={value:.3g}"
    return f"{name}={value}" if value is None or isinstance(value, int) else name
