"""Many heads at once.

One attention gives each token one weighted average, so it can follow only one kind of relation.
Multi-head attention runs H of them side by side, at about the same cost: it cuts each token's D
numbers into H slices of width d = D / H, and lets each slice, or head, attend on its own.

Head h takes the numbers from h*d up to (h+1)*d of every token. With T = 2, D = 4 and H = 2:

    token 0: [1, 2, 3, 4]        head 0: [[1, 2],    head 1: [[3, 4],
    token 1: [5, 6, 7, 8]                 [5, 6]]             [7, 8]]

The heads become a leading axis, [B, H, T, d], so that kata 03's attention handles them all in one
call. The whole layer is:

    1. project x to q, k and v, as in kata 01          each [B, T, D]
    2. split each into heads                           each [B, H, T, d]
    3. attend within each head, scaling by sqrt(d)     [B, H, T, d]
    4. merge the heads, undoing the split              [B, T, D]
    5. mix them with one more linear layer, w_o        [B, T, D]

Remember that reshape never reorders numbers: it reads them out in order and only regroups them.
view does the same, but refuses a tensor whose memory is out of order, as after a transpose.

The built-in softmax is allowed from here on. Built-in attention is not.

As always: leave the inputs unchanged, keep their dtype, and let gradients flow.

Paper: Vaswani et al. 2017, "Attention Is All You Need", section 3.2.2. arxiv.org/abs/1706.03762
"""

import torch
from torch import Tensor, nn

from ex03_softmax import attention


def split_heads(x: Tensor, n_heads: int) -> Tensor:
    """x [B, T, D] -> [B, H, T, d]."""
    raise NotImplementedError  # Replace this with your code.


def merge_heads(x: Tensor) -> Tensor:
    """x [B, H, T, d] -> [B, T, D], undoing split_heads."""
    raise NotImplementedError  # Replace this with your code.


class MultiHeadAttention(nn.Module):
    """Self-attention: every token attends to every token of its own sequence."""

    def __init__(self, d_model: int, n_heads: int) -> None:
        """Create `w_q`, `w_k`, `w_v` and `w_o`: each an nn.Linear, D to D, with a bias.

        Raise ValueError if d_model is not a multiple of n_heads. An assert will do too.
        """
        raise NotImplementedError  # Replace this with your code.

    def forward(self, x: Tensor) -> Tensor:
        """x [B, T, D] -> [B, T, D]. Return the output alone, without the weights."""
        raise NotImplementedError  # Replace this with your code.
