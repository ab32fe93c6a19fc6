"""Llama: today's language model.

Most open language models are kata 11's GPT with a few parts exchanged, and you have built them all.
Put them together as below, and the published weights of a chat model will fit.

                    GPT-2                        Llama
    positions       a learned table, added       rotary, in every layer (kata 18)
    attention       H KV heads                   G KV heads (kata 20)
    norm            LayerNorm                    RMSNorm (kata 09)
    feed-forward    GELU                         SwiGLU (kata 09)
    biases          nearly everywhere            none

    tokens [B, T] -> embedding -> each block in turn -> final_norm -> output -> logits [B, T, V]

The embedding is not scaled, and nothing is added to it. There is no dropout, and the logits are
returned raw. Every RMSNorm takes the config's eps. Blocks are pre-norm:

    h      = x + attention(norm1(x))
    output = h + ffn(norm2(h))

Positions enter in one place. Once the heads are split, the queries and keys are rotated (half-split
pairs, with the config's rope_base), and the values are not. Keys go into the cache already rotated,
and are never rotated again. With P tokens in the cache, the new ones start at position P:

    first call, 3 tokens:    positions 0, 1, 2        the cache then holds 3
    next call, 2 tokens:     positions 3, 4           the cache then holds 5

Each block has a cache of its own, with G heads. With no cache, the text starts at position 0 and
nothing is kept. However a text is cut up, its logits must equal those of one full pass.

Small models often tie the output layer to the embedding, as GPT-2 does: one and the same parameter.
Most large ones do not. The config says which.

As always: leave the input tensors unchanged, follow their device and the weights' dtype, and let
gradients flow. The caches are changed in place, and gradients are needed only when there is no
cache. Built-in attention is not allowed.

Paper: Touvron et al. 2023, "Llama 2", section 2.2. arxiv.org/abs/2307.09288
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ex04_heads import merge_heads
from ex09_feed_forward import RMSNorm, SwiGLU
from ex14_kv_cache import KVCache
from ex18_rope import rope
from ex20_gqa import GroupedQueryAttention, grouped_attention


@dataclass
class LlamaConfig:
    """Supplied. The defaults are those of SmolLM2-135M."""

    vocab_size: int = 49152
    d_model: int = 576
    n_heads: int = 9
    n_kv_heads: int = 3
    hidden_dim: int = 1536
    n_layers: int = 30
    rope_base: float = 100000.0
    eps: float = 1e-5
    tied: bool = True


class LlamaAttention(GroupedQueryAttention):
    """Kata 20's layer, with rotary positions. It inherits `project` and the four linear layers."""

    def __init__(self, config: LlamaConfig) -> None:
        """Let GroupedQueryAttention create every layer. Keep whatever else forward needs."""
        raise NotImplementedError  # Replace this with your code.

    def forward(self, x: Tensor, cache: KVCache | None = None) -> Tensor:
        """The new tokens x [B, T, D] -> [B, T, D]."""
        raise NotImplementedError  # Replace this with your code.


class LlamaBlock(nn.Module):
    """One causal pre-norm block."""

    def __init__(self, config: LlamaConfig) -> None:
        """Create `attention` (a LlamaAttention), `ffn` (a SwiGLU), `norm1`, `norm2` (RMSNorms)."""
        raise NotImplementedError  # Replace this with your code.

    def forward(self, x: Tensor, cache: KVCache | None = None) -> Tensor:
        """The new tokens x [B, T, D] -> [B, T, D]."""
        raise NotImplementedError  # Replace this with your code.


class Llama(nn.Module):
    """The whole model."""

    def __init__(self, config: LlamaConfig) -> None:
        """Create these:

        embedding     an nn.Embedding, V rows of width D
        blocks        n_layers separate LlamaBlocks, in an nn.ModuleList
        final_norm    an RMSNorm
        output        an nn.Linear from D to V with no bias, tied to the embedding if config.tied
        """
        raise NotImplementedError  # Replace this with your code.

    def forward(self, tokens: Tensor, caches: list[KVCache] | None = None) -> Tensor:
        """New tokens [B, T], and a cache for each block, in order, or None -> logits [B, T, V]."""
        raise NotImplementedError  # Replace this with your code.
