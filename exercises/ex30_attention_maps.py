"""Looking inside a model: hooks, attention maps, rollout and probes.

Your models return logits, and throw the rest away. A forward hook shows the rest without editing
them. After handle = part.register_forward_hook(f), torch calls f(part, inputs, output) each time
that part has run. f should return None, since anything else replaces the output.

A hook stays until handle.remove(), and one that is forgotten goes on running and holding memory.
So remove yours even if the model raises, and let the error through. Leave other hooks alone, and
leave the model in the mode that it came in, and still able to learn. Keep a copy of each output:
the model may go on to change that tensor in place, as nn.ReLU(inplace=True) does.

Attention weights are no module's output, but the queries and keys are. Record what a layer's w_q
and w_k give, split both into heads, and redo kata 08's attention with the mask that the model used.

One layer's map says which vectors a token reads, but after the first layer these are already
mixtures. Rollout follows the mixing back to the input. It averages a layer's heads, and gives half
of the weight to the residual connection, which is the identity I. If M_l is the mean of layer l's
maps, then the rollout is a product of L matrices, with later layers on the left:

    A_l     = (M_l + I) / 2
    rollout = A_L ... A_2 A_1

Row i says how much of token i comes from each input token. With one head, and two equal layers:

    map [[1, 0],      A [[1,   0  ],      rollout [[1,    0   ],
         [1, 0]]         [0.5, 0.5]]               [0.75, 0.25]]

Maps show where a model looks, which is not proof of why it answers. A linear probe asks what it
knows: can one linear layer read a label from a hidden vector? Ours is ridge regression, which needs
no training loop. Example n has D features x_n, and a target y_n: K zeros, but for a 1 at its label.
The probe's weight W [K, D] and bias b [K] minimise

    sum over n of |W x_n + b - y_n|^2  +  ridge * (the sum of the squares of W's entries)

Both are sums, not means, and the bias is not penalised. Write m_x and m_y for the means of the x_n
and of the y_n, and take all vectors as columns. The gradient is zero where

    S = sum over n of (x_n - m_x) (x_n - m_x)^T       [D, D]
    C = sum over n of (y_n - m_y) (x_n - m_x)^T       [K, D]
    W (S + ridge * I) = C        and        W m_x + b = m_y

The first equation is a linear system: look up torch.linalg.solve. With D = 1 and K = 2:

    features [[0], [2]]    labels [0, 1]    ridge 2    weight [[-0.25], [0.25]]    bias [0.75, 0.25]

The probe's guess is the class with the largest output. Judge it on examples that it has not seen.

As always: leave the inputs unchanged, and follow their device and dtype. Gradients must flow
through rollout. What you record or capture must carry none, and the probe needs none.

Papers: Abnar and Zuidema 2020, "Quantifying Attention Flow in Transformers", section 3,
arxiv.org/abs/2005.00928. Alain and Bengio 2016, "Understanding intermediate layers using linear
classifier probes", arxiv.org/abs/1610.01644
"""

from typing import Any

import torch
from torch import Tensor, nn

from ex04_heads import split_heads
from ex08_masks import masked_attention


def record(model: nn.Module, x: Tensor, parts: list[nn.Module]) -> list[Tensor]:
    """Run model(x) once, and return each part's output, in the order of `parts`.

    The parts are different modules of the model, and one may be the model itself. Each runs once,
    and gives one tensor.
    """
    raise NotImplementedError  # Replace this with your code.


def capture_maps(
    model: nn.Module, x: Tensor, layers: list[Any], n_heads: int, mask: Tensor | None = None
) -> Tensor:
    """Run model(x) once -> the attention weights of L layers, in their order: [L, B, H, Tq, Tk].

    Each layer calls its modules `w_q` and `w_k` once, and they give [B, Tq, D] and [B, Tk, D].
    Rely on nothing else in a layer. mask is as in kata 08, and is not passed to the model.
    """
    raise NotImplementedError  # Replace this with your code.


def rollout(maps: Tensor) -> Tensor:
    """maps [L, B, H, T, T], first layer first, with rows that sum to 1 -> [B, T, T]."""
    raise NotImplementedError  # Replace this with your code.


def fit_probe(
    features: Tensor, labels: Tensor, n_classes: int, ridge: float
) -> tuple[Tensor, Tensor]:
    """features [N, D], labels [N] from 0 to K - 1, ridge > 0 -> (weight [K, D], bias [K]).

    K is n_classes, and some classes may have no example. features is float32 or float64.
    """
    raise NotImplementedError  # Replace this with your code.
