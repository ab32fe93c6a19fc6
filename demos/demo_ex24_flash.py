"""The memory that causal attention holds, untiled and tiled, counted as the tests count it."""

from typing import Any

import torch
from matplotlib.figure import Figure
from torch.nn.functional import scaled_dot_product_attention

from grader.worker.meter import Meter

LENGTHS = [128, 256, 512, 1024, 2048, 4096]
TILE, WIDTH = 128, 64


@torch.no_grad()
def demo(ex: Any, figure: Figure) -> None:
    generator = torch.Generator().manual_seed(0)
    whole: list[float] = []
    tiled: list[float] = []
    print(f"One causal head of width {WIDTH}. Millions of values alive at once, at the peak:")
    print(f"{'tokens':>8}{'untiled':>10}{f'tiles of {TILE}':>15}{'saving':>9}   gap to torch's")
    for T in LENGTHS:
        q, k, v = torch.randn(3, T, WIDTH, generator=generator)
        for peaks, tile in (whole, T), (tiled, TILE):  # a single tile is ordinary attention
            with Meter("ex24_flash") as meter:
                context = ex.flash_attention(q, k, v, tile, causal=True)
            peaks.append(meter.cost().held.value / 1e6)
        gap = (context - scaled_dot_product_attention(q, k, v, is_causal=True)).abs().max()
        saving = whole[-1] / tiled[-1]
        print(f"{T:>8}{whole[-1]:>10.2f}{tiled[-1]:>15.2f}{saving:>8.0f}x   {gap:.0e}")
    print("Untiled, memory grows with the square of T. Tiled, only the result grows.")

    axes = figure.subplots()
    axes.loglog(LENGTHS, whole, marker="o", label="untiled")
    axes.loglog(LENGTHS, tiled, marker="o", label=f"tiles of {TILE}")
    axes.set(title="Peak memory of one causal head", xlabel="tokens", ylabel="millions of values")
    axes.set_xticks(LENGTHS, [str(T) for T in LENGTHS])
    axes.set_xticks([], minor=True)
    axes.legend()
