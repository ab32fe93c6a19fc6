"""Sampling: from logits to text.

A language model gives only logits for the next token. To write, choose one token, append it, and
ask again. Always taking the likeliest, which is called greedy, soon goes round in circles. Drawing
from the whole softmax rambles, since thousands of unlikely tokens add up to a real chance. Three
controls lie between the two. Each works on every row alone, over the last axis, V.

Temperature sharpens the distribution if it is below 1, and flattens it if above:

    probs = softmax(logits / temperature)

    logits [0, ln 2]:    temperature 1 -> [1/3, 2/3]    0.5 -> [1/5, 4/5]    0 -> [0, 1]

A temperature of exactly 0 means greedy: the largest logit gets probability 1.

Top-k keeps the k likeliest tokens. Top-p, or nucleus sampling, keeps the fewest of the likeliest
whose sum is at least p, so it keeps few when the model is sure and many when it is not. The token
that reaches or crosses p is kept, so the likeliest always is. Both filters set the others to 0,
leave every token in its place, and divide by the new sum:

    [.2, .5, .3]    k = 2  -> [0, .625, .375]
                    p = .6 -> [0, .625, .375]    .5 is not enough, and .5 + .3 is
                    p = .5 -> [0, 1, 0]

Rounding can leave a row's total just below 1, so that no sum reaches p = 1. Then keep every token.

Each step of generation is as follows. The order matters: each control sees the last one's result.

    1. run the model on the tokens so far            [B, T] -> [B, T, V]
    2. take the logits of the last position          [B, V]
    3. apply temperature, then top-k, then top-p     [B, V]
    4. draw one token for each row, and append it    [B, T + 1]

torch's softmax, topk, sort and multinomial are all allowed. Ties may be settled in any way.

In half precision, a low temperature can make the logits overflow, and a running sum near 1 is too
coarse to count the unlikely tokens. So the reference does temperature and top-p in float32, and
converts the results back. You may do the same, but the tests do not require it.

Leave the inputs unchanged, and keep their dtype and device. Nothing here needs gradients.

Papers: Fan et al. 2018, "Hierarchical Neural Story Generation", arxiv.org/abs/1805.04833. Holtzman
et al. 2019, "The Curious Case of Neural Text Degeneration", arxiv.org/abs/1904.09751
"""

from collections.abc import Callable

import torch
from torch import Tensor


def probabilities(logits: Tensor, temperature: float) -> Tensor:
    """logits [..., V] -> probs [..., V]. The temperature is 0 or more, and logits may be large."""
    raise NotImplementedError  # Replace this with your code.


def top_k(probs: Tensor, k: int) -> Tensor:
    """probs [..., V] -> [..., V]. k is at least 1. If it is V or more, every token is kept."""
    raise NotImplementedError  # Replace this with your code.


def top_p(probs: Tensor, p: float) -> Tensor:
    """probs [..., V] -> [..., V]. p is above 0 and at most 1."""
    raise NotImplementedError  # Replace this with your code.


def generate(
    model: Callable[[Tensor], Tensor],
    tokens: Tensor,
    n_new: int,
    temperature: float = 1.0,
    k: int | None = None,
    p: float | None = None,
    max_len: int | None = None,
) -> Tensor:
    """tokens [B, T], the prompt -> [B, T + n_new], the prompt and then the new tokens.

    model is any callable from tokens [B, T] to logits [B, T, V], and need not be an nn.Module.
    Call it with gradients switched off, and show it only the last max_len tokens. Each of k, p and
    max_len may be None, for no limit. n_new may be 0. Every draw is independent: set no seed.
    """
    raise NotImplementedError  # Replace this with your code.
