"""Mixture of experts: more parameters for the same work.

A mixture replaces a block's feed-forward network with E of them, the experts, and sends each token
to only k. Mixtral has 8 and uses 2: it stores eight networks, and a token pays for two. Tokens are
handled one by one, so the batch is flattened to N = B * T of them.

Routing. A linear layer, the router, gives each token a logit for each expert. The k largest are
chosen, best first. Their weights are a softmax of those k logits alone, so they sum to 1:

    logits [0, log 3, -1, log 9], k = 2        chosen [3, 1]        weights [0.75, 0.25]

That is Mixtral's rule. (Switch and DeepSeek-V2 take the softmax over all E, and leave the chosen
weights summing to less than 1.) The tests have no ties.

Dispatch. A token's output is the weighted sum of what its experts make of it. No token is dropped.
A slot is one of a token's k choices:

    output[n] = sum over slots s of weights[n, s] * expert number chosen[n, s], applied to x[n]

The saving is real only if each expert runs on just the tokens that chose it, which may be none.
An expert that nobody chose may be skipped, or run on an empty batch.
The tests count your multiplications, and allow three times the work of k experts for each token.

Balance. An expert that is chosen learns, and so is chosen more, until the others lie idle. A small
extra loss works against that:

    load[e]        = the fraction of the N tokens that chose e        these sum to k
    probability[e] = the mean over tokens of the softmax of all E logits
    loss           = E * sum over e of load[e] * probability[e]

An even load gives k, and full collapse gives E. The token above, alone, has a loss of
4 * (3 + 9) / 13.37 = 3.59. The load is a count, so the gradient comes through the probability.
(This is the loss of Mixtral in `transformers`. DeepSeek's is ours divided by k.)

A shared expert, as in DeepSeek, learns what all tokens need, so that the others can specialise.
It runs on every token, outside the routing, and its output is added with a weight of 1.

The built-in topk and softmax are allowed.

As always: leave the inputs unchanged, keep their dtype and device, and let gradients flow.

Papers: Mixtral, arxiv.org/abs/2401.04088. Switch Transformers, arxiv.org/abs/2101.03961.
DeepSeekMoE, arxiv.org/abs/2401.06066
"""

import torch
from torch import Tensor, nn

from ex09_feed_forward import SwiGLU


def route(logits: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """logits [N, E] -> (weights [N, k], chosen [N, k], int64). k is from 1 to E."""
    raise NotImplementedError  # Replace this with your code.


def dispatch(x: Tensor, weights: Tensor, chosen: Tensor, experts: nn.ModuleList) -> Tensor:
    """x [N, D], weights and chosen [N, k] -> [N, D]. Each expert maps [..., D] to [..., D].

    No token chooses an expert twice. Use the weights as they are, whatever their sum.
    """
    raise NotImplementedError  # Replace this with your code.


def balance_loss(logits: Tensor, k: int) -> Tensor:
    """logits [N, E] -> the loss, a tensor with no axes, in the dtype of logits."""
    raise NotImplementedError  # Replace this with your code.


class MixtureOfExperts(nn.Module):
    """Takes the place of a feed-forward network. The norm and the residual sum stay outside."""

    def __init__(
        self, d_model: int, hidden_dim: int, n_experts: int, k: int, shared_dim: int | None = None
    ) -> None:
        """Create these:

        router     an nn.Linear, D to E, without a bias
        experts    E separate SwiGLUs of width hidden_dim, in an nn.ModuleList
        shared     a SwiGLU of width shared_dim, or None if shared_dim is None
        """
        raise NotImplementedError  # Replace this with your code.

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """x [B, T, D] -> (output [B, T, D], the balance loss of all N tokens), in either mode."""
        raise NotImplementedError  # Replace this with your code.
