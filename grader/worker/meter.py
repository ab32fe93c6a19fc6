"""Counting what code costs. Counts are the same on every machine, which times are not."""

import collections
import sys
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode

from grader.worker.loader import kata_of
from grader.worker.tensors import tensors_in

aten = torch.ops.aten
# Matrix products, and which argument is the left operand.
PRODUCTS = {aten.mm: 0, aten.bmm: 0, aten.mv: 0, aten.dot: 0}
PRODUCTS |= {aten.addmm: 1, aten.addmm_: 1, aten.baddbmm: 1, aten.baddbmm_: 1, aten.addmv: 1}


@dataclass
class Amount:
    value: int = 0
    line: int = 0  # the line that is most to blame
    shape: list[int] = field(default_factory=list)  # of the largest tensor that this line made


@dataclass
class Cost:
    largest: Amount  # values in the largest new tensor. A view is not new
    held: Amount  # values in all the new tensors that are alive at once
    work: Amount  # multiplications in matrix products, plus values that all else goes through


class Meter(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch would spend a second importing its compiler

    def __init__(self, kata: str) -> None:
        super().__init__()
        self._kata, self._largest, self._held = kata, Amount(), Amount()
        self._alive: dict[StorageWeakRef, Amount] = {}
        self._work: dict[int, Amount] = collections.defaultdict(Amount)

    def cost(self) -> Cost:
        worst = max(self._work.values(), key=lambda amount: amount.value, default=Amount())
        total = sum(amount.value for amount in self._work.values())
        return Cost(self._largest, self._held, Amount(total, worst.line, worst.shape))

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **kwargs or {})
        inputs, outputs = tensors_in(args), tensors_in(result)
        old = {StorageWeakRef(tensor.untyped_storage()) for tensor in inputs}
        new = [out for out in outputs if StorageWeakRef(out.untyped_storage()) not in old]
        if not (new or op._schema.is_mutable) or not outputs:
            return result

        line, shape = self._line(), list(outputs[0].shape)
        for tensor in new:
            made = Amount(tensor.numel(), line, list(tensor.shape))
            self._alive[StorageWeakRef(tensor.untyped_storage())] = made
            self._largest = max(self._largest, made, key=lambda amount: amount.value)
        self._alive = {place: made for place, made in self._alive.items() if not place.expired()}
        if (held := sum(made.value for made in self._alive.values())) > self._held.value:
            by_line = collections.Counter[int]()
            for made in self._alive.values():
                by_line[made.line] += made.value
            worst = max(self._alive.values(), key=lambda made: (by_line[made.line], made.value))
            self._held = Amount(held, worst.line, worst.shape)

        work = self._work[line]
        work.value += _work(op, args, inputs, outputs[0])
        work.line, work.shape = line, max(work.shape, shape, key=lambda s: torch.Size(s).numel())
        return result

    def _line(self) -> int:
        frame = sys._getframe()
        while frame.f_back and kata_of(frame) != self._kata:
            frame = frame.f_back
        return frame.f_lineno if kata_of(frame) == self._kata else 0


def _work(op: Any, args: Any, inputs: list[Tensor], output: Tensor) -> int:
    if op.overloadpacket in PRODUCTS:
        return output.numel() * args[PRODUCTS[op.overloadpacket]].shape[-1]
    name = op.overloadpacket.__name__
    if name.startswith(("index", "scatter", "_index")) and op._schema.is_mutable:
        return max(tensor.numel() for tensor in inputs[1:])  # it writes a part of a large tensor
    if name.startswith(("index", "gather", "embedding", "new_")):
        return output.numel()  # it reads a part of one, or none of it
    return max(tensor.numel() for tensor in [output, *inputs])
