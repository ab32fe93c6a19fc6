"""Flash attention.

Attention's scores are [Tq, Tk]. At 32,000 tokens, that is 4 GB of float32 for each head. Flash
attention gives exactly the same context without ever holding them. It computes one small tile of
scores at a time, folds it into running sums, and lets it go.

The obstacle is the softmax, which seems to need a whole row: for its maximum and for its sum. The
online softmax keeps three things for each query, over the keys seen so far:

    maximum     the largest score                           [..., Tq, 1]     starts at -inf
    total       the sum of exp(score - maximum)             [..., Tq, 1]     starts at 0
    weighted    the sum of exp(score - maximum) * value     [..., Tq, dv]    starts at 0

When a new tile raises the maximum, both old sums were measured from the wrong one. Multiplying them
by exp(old maximum - new maximum) puts that right. After the last tile, the context is the weighted
sum divided by the total. For one query, with one key to a tile:

    score 0,     value 8      maximum 0        total 1          weighted 8
    score log 4, value 3      maximum log 4    total 1/4 + 1    weighted 8/4 + 3     context 4

Scores may be as far out as +-10,000. A hidden key has a score of -inf, and adds nothing. A row may
be hidden throughout a tile, even its first one. Its state then stays as it was, and neither it nor
any gradient may turn into NaN. Beware: -inf minus -inf is NaN.

Precision. Half precision cannot hold these sums. float16 ends at 65504, and in bfloat16, 256 + 1 is
256, so a long sum stops growing. When the inputs are in half precision, flash_attention keeps
the state in float32. Convert each tile of q, k and v as you reach it, and convert the context back
at the end. float64 must stay float64 throughout. Look up torch.promote_types.

Tiles. Cut both the queries and the keys into runs of `tile`. The last run of each may be shorter.
Scores are scaled as in kata 02. With `causal`, a query sees the keys up to its own position. As in
kata 08, the queries are then the last Tq of the Tk positions. (torch's is_causal takes the first
Tq.) Skip the tiles that lie wholly in the future: that saves nearly half of the work.

The tests count what you allocate. No new tensor may be larger than a few tiles, and only about a
dozen tiles' worth may be alive at once. There is room for the result and each query's state. There
is none for a row or column of tiles, a whole mask, or a copy of all of k or v. Slices are free,
and you may collect the result in pieces and join them at the end.

Memory is counted without gradients, since autograd keeps every tile. The real kernel computes them
again in its backward pass, and is fast because a tile fits in the GPU's on-chip memory.

Built-in attention is refused.

As always: leave the inputs unchanged, keep their dtype and device, and let gradients flow.

Paper: Dao et al. 2022, "FlashAttention", section 3.1. arxiv.org/abs/2205.14135
"""

import torch
from torch import Tensor

from ex02_scaling import scaled_scores


def absorb_tile(
    maximum: Tensor, total: Tensor, weighted: Tensor, scores: Tensor, v: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Fold in n more keys: scores [..., Tq, n], already scaled and masked, and v [..., n, dv].

    Return the new (maximum, total, weighted), with the shapes and the dtype of the old ones.
    """
    raise NotImplementedError  # Replace this with your code.


def tile_mask(
    first_query: int,
    n_queries: int,
    first_key: int,
    n_keys: int,
    device: torch.device | None = None,
) -> Tensor:
    """One tile of a causal mask -> [n_queries, n_keys], bool, on `device`. True means may attend.

    first_query and first_key are the positions, in the sequence, of its first row and column.
    """
    raise NotImplementedError  # Replace this with your code.


def flash_attention(q: Tensor, k: Tensor, v: Tensor, tile: int, causal: bool = False) -> Tensor:
    """q [..., Tq, d], k [..., Tk, d], v [..., Tk, dv] -> the context alone, [..., Tq, dv].

    With `causal`, Tq is at most Tk.
    """
    raise NotImplementedError  # Replace this with your code.
