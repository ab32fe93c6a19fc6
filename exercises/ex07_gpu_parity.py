"""The same answer on a GPU.

Code that works on the CPU often fails on a GPU, for one of three reasons.

    1. A tensor is made inside a function. A new tensor starts on the CPU, and torch refuses to mix
       devices. It must be made where the input is.
    2. A part is hidden from the module. module.to(device) moves parameters, buffers and submodules,
       but it does not look inside a plain Python list.
    3. A dtype is assumed. GPUs often work in float16 or bfloat16, and a product or sum with a
       float32 tensor is float32. The output's dtype must follow the input's (for the Encoder, whose
       input is integers, its weights').

Even right code does not give the very same bits, since a GPU adds numbers up in another order and
may round more coarsely. So we measure the gap, and expect it to be small rather than 0.

With no GPU, the tests use a simulated second device, which refuses mixed devices as CUDA does. So
never name a GPU, as in "cuda". The score is the same either way.

You will build an encoder from your earlier katas:

    tokens [B, T] -> embedding, times sqrt(D) -> add positions -> each block in turn -> [B, T, D]

To get one vector for a whole sequence, mean_pool averages its tokens. Sequences are padded to a
common length T, and the padding must not count in the average. With D = 1:

    x = [[[1], [3], [99]]]    lengths = [2]    gives [[2]]

In float16, which ends at 65504, a long sequence's total can overflow even though its average fits.
So the reference adds up in float32, and converts the average back. The tests do not require that.

As always, leave the inputs unchanged. Gradients must flow through mean_pool and the Encoder.

Paper: Vaswani et al. 2017, "Attention Is All You Need", section 3.4. arxiv.org/abs/1706.03762
"""

import torch
from torch import Tensor, nn

from ex05_positions import PositionalEncoding
from ex06_block import TransformerBlock


def mean_pool(x: Tensor, lengths: Tensor) -> Tensor:
    """Average the first lengths[b] tokens of each sequence b: x [B, T, D], lengths [B] -> [B, D].

    lengths holds integers from 1 to T, and is on x's device. Padding may be any finite numbers.
    """
    raise NotImplementedError  # Replace this with your code.


class Encoder(nn.Module):
    """Turns token numbers into vectors that know their context."""

    def __init__(
        self, vocab_size: int, d_model: int, n_heads: int, hidden_dim: int, n_layers: int
    ) -> None:
        """Create these, leaving their other arguments at the defaults:

        embedding    an nn.Embedding, with a vector of width D for each of vocab_size tokens
        positions    a PositionalEncoding
        blocks       n_layers separate TransformerBlocks, in order, in a container that is indexed
                     like a list and that torch looks inside
        """
        raise NotImplementedError  # Replace this with your code.

    def forward(self, tokens: Tensor) -> Tensor:
        """tokens [B, T], integers -> [B, T, D]."""
        raise NotImplementedError  # Replace this with your code.


def parity_gap(module: nn.Module, x: Tensor, device: torch.device) -> float:
    """The largest absolute difference between module(x) on the CPU and on `device`, in eval mode.

    module and x start on the CPU, and x may hold integers. Return a Python float. Leave module as
    it was: on the CPU, with the same weights and buffers, and in the same mode (training or eval).
    """
    raise NotImplementedError  # Replace this with your code.
