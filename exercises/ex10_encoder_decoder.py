"""The 2017 Transformer: an encoder and a decoder.

The first Transformer turned one sequence, the source, into another, the target. An encoder reads
the S source tokens once, and its output is called the memory. A decoder writes the T target tokens,
looking at what it has written so far and, through cross attention, at the memory.

    source [B, S] -> embed -> each encoder layer in turn -> memory [B, S, D]
    target [B, T] -> embed -> each decoder layer in turn -> output -> logits [B, T, V]

To embed, look the tokens up, multiply by sqrt(D) and add the positions, as in kata 07. The logits
at position t score each of the V tokens that could follow it. No softmax is applied to them.

The layers are post-norm, so neither stack ends with an extra norm. Unlike the paper, we leave out
dropout, and give the output layer weights of its own.

    encoder layer:  h   = norm1(x + self_attention(x))             hides the source's padding
                    out = norm2(h + ffn(h))

    decoder layer:  h   = norm1(x + self_attention(x))             causal
                    g   = norm2(h + cross_attention(h, memory))    hides the source's padding
                    out = norm3(g + ffn(g))

In cross attention, h gives the queries, and the memory gives the keys and values. Every decoder
layer gets the same memory. Masks hide keys only: padded positions are computed like any others. The
target's padding needs no mask, since it comes last and the causal mask already hides it.

Greedy decoding writes a target from nothing. Start each row with the token `bos`, "begin". Decode
all that is written so far, append the best token at the last position, and repeat. A row is
finished once it has written `eos`, "end", and gets only eos from then on. Stop as soon as every row
is finished, or after max_new_tokens steps. The result leaves out the starting bos. With eos = 1:

    the model's choices: [[7, 1, 5, 5, ...],        the result: [[7, 1, 1],
                          [4, 6, 1, 8, ...]]                     [4, 6, 1]]

As always: leave the inputs unchanged, follow their device and the weights' dtype, and let gradients
flow through the modules. Built-in attention is not allowed.

Paper: Vaswani et al. 2017, "Attention Is All You Need", section 3. arxiv.org/abs/1706.03762
"""

import torch
from torch import Tensor, nn

from ex05_positions import PositionalEncoding
from ex06_block import LayerNorm
from ex08_masks import MaskedMultiHeadAttention, causal_mask, padding_mask


def relu_network(d_model: int, hidden_dim: int) -> nn.Sequential:
    """Supplied: the feed-forward network of 2017, [..., D] -> [..., D]."""
    return nn.Sequential(nn.Linear(d_model, hidden_dim), nn.ReLU(), nn.Linear(hidden_dim, d_model))


class EncoderLayer(nn.Module):
    """Kata 06's block, with a mask."""

    def __init__(self, d_model: int, n_heads: int, hidden_dim: int) -> None:
        """Create these:

        self_attention    a MaskedMultiHeadAttention
        ffn               a relu_network
        norm1, norm2      a LayerNorm each, yours or torch's, default eps
        """
        raise NotImplementedError  # Replace this with your code.

    def forward(self, x: Tensor, source_mask: Tensor) -> Tensor:
        """x [B, S, D], source_mask [B, 1, 1, S], True for real tokens -> [B, S, D]."""
        raise NotImplementedError  # Replace this with your code.


class DecoderLayer(nn.Module):
    """Looks back at the target, and then across at the source."""

    def __init__(self, d_model: int, n_heads: int, hidden_dim: int) -> None:
        """Create these:

        self_attention, cross_attention    a MaskedMultiHeadAttention each
        ffn                                a relu_network
        norm1, norm2, norm3                a LayerNorm each, yours or torch's, default eps
        """
        raise NotImplementedError  # Replace this with your code.

    def forward(self, x: Tensor, memory: Tensor, source_mask: Tensor) -> Tensor:
        """x [B, T, D], memory [B, S, D], source_mask [B, 1, 1, S] -> [B, T, D].

        The layer makes its own causal mask.
        """
        raise NotImplementedError  # Replace this with your code.


class Transformer(nn.Module):
    """The whole model. Source and target share one vocabulary of V tokens."""

    def __init__(
        self, vocab_size: int, d_model: int, n_heads: int, hidden_dim: int, n_layers: int
    ) -> None:
        """Create these:

        embedding    one nn.Embedding, for source and target alike
        positions    one PositionalEncoding, likewise; each sequence starts at position 0
        encoder      n_layers separate EncoderLayers, in an nn.ModuleList
        decoder      n_layers separate DecoderLayers, in an nn.ModuleList
        output       an nn.Linear from D to V, with a bias and weights of its own
        """
        raise NotImplementedError  # Replace this with your code.

    def encode(self, source: Tensor, source_lengths: Tensor) -> Tensor:
        """source [B, S], integers; source_lengths [B], from 1 to S -> memory [B, S, D]."""
        raise NotImplementedError  # Replace this with your code.

    def decode(self, target: Tensor, memory: Tensor, source_lengths: Tensor) -> Tensor:
        """target [B, T], integers; memory [B, S, D]; source_lengths [B] -> logits [B, T, V]."""
        raise NotImplementedError  # Replace this with your code.

    def forward(self, source: Tensor, source_lengths: Tensor, target: Tensor) -> Tensor:
        """Encode, and then decode the target as it is given -> logits [B, T, V]."""
        raise NotImplementedError  # Replace this with your code.


def greedy_decode(
    model: Transformer,
    source: Tensor,
    source_lengths: Tensor,
    bos: int,
    eos: int,
    max_new_tokens: int,
) -> Tensor:
    """source [B, S], source_lengths [B] -> tokens [B, N], int64, with 1 <= N <= max_new_tokens.

    Use only the model's encode, once, and its decode, both with gradients switched off.
    bos and eos may be the same token. The starting bos never finishes a row.
    """
    raise NotImplementedError  # Replace this with your code.
