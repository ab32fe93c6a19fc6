"""The gradient that each block of a deep stack receives, with pre-norm and with post-norm."""

from typing import Any

import torch
from matplotlib.figure import Figure
from torch import Tensor, nn

DEPTH, D, VOCABULARY = 48, 64, 50


class SelfAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.MultiheadAttention(D, 4, batch_first=True)
        nn.init.xavier_normal_(self.layer.out_proj.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.layer(x, x, x, need_weights=False)[0]


def demo(ex: Any, figure: Figure) -> None:
    blocks = [(SelfAttention(), ex.SwiGLU(D, 2 * D)) for _ in range(DEPTH)]
    norm, head = ex.RMSNorm(D), nn.Linear(D, VOCABULARY)  # untrained norms are all alike
    start, targets = torch.randn(8, 16, D), torch.randint(VOCABULARY, (8, 16))
    left, right = figure.subplots(1, 2)

    grid = torch.linspace(-4, 2, 200)
    left.plot(grid, grid.relu(), color="grey", label="ReLU")
    left.plot(grid, ex.gelu(grid), label="GELU, exact")
    left.plot(grid, ex.gelu(grid, True), "--", label="GELU, tanh")
    left.set(title="Activations", xlabel="input", ylabel="output")
    gap = (ex.gelu(grid) - ex.gelu(grid, True)).abs().max()
    print(f"The two forms of GELU differ by at most {gap:.5f}.\n")

    print(f"The size of the gradient of w_down, in {DEPTH} untrained blocks:")
    for name in "pre-norm", "post-norm":
        x = start
        for block in blocks:
            for part in block:
                x = ex.pre_norm(x, norm, part) if name == "pre-norm" else norm(x + part(x))
        loss = nn.functional.cross_entropy(head(norm(x)).mT, targets)
        gradients = torch.autograd.grad(loss, [network.w_down.weight for _, network in blocks])
        sizes = [gradient.norm().item() for gradient in gradients]
        right.semilogy(range(1, DEPTH + 1), sizes, label=name)
        print(f"  {name:9}  {sizes[0]:.4f} in the first block, {sizes[-1]:.4f} in the last")
    print("Post-norm's stay large up to the output, one reason why it needs a warm-up.")
    print("Pre-norm's shrink with depth: each block adds less, relative to the sum so far.")

    right.set(title="Gradient by depth", xlabel="block", ylabel="norm of w_down's gradient")
    left.legend()
    right.legend()
