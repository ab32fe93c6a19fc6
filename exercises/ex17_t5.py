"""T5: relative positions and span corruption.

T5 is an encoder and a decoder that treat every task as text in, text out. It adds no positions to
its tokens. Instead, each head adds a learned number to each score, chosen by how far the key is
from the query:

    offset = key position - query position        negative when the key comes earlier

Buckets. Near offsets get a number each, and far ones share. First turn the offset into a distance:

    bidirectional (the encoder): distance = |offset|, and each side has N = n_buckets // 2 buckets.
        Offsets above 0 use the upper half: add N to their bucket.
    one-way (the decoder): distance = -offset, or 0 for a later key, and N = n_buckets.

With E = N // 2, a distance up to and including E is its own bucket. Longer ones go in

    E + floor(E * log(distance / E) / log(max_distance / E)),  but at most N - 1

For example, bidirectional, with 32 buckets and max_distance 128, so that N = 16 and E = 8:

    offset    -500  -20  -9  -8  -1   0   1   20  500
    bucket      15   10   8   8   1   0  17   26   31

A distance above E may sit exactly on a bucket's edge, as 16 does here. Rounding in the log may then
put it on either side, so the tests leave such distances out.

Span corruption is how T5 is pretrained. A noise mask marks the tokens to hide, and each unbroken
run of them is a span. In the inputs, each span shrinks to one sentinel token. The targets list each
sentinel followed by what it hid, and always end with the next unused sentinel. Sentinel ids count
down. With first_sentinel = 99:

    tokens  [5, 6, 7, 8, 9]        inputs   [5, 99, 8, 98]
    noise   [F, T, T, F, T]        targets  [99, 6, 7, 98, 9, 97]

The stack is the encoder or the decoder. It computes one bias, which all its blocks share:

    x -> block -> block -> ... -> RMSNorm

The encoder's self-attention hides the source's padding. The decoder's is causal and nothing more,
and its cross attention hides the source's padding. Padded rows are computed like any others.

The block and the whole model are supplied, at the end of this file. Read them: T5's scores are not
scaled, its linear layers have no biases, and cross attention has no position bias.

As always: leave the inputs unchanged, keep their dtype and device, and let gradients flow.
Built-in attention is not allowed.

Paper: Raffel et al. 2020, "Exploring the Limits of Transfer Learning with a Unified Text-to-Text
Transformer", sections 2.1 and 3.1.4. arxiv.org/abs/1910.10683
"""

import math

import torch
from torch import Tensor, nn

from ex02_scaling import dot_scores
from ex04_heads import merge_heads, split_heads
from ex08_masks import causal_mask, padding_mask
from ex09_feed_forward import RMSNorm, pre_norm


def relative_buckets(
    offsets: Tensor, bidirectional: bool, n_buckets: int = 32, max_distance: int = 128
) -> Tensor:
    """offsets [...] -> buckets [...], both int64.

    n_buckets is a multiple of 4, and max_distance is more than E.
    """
    raise NotImplementedError  # Replace this with your code.


class RelativeBias(nn.Module):
    """A learned number for each bucket and head."""

    def __init__(
        self, n_heads: int, bidirectional: bool, n_buckets: int = 32, max_distance: int = 128
    ) -> None:
        """Create `table`: an nn.Embedding with a row for each bucket and a column for each head."""
        raise NotImplementedError  # Replace this with your code.

    def forward(self, n_tokens: int) -> Tensor:
        """-> [H, T, T], indexed [head, query, key], with the table's dtype and device."""
        raise NotImplementedError  # Replace this with your code.


def corrupt_spans(tokens: Tensor, noise: Tensor, first_sentinel: int) -> tuple[Tensor, Tensor]:
    """One sequence: tokens [T], int64, and noise [T], bool -> (inputs, targets), int64, one axis.

    T is at least 1. Any number of tokens may be hidden, from none to all.
    """
    raise NotImplementedError  # Replace this with your code.


class T5Stack(nn.Module):
    """T5's encoder, or its decoder if `decoder` is True."""

    def __init__(
        self,
        d_model: int,
        n_heads: int,
        hidden_dim: int,
        n_layers: int,
        decoder: bool,
        n_buckets: int = 32,
        max_distance: int = 128,
    ) -> None:
        """Create `position_bias` (a RelativeBias), `blocks` and `norm` (an RMSNorm, default eps).

        `blocks` is an nn.ModuleList of n_layers T5Blocks.
        """
        raise NotImplementedError  # Replace this with your code.

    def forward(self, x: Tensor, source_lengths: Tensor, memory: Tensor | None = None) -> Tensor:
        """x [B, T, D], already embedded -> [B, T, D].

        The encoder's source is x, and it gets no memory. The decoder's source is memory [B, S, D],
        the encoder's output. source_lengths [B] counts the source's real tokens: at least 1 each.
        """
        raise NotImplementedError  # Replace this with your code.


