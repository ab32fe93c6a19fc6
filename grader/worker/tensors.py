"""Finding tensors among a call's values, and turning them into plain data."""

import torch
from torch import Tensor

from grader.protocol.arrays import Array


def tensors_in(*values: object) -> list[Tensor]:
    """Looks inside tuples and lists. Torch's `tree_leaves` is too slow for every operator."""
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, tuple | list):
            found += tensors_in(*value)
    return found


def is_plain(tensor: Tensor) -> bool:
    """Whether an `Array` can hold it."""
    is_dense = tensor.layout == torch.strided and not (tensor.is_meta or tensor.is_complex())
    return is_dense and tensor.dim() <= 8


def to_array(tensor: Tensor) -> Array:
    plain = tensor.detach().to("cpu").to(torch.float64).numpy()
    return Array(list(plain.shape), plain.astype("<f8", copy=False).tobytes())
