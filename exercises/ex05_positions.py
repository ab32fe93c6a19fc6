"""Positions, and the buffer that holds them.

Attention takes no notice of order: shuffle the tokens, and the outputs are just shuffled too. So
the Transformer adds to each token a vector that says where it stands.

That vector is like a row of clock hands, turning at different speeds. Columns come in pairs, and
pair i (columns 2i and 2i + 1) holds the sine and the cosine of one angle:

    angle = position / 10000^(2i / D)            i = 0, 1, ..., D/2 - 1

    table[position, 2i]     = sin(angle)
    table[position, 2i + 1] = cos(angle)

Positions count from 0, and D is even. The first pair turns fastest, and tells neighbours apart; the
last turns slowest, and tells far from near. With D = 4:

    position 0: [0,     1,     0,        1       ]
    position 1: [sin 1, cos 1, sin 0.01, cos 0.01]

The table is fixed, so it is computed once. Where should a module keep it? An nn.Parameter would be
trained. A plain attribute would be left behind when the module moves to a GPU or changes dtype.
Torch has a third kind of state for just this, a buffer: it moves with the module, and the optimiser
never sees it. See nn.Module.register_buffer.

As always: leave the inputs unchanged, keep their dtype, and let gradients flow.

Paper: Vaswani et al. 2017, "Attention Is All You Need", section 3.5. arxiv.org/abs/1706.03762
"""

import torch
from torch import Tensor, nn


def sinusoidal_table(max_len: int, d_model: int) -> Tensor:
    """The vectors of the first max_len positions -> [max_len, D], in float32."""
    raise NotImplementedError  # Replace this with your code.


class PositionalEncoding(nn.Module):
    """Adds each token's position vector to it, and does nothing else."""

    pe: Tensor

    def __init__(self, d_model: int, max_len: int = 5000) -> None:
        """Keep the table in a buffer named `pe`, as [max_len, D] or [1, max_len, D]."""
        raise NotImplementedError  # Replace this with your code.

    def forward(self, x: Tensor) -> Tensor:
        """x [B, T, D] -> [B, T, D], for any T up to max_len.

        Read the table from `pe` at each call. x has the dtype and device of `pe`.
        """
        raise NotImplementedError  # Replace this with your code.
