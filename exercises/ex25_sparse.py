"""Sparse attention: a sliding window, and global tokens.

Full attention scores every pair of tokens, so twice the text costs four times the work. Yet most of
what a token needs is close by. Sparse attention gives each query a fixed number of keys, so twice
the text costs twice the work. News still travels far, by one window for each layer.

Ours is causal: query i never sees a key j > i. Of the others, it sees two kinds:

    the window       the last `window` tokens, counting itself: window = 1 is the token alone
    global tokens    the first `n_global` tokens of the sequence, however far back they are

Some code counts `window` earlier tokens and then adds the token itself, which is one more than
ours. With T = 5, window = 2 and n_global = 1, where x means "may attend":

    query 0    x . . . .
    query 1    x x . . .
    query 2    x x x . .
    query 3    x . x x .
    query 4    x . . x x

The result is kata 08's attention under this mask: scores scaled by sqrt(d), and one softmax over
all that a query sees. A key that is both global and in the window counts once.

But a mask saves nothing, since it hides scores that are already paid for. To save the work, hand
each query only its own n_global + window candidate keys. Start by laying out the windows, oldest
token first, with zeros where a window reaches back before the start. With window = 2 and d = 1:

    x = [[5], [6], [7]]    windows = [[[0], [5]],  [[5], [6]],  [[6], [7]]]

Those zeros are not tokens, and must get no weight.

The tests count the work of sparse_attention: its multiplications, and the numbers that it reads or
writes. At T = 64, 128 and 256, that must lie on a straight line, within 10%. So it may use no
[T, T] table, not even a mask, and not even one row at a time. The tests also watch its largest
tensor, for a table that is built once and then sliced. You may loop over positions, or over blocks
of up to 64 tokens, but join the pieces once, at the end. Look up nn.functional.pad and
Tensor.unfold.

Everywhere, window is at least 1 and n_global at least 0, and either may exceed T. "..." is any
leading axes, or none. The built-in softmax is allowed, and built-in attention is not.

As always: leave the inputs unchanged, keep their dtype and device, and let gradients flow.

Papers: Beltagy et al. 2020, "Longformer", section 3.1. arxiv.org/abs/2004.05150 (As an encoder, it
looks both ways.) Xiao et al. 2023, "Efficient Streaming Language Models with Attention Sinks", has
our causal pattern. arxiv.org/abs/2309.17453
"""

import torch
from torch import Tensor, nn

from ex08_masks import masked_attention


def sparse_mask(
    n_tokens: int, window: int, n_global: int, device: torch.device | None = None
) -> Tensor:
    """The pattern in full: [T, T], bool, on `device`, with a row for each query."""
    raise NotImplementedError  # Replace this with your code.


def sliding_windows(x: Tensor, window: int) -> Tensor:
    """x [..., T, d] -> [..., T, window, d]. Window i ends with token i. A view is fine."""
    raise NotImplementedError  # Replace this with your code.


def sparse_attention(q: Tensor, k: Tensor, v: Tensor, window: int, n_global: int) -> Tensor:
    """q and k [..., T, d], v [..., T, dv] -> the context alone, [..., T, dv]. Linear in T."""
    raise NotImplementedError  # Replace this with your code.
