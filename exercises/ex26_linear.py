"""Linear attention: a Transformer that is also a recurrent network.

Softmax attention weighs key j by exp(q . k), which ties each query to each key and so needs a
[T, T] table. Kernel attention swaps that for a similarity that comes apart. It passes queries and
keys, but not values, through a feature map phi that keeps every number positive:

    phi(x) = elu(x) + 1: that is, x + 1 above 0, and exp(x) otherwise
    sim[i, j] = phi(q[i]) . phi(k[j])
    context[i] = (sum over j of sim[i, j] * v[j]) / (EPS + sum over j of sim[i, j])

There is no softmax and no scaling by sqrt(d). EPS is added once, to the whole sum, to keep it from
being 0. This is a different attention from kata 03's, and not a faster way to the same numbers.

Now phi(q[i]) can move outside both sums. What stays inside is the same for every query:

    memory     = sum over j of the outer product of phi(k[j]) and v[j]    [..., d, dv]
    normaliser = sum over j of phi(k[j])                                  [..., d]
    context[i] = (phi(q[i]) times memory) / (EPS + phi(q[i]) . normaliser)

With d = dv = 1, the keys [0] and [2] have features 1 and 3. If their values are 10 and 30, the
memory is 100 and the normaliser 4. The query [1] has the feature 2, so its context is 200 / 8 = 25.

In causal attention, query i sums over j <= i, itself included, so the two sums become running sums:
the example's contexts are then 10 and 25. Training computes all positions in parallel. Generation
carries the pair (memory, normaliser) as a state, adds one token to it, and then reads from it. Both
give the same numbers. Unlike a key-value cache, the state never grows.

Half precision cannot hold these sums. With d = 64, the divisor passes float16's limit of 65504
within 1,000 tokens. In bfloat16, 256 + 1 is 256, so a state stops taking in new tokens. When q,
k and v are in half precision, convert them to float32 first, and convert only the context back. The
state stays in float32, or in float64 if the inputs are float64. Look up torch.promote_types.

The tests count the work at T = 64, 128 and 256, and it must lie on a straight line, within 10%. So
use no [T, T] table, not even a mask or one row at a time, and never add up the past afresh. They
also watch your largest tensor, for a table that is built once and then sliced. You may loop over
positions, or over blocks of up to 64 tokens, but join the pieces once, at the end.

"..." is any leading axes, or none. The built-in elu and cumsum are allowed, and built-in attention
is not. It does no harm that phi rounds to 0 far below 0.

As always: leave the inputs unchanged, the old state too, keep their device, and let gradients flow.
Every result but the state keeps the dtype of the inputs.

Paper: Katharopoulos et al. 2020, "Transformers are RNNs", section 3. arxiv.org/abs/2006.16236
"""

import torch
from torch import Tensor

EPS = 1e-6
State = tuple[Tensor, Tensor]  # memory [..., d, dv] and normaliser [..., d]


def feature_map(x: Tensor) -> Tensor:
    """phi of each number in x. Values and gradients must be finite for x as far out as +-1000."""
    raise NotImplementedError  # Replace this with your code.


def linear_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Every query sees every key: q [..., Tq, d], k [..., Tk, d], v [..., Tk, dv] -> [..., Tq, dv].

    q and k come without the feature map, here and below.
    """
    raise NotImplementedError  # Replace this with your code.


def causal_linear_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Query i sees keys 0 to i: q and k [..., T, d], v [..., T, dv] -> [..., T, dv]."""
    raise NotImplementedError  # Replace this with your code.


def recurrent_step(q: Tensor, k: Tensor, v: Tensor, state: State | None) -> tuple[Tensor, State]:
    """One token: q and k [..., d], v [..., dv] -> (context [..., dv], the new state).

    The state is (memory, normaliser), without EPS. It is None before the first token.
    With half-precision inputs, both the old state and the new one are in float32.
    """
    raise NotImplementedError  # Replace this with your code.
