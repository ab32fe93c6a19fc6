"""Rotary positions (RoPE).

Kata 05 added a position to each token. But what attention mostly needs is how far apart two tokens
are. RoPE gives it just that: it turns each query and key by an angle that grows with its position.
A dot product sees only the angle between two vectors, so the score of a query at position m and a
key at position n depends on m - n, and not on where the two stand. Values are not turned.

A head's d numbers (d is even) make d/2 points in a plane, and each pair turns at its own speed:

    angle[t, i] = (start + t) / base^(2i / d)        in radians, for i = 0, 1, ..., d/2 - 1

`start` is the position of the first token. It is 0 for a whole text, and P when P tokens are
already in a cache. A larger base slows the later pairs, which suits longer texts.

A pair (a, b) is turned anticlockwise by its angle, and goes back to the two places it came from:

    (a, b) -> (a cos - b sin,  a sin + b cos)

Which numbers make a pair? There are two conventions, and weights trained with one are useless with
the other. The paper pairs neighbours, 2i and 2i + 1 ("interleaved"). We pair the first half with
the second, i and i + d/2 ("half-split"), as the Llama checkpoints for `transformers` do. For d = 4:

    x = [1, 2, 3, 4]    pairs (1, 3) and (2, 4)    angles [pi/2, 0]    ->    [-3, 2, 1, 4]

Half precision cannot hold a large angle: in bfloat16, 257 is rounded to 256, a whole radian off. So
angles are float32 whatever x is. Take their sines and cosines before you go down to x's dtype.

As always: leave the inputs unchanged, keep x's dtype and device, and let gradients flow.

Paper: Su et al. 2021, "RoFormer", section 3.2. arxiv.org/abs/2104.09864
"""

import torch
from torch import Tensor


def rotary_angles(
    n_tokens: int,
    d_head: int,
    start: int = 0,
    base: float = 10000.0,
    device: torch.device | None = None,
) -> Tensor:
    """The angle of each pair of each token -> [T, d/2], in float32, on `device`."""
    raise NotImplementedError  # Replace this with your code.


def rotate(x: Tensor, angles: Tensor) -> Tensor:
    """Turn every pair: x [..., T, d], angles [T, d/2] in float32 -> [..., T, d], in x's dtype."""
    raise NotImplementedError  # Replace this with your code.


def rope(x: Tensor, start: int = 0, base: float = 10000.0) -> Tensor:
    """Queries or keys x [..., T, d], the first of them at position `start` -> [..., T, d]."""
    raise NotImplementedError  # Replace this with your code.
