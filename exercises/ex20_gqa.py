"""Grouped-query attention.

Kata 14's cache holds a key and a value for every head of every token, and each new token reads all
of it. For a long text it outgrows the model itself. Queries are never cached, so keep all H query
heads, and let groups of them share G key-value (KV) heads. The cache shrinks H / G times. G = H is
ordinary multi-head attention, and G = 1 is multi-query attention.

A group is H / G neighbouring query heads. With H = 4 and G = 2:

    query head       0  1  2  3
    reads KV head    0  0  1  1        (and not 0 1 0 1)

Every head still has width d = D / H, so w_k and w_v give only G * d numbers. With P tokens in the
cache and T new ones, the layer does this:

    1. project, and split into heads                q [B, H, T, d]    k and v [B, G, T, d]
    2. append k and v to the cache, if there is one                   each [B, G, P + T, d]
    3. give each query head its group's keys and values               each [B, H, P + T, d]
    4. attend causally, as in kata 14                                 [B, H, T, d]
    5. merge the heads, and apply w_o                                 [B, T, D]

Step 2 comes before step 3: a cache of H copies would save nothing. With no cache P is 0, and
attention is still causal. There is no padding. Built-in attention is not allowed.

A trained multi-head model can be converted, and then needs only a little more training: in w_k and
w_v, replace each group of heads by their mean. Head h is the rows from h*d up to (h+1)*d of the
weight. With H = 2, d = 2, G = 1, and one number to a row:

    head 0: rows [1], [2]    head 1: rows [5], [8]    ->    rows [3], [5]

As always: leave the input tensors unchanged, keep their dtype and device, and let gradients flow.
The cache itself is changed in place. Gradients are needed only when there is no cache.

Papers: Ainslie et al. 2023, "GQA", section 2. arxiv.org/abs/2305.13245
Shazeer 2019, "Fast Transformer Decoding". arxiv.org/abs/1911.02150
"""

import torch
from torch import Tensor, nn

from ex04_heads import merge_heads, split_heads
from ex08_masks import causal_mask, masked_attention
from ex14_kv_cache import KVCache


def repeat_kv(x: Tensor, n_heads: int) -> Tensor:
    """Step 3: keys or values x [B, G, T, d] -> [B, H, T, d]. H is a multiple of G."""
    raise NotImplementedError  # Replace this with your code.


def grouped_attention(q: Tensor, k: Tensor, v: Tensor, cache: KVCache | None = None) -> Tensor:
    """Steps 2 to 4: q [B, H, T, d], k and v [B, G, T, d] -> the context alone, [B, H, T, d]."""
    raise NotImplementedError  # Replace this with your code.


class GroupedQueryAttention(nn.Module):
    """Causal self-attention with n_heads query heads and n_kv_heads KV heads."""

    def __init__(self, d_model: int, n_heads: int, n_kv_heads: int) -> None:
        """Create four nn.Linears without biases: `w_q`, `w_o` (D to D), `w_k`, `w_v` (D to G * d).

        Raise ValueError if H is not a multiple of G. An assert will do as well.
        D is always a multiple of H.
        """
        raise NotImplementedError  # Replace this with your code.

    def project(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Step 1: x [B, T, D] -> (q [B, H, T, d], k [B, G, T, d], v [B, G, T, d])."""
        raise NotImplementedError  # Replace this with your code.

    def forward(self, x: Tensor, cache: KVCache | None = None) -> Tensor:
        """All five steps: the new tokens x [B, T, D] -> [B, T, D]."""
        raise NotImplementedError  # Replace this with your code.


def pool_heads(weight: Tensor, n_heads: int, n_kv_heads: int) -> Tensor:
    """Convert a multi-head w_k or w_v: weight [H * d, n] -> [G * d, n], for any n columns."""
    raise NotImplementedError  # Replace this with your code.
