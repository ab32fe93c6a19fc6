"""LoRA: tuning a big model by training a small change.

Fine-tuning every weight takes a gradient and optimiser state for each, and leaves a whole new model
for every task. Low-rank adaptation freezes the model, and learns only a change to some of its
linear layers. That change is the product of two thin matrices, whose short side r is the rank:

    new W = W + (alpha / r) * B A        W [out, in]    B [out, r]    A [r, in]

For a 768 by 768 layer and r = 8, that trains 12,288 numbers in place of 589,824. alpha sets the
strength of the change. It is divided by r itself, and not by its root as in the variant rsLoRA.

While training, never build B A: it is as big as W, and the tests look out for such a tensor. Send
x down to r numbers with A, up again with B, scale that, and add it to the old layer's output.
There is no activation, dropout or new bias. With r = 1, alpha = 2, A = [[1, 1]] and B = [[0], [3]]:

    x = [1, 4]  ->  down [5]  ->  up [0, 15]  ->  [0, 30] is added to the output

B starts at zero, so tuning starts from exactly the pretrained model. A must not: each one's
gradient is a product with the other, so two zeros would never move. Draw A at random, around 0,
with a standard deviation of about 1 / sqrt(in). Within a factor of three will do.

To freeze a parameter, turn its requires_grad off. Gradients still pass through a frozen layer, on
their way to earlier adapters. Under no_grad they would not.

After training, merge: build the new W once, and put it in a plain linear layer. The tuned model
then runs exactly as fast as the original.

As always: leave the input tensors unchanged, follow the weights' dtype and device, and let
gradients flow.

Paper: Hu et al. 2021, "LoRA: Low-Rank Adaptation of Large Language Models", section 4.1.
arxiv.org/abs/2106.09685
"""

import copy

import torch
from torch import Tensor, nn


class LoRALinear(nn.Module):
    """A linear layer with an adapter beside it."""

    def __init__(self, base: nn.Linear, rank: int, alpha: float) -> None:
        """Keep the given layer itself as `base`. It may have no bias. Create two nn.Parameters:

        a    [r, in], random
        b    [out, r], zeros

        Both get the dtype and device of base's weight. Freezing can wait for add_lora.
        """
        ### BEGIN SOLUTION
        super().__init__()
        self.base = base
        self.scale = alpha / rank
        n_out, n_in = base.weight.shape
        # .to(tensor) and tensor.new_zeros both take on that tensor's dtype and device.
        self.a = nn.Parameter(torch.randn(rank, n_in).to(base.weight) / n_in**0.5)
        self.b = nn.Parameter(base.weight.new_zeros(n_out, rank))
        ### END SOLUTION

    def forward(self, x: Tensor) -> Tensor:
        """x [..., in] -> [..., out]."""
        ### BEGIN SOLUTION
        down = x @ self.a.T  # [..., r]
        up = down @ self.b.T  # [..., out]
        return self.base(x) + self.scale * up
        ### END SOLUTION


def add_lora(model: nn.Module, names: list[str], rank: int, alpha: float) -> None:
    """Change a model that has no adapters yet, in place, so that only its new adapters train.

    Wrap in a LoRALinear each nn.Linear, at any depth, whose own name is exactly one of `names`.
    The own name of blocks.0.attention.w_q is "w_q". Other kinds of module are never wrapped.
    """
    ### BEGIN SOLUTION
    model.requires_grad_(False)  # before the adapters exist, so that they stay trainable
    for parent in list(model.modules()):  # a list, since the loop changes the model
        for name, child in parent.named_children():
            if name in names and isinstance(child, nn.Linear):
                setattr(parent, name, LoRALinear(child, rank, alpha))
    ### END SOLUTION


def merge(adapter: LoRALinear) -> nn.Linear:
    """A new, plain nn.Linear, frozen or not, that gives the same outputs as the adapter.

    Leave the adapter unchanged, and share no memory with it: its base may serve other adapters.
    """
    ### BEGIN SOLUTION
    merged = copy.deepcopy(adapter.base)
    with torch.no_grad():
        change = adapter.scale * (adapter.b @ adapter.a)  # [out, in]
        merged.weight.add_(change)
    return merged
    ### END SOLUTION