class T5Attention(nn.Module):
    """Supplied: multi-head attention with a bias added to the scores, and no scaling."""

    def __init__(self, d_model: int, n_heads: int) -> None:
        super().__init__()
        self.heads = n_heads
        self.w_q = nn.Linear(d_model, d_model, bias=False)
        self.w_k = nn.Linear(d_model, d_model, bias=False)
        self.w_v = nn.Linear(d_model, d_model, bias=False)
        self.w_o = nn.Linear(d_model, d_model, bias=False)

    def forward(self, x: Tensor, source: Tensor, bias: Tensor | int, mask: Tensor | None) -> Tensor:
        """x [B, T, D] attends to source [B, S, D]. bias and mask broadcast to [B, H, T, S]."""
        q = split_heads(self.w_q(x), self.heads)  # [B, H, T, d]
        k = split_heads(self.w_k(source), self.heads)  # [B, H, S, d]
        v = split_heads(self.w_v(source), self.heads)
        scores = dot_scores(q, k) + bias  # [B, H, T, S]
        if mask is not None:
            scores = scores.where(mask, -math.inf)
        context = scores.softmax(dim=-1) @ v  # [B, H, T, d]
        return self.w_o(merge_heads(context))


class T5Block(nn.Module):
    """Supplied: self-attention, cross attention in a decoder, and a ReLU network, all pre-norm."""

    def __init__(self, d_model: int, n_heads: int, hidden_dim: int, decoder: bool) -> None:
        super().__init__()
        self.decoder = decoder
        self.self_norm = RMSNorm(d_model)
        self.self_attention = T5Attention(d_model, n_heads)
        if decoder:
            self.cross_norm = RMSNorm(d_model)
            self.cross_attention = T5Attention(d_model, n_heads)
        up = nn.Linear(d_model, hidden_dim, bias=False)
        down = nn.Linear(hidden_dim, d_model, bias=False)
        self.ffn_norm = RMSNorm(d_model)
        self.ffn = nn.Sequential(up, nn.ReLU(), down)

    def forward(
        self,
        x: Tensor,
        bias: Tensor,
        mask: Tensor | None,
        memory: Tensor | None = None,
        memory_mask: Tensor | None = None,
    ) -> Tensor:
        """x [B, T, D] -> [B, T, D]. bias and mask are for self-attention.

        memory and memory_mask are for cross attention, and an encoder's block ignores them.
        """
        x = pre_norm(x, self.self_norm, lambda h: self.self_attention(h, h, bias, mask))
        if self.decoder:
            cross = self.cross_attention
            x = pre_norm(x, self.cross_norm, lambda h: cross(h, memory, 0, memory_mask))
        return pre_norm(x, self.ffn_norm, self.ffn)


class T5(nn.Module):
    """Supplied: two of your stacks, around one embedding that is also the output layer."""

    def __init__(
        self,
        vocab_size: int,
        d_model: int,
        n_heads: int,
        hidden_dim: int,
        n_layers: int,
        n_buckets: int = 32,
        max_distance: int = 128,
    ) -> None:
        super().__init__()
        sizes = d_model, n_heads, hidden_dim, n_layers
        self.shared = nn.Embedding(vocab_size, d_model)
        self.encoder = T5Stack(*sizes, False, n_buckets, max_distance)
        self.decoder = T5Stack(*sizes, True, n_buckets, max_distance)

    def encode(self, source: Tensor, source_lengths: Tensor) -> Tensor:
        """Token ids source [B, S] -> memory [B, S, D]."""
        return self.encoder(self.shared(source), source_lengths)

    def decode(self, target: Tensor, memory: Tensor, source_lengths: Tensor) -> Tensor:
        """Token ids target [B, T] -> the logits of each one's successor, [B, T, V]."""
        states = self.decoder(self.shared(target), source_lengths, memory)  # [B, T, D]
        scaled = states / math.sqrt(states.shape[-1])  # T5 does this when its output layer is tied
        return dot_scores(scaled, self.shared.weight)
