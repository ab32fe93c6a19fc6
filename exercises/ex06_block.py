"""LayerNorm, and the Transformer block.

A Transformer is a stack of identical blocks. In each, attention moves information between tokens,
and then a small feed-forward network works on each token alone. Two things make a deep stack
trainable.

A residual connection adds a sublayer's output to its input, so the sublayer only has to learn a
correction, and gradients have a direct way back.

LayerNorm keeps the numbers at a steady size. It works on each token alone, over its D numbers:

    mean     = the average of x
    variance = the average of (x - mean)^2           so divide by D, not by D - 1
    output   = (x - mean) / sqrt(variance + eps) * weight + bias

    [1, 0, 0, 0] -> [1.732, -0.577, -0.577, -0.577]      with weight 1 and bias 0

eps guards against dividing by 0. weight and bias are learned, with one entry for each of the D.

In float16, 300^2 is already infinite. So the reference, like torch, normalises half-precision input
in float32, and converts the result back. You may do the same, but you need not: the tests use only
small numbers in half precision.

The 2017 block is "post-norm": it normalises after each residual sum. Dropout, which zeroes random
entries during training only, acts on a sublayer's output, before the sum, and nowhere else:

    h      = norm1(x + dropout(attention(x)))
    output = norm2(h + dropout(ffn(h)))

As always: leave the inputs unchanged, keep their dtype, and let gradients flow.

Papers: Ba et al. 2016, "Layer Normalization", arxiv.org/abs/1607.06450. Vaswani et al. 2017,
"Attention Is All You Need", sections 3.1, 3.3 and 5.4, arxiv.org/abs/1706.03762
"""

import torch
from torch import Tensor, nn

from ex04_heads import MultiHeadAttention


class LayerNorm(nn.Module):
    """Layer normalisation by hand, without any of torch's built-in norm layers or functions."""

    def __init__(self, d_model: int, eps: float = 1e-5) -> None:
        """Create the parameters `weight` [D], starting as ones, and `bias` [D], as zeros."""
        raise NotImplementedError  # Replace this with your code.

    def forward(self, x: Tensor) -> Tensor:
        """x [..., D] -> [..., D]."""
        raise NotImplementedError  # Replace this with your code.


class TransformerBlock(nn.Module):
    """One post-norm block."""

    def __init__(self, d_model: int, n_heads: int, hidden_dim: int, dropout: float = 0.1) -> None:
        """Create these, and a dropout with probability `dropout`:

        attention       a MultiHeadAttention
        ffn             an nn.Sequential of Linear (D to hidden_dim), ReLU, Linear (back to D)
        norm1, norm2    a LayerNorm each, yours or torch's, with the default eps
        """
        raise NotImplementedError  # Replace this with your code.

    def forward(self, x: Tensor) -> Tensor:
        """x [B, T, D] -> [B, T, D]."""
        raise NotImplementedError  # Replace this with your code.
