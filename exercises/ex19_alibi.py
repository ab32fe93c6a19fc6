"""ALiBi: positions as a penalty on distance.

A model with a table of positions is lost on a text longer than any it was trained on. ALiBi adds
nothing to the tokens. It takes from each score a penalty that grows with distance, by a rule that
has nothing to learn and holds at any length. Each head has its own slope: a steep head looks only
nearby, and a gentle one can look far back.

Slopes. When H is a power of two, they are a geometric series that ends at 1/256:

    slope h = 2^(-8h / H)        for h = 1, 2, ..., H

    H = 4:  1/4, 1/16, 1/64, 1/256        H = 8:  1/2, 1/4, 1/8, ..., 1/256

Some libraries use that formula for every H. We follow the paper's code, and BLOOM. Let P be the
largest power of two that is at most H. Take the slopes for P heads. Then add the 1st, 3rd, 5th, ...
of the slopes for 2P heads, until there are H. Do not sort them:

    H = 6:  1/4, 1/16, 1/64, 1/256, 1/2, 1/8

The bias. As in kata 08, the queries are the last Tq of the Tk positions. Distance counts both ways:

    bias[h, i, j] = -slope[h] * |position of query i - position of key j|

    slope 1/2, Tq = 2, Tk = 3:    [[-0.5,  0,   -0.5],
                                   [-1,   -0.5,  0  ]]

Subtract the positions while they are still integers. bfloat16 cannot tell 1000 from 1001. It is
best to multiply in float32 and convert the bias afterwards, because float16 has no distance beyond
65504. The tests do not insist on that, since so distant a key gets no weight either way.

Attention. The bias joins the scores after they are scaled. It only makes a key less likely, so
later keys must still be hidden by the causal mask, however large their scores:

    weights = softmax over the allowed keys of (q . k / sqrt(d) + bias)

The built-in softmax is allowed, and built-in attention is not.

As always: leave the inputs unchanged, keep their dtype and device, and let gradients flow.

Paper: Press et al. 2021, "Train Short, Test Long", section 3. arxiv.org/abs/2108.12409
"""

import torch
from torch import Tensor

from ex02_scaling import scaled_scores
from ex08_masks import causal_mask


def alibi_slopes(n_heads: int) -> Tensor:
    """Each head's slope -> [H], in float32, on the CPU. H is any number from 1 up."""
    raise NotImplementedError  # Replace this with your code.


def alibi_bias(slopes: Tensor, n_queries: int, n_keys: int) -> Tensor:
    """slopes [H] -> [H, Tq, Tk], with the dtype and device of slopes. Tq is at most Tk."""
    raise NotImplementedError  # Replace this with your code.


def alibi_attention(q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    """Causal attention: q [B, H, Tq, d], k [B, H, Tk, d], v [B, H, Tk, dv] -> (context, weights).

    context is [B, H, Tq, dv] and weights is [B, H, Tq, Tk]. Tq is at most Tk.
    """
    raise NotImplementedError  # Replace this with your code.
