"""Queries, keys and values.

Attention lets each token fetch information from the others. For that, a token plays three roles,
and gets a vector for each:

    query   what am I looking for?
    key     what do I offer, for others to match against?
    value   what do I hand over, if I am picked?

All three are learned linear maps of the same token vector x, each with its own weights:

    q = x W_q^T + b_q        k = x W_k^T + b_k        v = x W_v^T + b_v

Shapes. Every kata uses these letters: B sequences in a batch, T tokens in each, D numbers for each
token (the model's width). So x is [B, T, D]. A linear map works on the last axis alone, and treats
every token alike.

Like torch, we store a weight as [out, in]: row i holds the weights of output i. For example:

    x = [1, 2]    weight = [[1, 0],    bias = [0, 0, 10]    gives [1, 2, 13]
                            [0, 1],
                            [1, 1]]

In every kata: leave the inputs unchanged, keep their dtype, and stay in torch, so that gradients
can flow. The dtype is the kind of number in a tensor. It is usually float32, but the tests also try
float64, and the 16-bit "half precision" that GPUs favour. Your result must match its input.

Paper: Vaswani et al. 2017, "Attention Is All You Need", section 3.2. arxiv.org/abs/1706.03762
"""

import torch
from torch import Tensor, nn


def project(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Apply a linear map: x [..., in], weight [out, in], bias [out] -> [..., out].

    "..." stands for any number of leading axes, even none. Do not use F.linear or nn.Linear here.
    """
    raise NotImplementedError  # Replace this with your code.


class QKVProjection(nn.Module):
    """Makes each token's query, key and value."""

    def __init__(self, d_model: int) -> None:
        """Create `self.w_q`, `self.w_k` and `self.w_v`: each an nn.Linear, D to D, with a bias."""
        raise NotImplementedError  # Replace this with your code.

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """x [B, T, D] -> (q, k, v), each [B, T, D]. You may call the layers themselves."""
        raise NotImplementedError  # Replace this with your code.
