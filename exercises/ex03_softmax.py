"""Softmax, and attention itself.

A row of scores says how well one query matches each key. Softmax turns the row into weights that
are never negative and sum to 1:

    weights[j] = exp(scores[j]) / sum over all j' of exp(scores[j'])

    [0, log 3] -> [0.25, 0.75]

Taken literally, the formula breaks: in float32, exp(89) is already infinite, and exp(-104) is 0.
But adding the same number to every score in a row leaves its weights as they are, so you are free
to shift each row to where exp is safe. Yours must be right for scores as far out as +-10,000:

    [1000, 1000] -> [0.5, 0.5]

A score of -inf means "never look here", and gets a weight of exactly 0. Every row has at least one
finite score.

Attention then gives each query the weighted average of the values, called its context:

    weights = softmax(scaled scores of q and k)        [..., Tq, Tk]
    context[i] = sum over j of weights[i, j] * v[j]    [..., Tq, dv]

There is one value for each key, but a value's width dv need not be d.

Half precision, float16 or bfloat16, rounds large scores coarsely, and in float16 a score or a long
row's total can overflow. So the reference works on such input in float32, and converts the results
back. You may do the same, but you need not: the tests use only small numbers in half precision.

Do not use a built-in softmax, log-softmax or attention anywhere in this kata. (logsumexp is fine.)

As always: leave the inputs unchanged, keep their dtype, and let gradients flow.

Paper: Vaswani et al. 2017, "Attention Is All You Need", equation 1. arxiv.org/abs/1706.03762
"""

import torch
from torch import Tensor

from ex02_scaling import scaled_scores


def softmax_rows(scores: Tensor) -> Tensor:
    """Softmax over the last axis: scores [..., Tk] -> weights [..., Tk]."""
    raise NotImplementedError  # Replace this with your code.


def attention(q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    """q [..., Tq, d], k [..., Tk, d], v [..., Tk, dv] -> (context, weights).

    context is [..., Tq, dv] and weights is [..., Tq, Tk].
    """
    raise NotImplementedError  # Replace this with your code.
