"""The key-value cache.

GPT writes one token at a time. Run on the whole text for each new token, it does nearly all of its
work again: attention is causal, so nothing about an old token changes when a new one arrives. All
that the new token needs from the old ones is their keys and values. So keep those, in one cache for
each layer, and feed the model only the tokens that it has not yet seen.

The first call, the prefill, reads the whole prompt. Each later call reads one new token, or a chunk
of several. However a text is cut up, the logits must equal those of one full pass.

With P tokens in the cache and T new ones, a layer does this:

    1. project the new tokens alone, and split into heads      q, k, v: each [B, H, T, d]
    2. append k and v to the cache, and get all of them back   each [B, H, P + T, d]
    3. attend causally                                         scores [B, H, T, P + T]
    4. merge the heads, and apply w_o                          [B, T, D]

The new tokens stand at positions P to P + T - 1. That matters for their position embeddings, and
for the mask: each sees the whole cache, itself, and the new tokens before it. For P = 2 and T = 2:

                  cached        new
    position 2: [[True, True,   True, False],
    position 3:  [True, True,   True, True ]]

For 100 new tokens after a prompt of 100, a layer then projects 199 tokens instead of 14,950.

There is one more saving. The output layer is the largest matrix in GPT-2, and choosing the next
token takes only the last position's logits. So when generating, only that position goes through it.

The cache adds no parameters, so kata 11's weights fit as they are. There is no padding, and a text
never grows past max_len. Built-in attention is not allowed.

The simplest cache joins the new keys and values onto the old ones, which copies them all at every
step. Real caches set room aside at the start, and write into it. Either will do, and room for 1,024
tokens is enough for the tests. A cache is for generating, so nothing here needs gradients.

As always: leave the input tensors unchanged, and keep their dtype and device. The caches themselves
are changed in place.

Paper: Pope et al. 2022, "Efficiently Scaling Transformer Inference". arxiv.org/abs/2211.05102
"""

import torch
from torch import Tensor

from ex04_heads import merge_heads, split_heads
from ex08_masks import MaskedMultiHeadAttention, causal_mask, masked_attention
from ex11_gpt import GPT, GPTConfig


class KVCache:
    """One layer's keys and values, for all the tokens so far."""

    length: int

    def __init__(self) -> None:
        """Start empty. `length`, an attribute or a property, is the number of tokens held."""
        raise NotImplementedError  # Replace this with your code.

    def append(self, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        """New k and v [B, H, T, d] -> (all keys, all values), [B, H, P + T, d], oldest first."""
        raise NotImplementedError  # Replace this with your code.


def cached_attention(
    layer: MaskedMultiHeadAttention, n_heads: int, x: Tensor, cache: KVCache
) -> Tensor:
    """Causal self-attention for the new tokens: x [B, T, D] -> [B, T, D].

    Use the layer's `w_q`, `w_k`, `w_v` and `w_o`. Its own forward knows nothing of the cache,
    and kata 08 did not say where it keeps its head count, so that is passed in.
    """
    raise NotImplementedError  # Replace this with your code.


class CachedGPT(GPT):
    """Kata 11's GPT, with a second way to run. Its forward is still the full pass."""

    def __init__(self, config: GPTConfig) -> None:
        """Let GPT create every layer. Keep whatever else `step` needs."""
        raise NotImplementedError  # Replace this with your code.

    def step(self, tokens: Tensor, caches: list[KVCache], last_only: bool = False) -> Tensor:
        """New tokens [B, T], and a cache for each block, in order -> their logits [B, T, V].

        With last_only, the last position alone goes through `output`, which gives [B, 1, V].
        """
        raise NotImplementedError  # Replace this with your code.


@torch.no_grad()
def generate(model: CachedGPT, prompt: Tensor, n_new: int) -> Tensor:
    """prompt [B, T] -> [B, T + n_new]: the prompt, and then always the likeliest next token.

    Run the model through `step`, with last_only, and give it no token twice. n_new may be 0.
    """
    raise NotImplementedError  # Replace this with your code.
