"""Masks, and cross attention.

So far every query has seen every key. Often it must not: a model that predicts the next token may
not look ahead, and nobody should look at padding. A mask says what is allowed. It is a bool tensor
that broadcasts to the scores [..., Tq, Tk], and True means "may attend".

A causal mask lets each query see its own position and earlier ones. With fewer queries than keys,
the queries are the last Tq positions, so the last query always sees every key. For Tq = 2, Tk = 3:

    [[True, True, False],
     [True, True, True ]]

A padding mask hides the keys past each sequence's length. Its shape, [B, 1, 1, Tk], broadcasts over
heads and queries. Length 2 of Tk = 3 gives [True, True, False]. Two masks combine with &.

A hidden key must get a weight of exactly 0, while the rest of its row still sums to 1. So the mask
acts on the scores, before the softmax, by making the hidden ones hugely negative:

    scores [0, 5, 0]    mask [True, False, True]    weights [0.5, 0, 0.5]

Three cases need care:

    Scores may be as far out as +-20,000, and the mask must still win.
    float16 ends at 65504, so a constant such as -1e9 does not fit. torch.finfo knows the limits.
    A row may allow no key at all. Its weights and context must be zeros, and all gradients finite.

As in kata 03, the reference works on half-precision input in float32, since a score could overflow,
and converts the results back. You may do the same, or stay in half precision.

In self-attention, queries, keys and values come from one sequence. In cross attention the queries
come from one and the keys and values from another, of another length. The layer is the same.
A query with no key has a context of zeros, which goes through w_o like any other.

The built-in softmax is allowed, and built-in attention is not.

As always: leave the inputs unchanged, keep their dtype and device, and let gradients flow.

Paper: Vaswani et al. 2017, "Attention Is All You Need", section 3.2.3. arxiv.org/abs/1706.03762
"""

import torch
from torch import Tensor, nn

from ex02_scaling import scaled_scores
from ex04_heads import merge_heads, split_heads


def causal_mask(n_queries: int, n_keys: int, device: torch.device | None = None) -> Tensor:
    """-> [Tq, Tk], bool, on `device`. Tq is at most Tk."""
    raise NotImplementedError  # Replace this with your code.


def padding_mask(lengths: Tensor, n_keys: int) -> Tensor:
    """lengths [B], integers from 0 to Tk -> [B, 1, 1, Tk], bool, on the device of lengths."""
    raise NotImplementedError  # Replace this with your code.


def masked_attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """q [..., Tq, d], k [..., Tk, d], v [..., Tk, dv] -> (context, weights), as in kata 03.

    With no mask, every key is allowed.
    """
    raise NotImplementedError  # Replace this with your code.


class MaskedMultiHeadAttention(nn.Module):
    """Kata 04's layer, with a mask, and with separate inputs for queries, keys and values."""

    def __init__(self, d_model: int, n_heads: int) -> None:
        """Create `w_q`, `w_k`, `w_v` and `w_o`: each an nn.Linear, D to D, with a bias."""
        raise NotImplementedError  # Replace this with your code.

    def forward(self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> Tensor:
        """q [B, Tq, D], k and v [B, Tk, D], not yet projected -> [B, Tq, D].

        mask broadcasts to [B, H, Tq, Tk] as it is. Return the output alone.
        """
        raise NotImplementedError  # Replace this with your code.
