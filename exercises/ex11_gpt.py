"""GPT: a model that predicts the next token.

GPT is one stack of blocks, with no encoder. It reads tokens, and gives at each position a score, or
logit, for every token that could come next. Build it as below, and GPT-2's published weights will
fit it.

    tokens [B, T] -> embeddings -> each block in turn -> final_norm -> output -> logits [B, T, V]

V is the size of the vocabulary. Four things differ from kata 07's encoder.

Positions are learned: a second embedding table, with a row for each position from 0 to max_len - 1.
No input runs past its end. The two embeddings are simply added, with no scaling.

    token rows [[1, 2], [3, 4]] + position rows [[10, 0], [0, 10]] = [[11, 2], [3, 14]]

Attention is causal. Position t sees positions 0 to t alone, so one pass predicts every next token
without any of them seeing its answer.

Blocks are pre-norm, as in kata 09, so the stack needs one more norm at its end. Each norm is a
LayerNorm, yours or torch's, with the default eps. There is no dropout.

    h      = x + attention(norm1(x))        self-attention, with a causal mask
    output = h + ffn(norm2(h))

The output layer is tied to the token embedding: both use one and the same parameter, [V, D]. A
token's logit is then the dot product of the final vector with that token's own embedding. A copy
would not do, since training would move the two apart. Return the logits raw, with no softmax.

The weights that torch starts with will do for this kata, but they are a poor starting point for
training. nn.Embedding draws its entries with a standard deviation of 1, and the final vector still
resembles the embedding of the token just read. Through the tie, that token gets a logit in the
hundreds. With D = 768 and V = 5,000, the first loss is about 500, where a blind guess would get
log V = 8.5. So before you train a GPT, draw both embedding tables again with nn.init.normal_ and a
small std, such as 0.02, which brings that loss to 8.7. demos/demo_ex12_training.py does this.

As always: leave the inputs unchanged, follow their device and the weights' dtype, and let gradients
flow. Built-in attention is not allowed.

Paper: Radford et al. 2019, "Language Models are Unsupervised Multitask Learners", section 2.3.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ex06_block import LayerNorm
from ex08_masks import MaskedMultiHeadAttention, causal_mask
from ex09_feed_forward import FeedForward, pre_norm


@dataclass
class GPTConfig:
    """Supplied. The defaults are those of the smallest GPT-2."""

    vocab_size: int = 50257
    max_len: int = 1024
    d_model: int = 768
    n_heads: int = 12
    hidden_dim: int = 3072
    n_layers: int = 12


class Embeddings(nn.Module):
    """Says what each token is, and where."""

    def __init__(self, config: GPTConfig) -> None:
        """Create two nn.Embeddings of width D: `tokens` (V rows) and `positions` (max_len rows)."""
        raise NotImplementedError  # Replace this with your code.

    def forward(self, tokens: Tensor, start: int = 0) -> Tensor:
        """tokens [B, T], integers -> [B, T, D]. The first token stands at position `start`."""
        raise NotImplementedError  # Replace this with your code.


class GPTBlock(nn.Module):
    """One causal pre-norm block."""

    def __init__(self, config: GPTConfig) -> None:
        """Create these:

        attention       a MaskedMultiHeadAttention
        ffn             a FeedForward, with the tanh form of GELU (approximate=True)
        norm1, norm2    a LayerNorm each, with the default eps
        """
        raise NotImplementedError  # Replace this with your code.

    def forward(self, x: Tensor) -> Tensor:
        """x [B, T, D] -> [B, T, D]. The block makes its own causal mask."""
        raise NotImplementedError  # Replace this with your code.


class GPT(nn.Module):
    """The whole model."""

    def __init__(self, config: GPTConfig) -> None:
        """Create these:

        embeddings    an Embeddings
        blocks        n_layers separate GPTBlocks, in an nn.ModuleList
        final_norm    a LayerNorm
        output        an nn.Linear from D to V with no bias, tied to the token embedding
        """
        raise NotImplementedError  # Replace this with your code.

    def forward(self, tokens: Tensor) -> Tensor:
        """tokens [B, T], integers -> logits [B, T, V]."""
        raise NotImplementedError  # Replace this with your code.
