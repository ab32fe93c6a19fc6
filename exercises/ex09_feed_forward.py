"""Feed-forward and norm variants.

Since 2017 the block has changed in four small ways, and nearly every later model uses some of them.

GELU is a smooth ReLU. It multiplies x by Phi(x), the chance that a standard normal number is below
x. BERT uses the exact Phi, and GPT-2 an approximation with tanh:

    exact:  2 Phi(x) - 1 = erf(u)     u = x / sqrt(2)                        gelu(1) = 0.84134
    tanh:   2 Phi(x) - 1 = tanh(u)    u = sqrt(2/pi) (x + 0.044715 x^3)      gelu(1) = 0.84119

In float16 the cube of a large x overflows, and the gradient is then NaN. So the reference takes the
GELU of float16 input in float32, and converts the result back. The tests do not require that.

SwiGLU, as in Llama, has two matrices going up and one coming down. One of the two makes a gate, g,
which decides entry by entry how much of the other's result gets through:

    g = W_gate x        u = W_up x        h_i = silu(g_i) u_i        output = W_down h

Here silu(z) = z sigmoid(z) is another smooth ReLU.

RMSNorm is LayerNorm without the centring and without the bias. It divides each token's D numbers
by r, their root mean square:

    r^2 = (x_1^2 + ... + x_D^2) / D + eps        output_i = weight_i x_i / r

    [3, 4] -> [0.849, 1.131]        with weight 1

In float16, 300^2 is already infinite. So normalise in float32, return to x's dtype, and then apply
the weight. (Input in float64 may be normalised in either float32 or float64.)

Pre-norm moves the norm from after the residual sum to the sublayer's input. The residual path then
runs untouched from the first block to the last, which keeps deep stacks easy to train:

    x ---+---------------------------(+)---> output
         |                            |
         +---> norm ---> sublayer ----+

Do not use the built-in GELU or norms. erf, tanh, sigmoid and nn.functional.silu are fine.

As always: leave the inputs unchanged, keep their dtype and device, and let gradients flow.

Papers: GELU, arxiv.org/abs/1606.08415. SwiGLU, arxiv.org/abs/2002.05202. RMSNorm,
arxiv.org/abs/1910.07467. Pre-norm, arxiv.org/abs/2002.04745
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn


def gelu(x: Tensor, approximate: bool = False) -> Tensor:
    """x [...] -> [...]. The exact form, or the tanh form if `approximate`."""
    raise NotImplementedError  # Replace this with your code.


class SwiGLU(nn.Module):
    """A gated feed-forward network."""

    def __init__(self, d_model: int, hidden_dim: int) -> None:
        """Create three nn.Linear layers, all without biases:

        w_gate, w_up    D to hidden_dim
        w_down          hidden_dim to D
        """
        raise NotImplementedError  # Replace this with your code.

    def forward(self, x: Tensor) -> Tensor:
        """x [..., D] -> [..., D]."""
        raise NotImplementedError  # Replace this with your code.


class RMSNorm(nn.Module):
    """Divides each token by its root mean square."""

    def __init__(self, d_model: int, eps: float = 1e-6) -> None:
        """Create the parameter `weight` [D], starting as ones."""
        raise NotImplementedError  # Replace this with your code.

    def forward(self, x: Tensor) -> Tensor:
        """x [..., D] -> [..., D]. x has the dtype of `weight`."""
        raise NotImplementedError  # Replace this with your code.


def pre_norm(
    x: Tensor, norm: Callable[[Tensor], Tensor], sublayer: Callable[[Tensor], Tensor]
) -> Tensor:
    """One pre-norm residual step: x [..., D] -> [..., D]."""
    raise NotImplementedError  # Replace this with your code.


class FeedForward(nn.Module):
    """Supplied: the feed-forward network of GPT-2, BERT and ViT, on your gelu."""

    def __init__(self, d_model: int, hidden_dim: int, approximate: bool = False) -> None:
        super().__init__()
        self.approximate = approximate
        self.up = nn.Linear(d_model, hidden_dim)
        self.down = nn.Linear(hidden_dim, d_model)

    def forward(self, x: Tensor) -> Tensor:
        """x [..., D] -> [..., D]."""
        return self.down(gelu(self.up(x), self.approximate))
