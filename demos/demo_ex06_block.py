"""Activations through a deep stack, with and without its norms."""

from typing import Any

import torch
from matplotlib.figure import Figure
from torch import nn

DEPTH = 48


@torch.no_grad()
def demo(ex: Any, figure: Figure) -> None:
    blocks = [ex.TransformerBlock(64, 4, 256).eval() for _ in range(DEPTH)]
    start = torch.randn(8, 16, 64)
    left, right = figure.subplots(1, 2)

    print(f"The spread of the activations through {DEPTH} untrained blocks:")
    for name in "with LayerNorm", "without":
        x, spreads = start, [start.std().item()]
        for block in blocks:
            if name == "without":
                block.norm1 = block.norm2 = nn.Identity()
            x = block(x)
            spreads.append(x.std().item())
        left.plot(spreads, label=name)
        right.hist(x.flatten().numpy(), bins=40, density=True, alpha=0.6, label=name)
        print(f"  {name:14}  {spreads[0]:.2f} at the start, {spreads[-1]:.2f} at the end")
    print("Each residual sum adds to the activations. LayerNorm takes the growth out again.")

    left.set(title="Through the stack", xlabel="blocks passed", ylabel="standard deviation")
    right.set(title="After the last block", xlabel="activation", ylabel="density")
    left.legend()
    right.legend()
