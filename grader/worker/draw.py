"""The `draw` fixture: seeded sizes, inputs and weights."""

import hashlib
import itertools
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from numpy.random import RandomState
from torch import Tensor, nn

from grader.worker.parameters import PARTS, named_parameters

Module = TypeVar("Module", bound=nn.Module)
RANDOM = RandomState()  # each test seeds it anew, which is much quicker than making one


class Draw:
    """NumPy promises the same `RandomState` stream on every platform and version. Torch doesn't."""

    def __init__(self, seed: int, test: str, on_weights: Callable[[nn.Module], None]) -> None:
        key = hashlib.sha256(f"{seed} {test}".encode()).digest()
        self._random = RANDOM
        RANDOM.seed(np.frombuffer(key, "<u4"))
        self._on_weights = on_weights
        self.was_used = False

    @property
    def random(self) -> RandomState:
        self.was_used = True
        return self._random

    def sizes(self, count: int, low: int = 2) -> list[int]:
        """Different sizes, none a product of two others, so that no axis can pass for another."""
        while True:
            sizes = (low + self.random.permutation(count + 4)[:count]).tolist()
            products = {a * b for a, b in itertools.product(sizes, repeat=2)}
            if products.isdisjoint(sizes):
                return sizes

    def number(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def normal(self, *shape: int) -> Tensor:
        return torch.from_numpy(np.asarray(self.random.standard_normal(shape), np.float32))

    def integers(self, low: int, high: int, *shape: int) -> Tensor:
        """Whole numbers from `low` up to, but not including, `high`."""
        return torch.from_numpy(self.random.randint(low, high, shape, dtype=np.int64))

    def weights(self, module: Module, *parts: str) -> Module:
        """Set every parameter under the named attributes, or all, and observe their layout."""
        setattr(module, PARTS, parts)
        self._on_weights(module)
        for name, parameter in named_parameters(module).items():
            values = self.normal(*parameter.shape)
            if parameter.dim() > 1:
                values /= max(parameter[0].numel(), 1) ** 0.5  # keeps activations near 1
            else:
                values = 0.3 * values + name.endswith("weight")  # a gain near 1, a bias near 0
            with torch.no_grad():
                parameter.copy_(values)
        return module
