"""Scores, and why they are scaled.

How much should token i listen to token j? Attention scores the pair with the dot product of i's
query and j's key, which is large when the two point the same way:

    scores[i, j] = q[i] . k[j]

With Tq queries and Tk keys, each of width d, that makes a [Tq, Tk] table: a row for each query and
a column for each key. Tq and Tk need not be equal.

There is a catch. If the entries of q and k have variance 1, a sum of d products has variance d, so
the scores spread out as d grows. The next kata turns scores into weights with a softmax, and a
softmax of widely spread scores saturates: one weight is nearly 1, the rest are nearly 0, and the
gradients vanish. Dividing by the square root of d brings the variance back to 1:

    scaled[i, j] = (q[i] . k[j]) / sqrt(d)

For example, with d = 4:

    q = [[1, 1, 1, 1]]    k = [[1, 2, 3, 4],    scores = [[10, 2]]    scaled = [[5, 1]]
                               [2, 0, 0, 0]]

"..." in a shape stands for any leading axes, such as batch and heads, or none. They are the same
for q and k, and each is simply carried along.

float16 ends at 65504, and a dot product can pass that even when its scaled score would fit. So the
reference works on float16 input in float32, and converts the result back. You may do the same, but
you need not: the tests use only small numbers in half precision.

As always: leave the inputs unchanged, keep their dtype, and let gradients flow.

Paper: Vaswani et al. 2017, "Attention Is All You Need", section 3.2.1. arxiv.org/abs/1706.03762
"""

import torch
from torch import Tensor


def dot_scores(q: Tensor, k: Tensor) -> Tensor:
    """Every query's dot product with every key: q [..., Tq, d], k [..., Tk, d] -> [..., Tq, Tk]."""
    raise NotImplementedError  # Replace this with your code.


def scaled_scores(q: Tensor, k: Tensor) -> Tensor:
    """The same table, scaled: q [..., Tq, d], k [..., Tk, d] -> [..., Tq, Tk]."""
    raise NotImplementedError  # Replace this with your code.
