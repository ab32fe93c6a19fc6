"""The sparse pattern, and what it saves over a dense mask as the text grows."""

from functools import partial
from typing import Any

import torch
from matplotlib.figure import Figure
from torch.nn.functional import scaled_dot_product_attention

from demos.drawing import heat_map
from demos.timing import milliseconds, plot_times

LENGTHS = [128, 256, 512, 1024, 2048, 4096]
WINDOW, N_GLOBAL, WIDTH = 16, 2, 32


@torch.no_grad()
def demo(ex: Any, figure: Figure) -> None:
    print(f"One head of width {WIDTH}, a window of {WINDOW} and {N_GLOBAL} global tokens.")
    print(f"{'tokens':>8}{'dense mask':>14}{'yours':>12}{'largest difference':>21}")
    generator, times = torch.Generator().manual_seed(0), []
    for T in LENGTHS:
        q, k, v = torch.randn(3, 1, 1, T, WIDTH, generator=generator)
        dense = partial(scaled_dot_product_attention, q, k, v, ex.sparse_mask(T, WINDOW, N_GLOBAL))
        sparse = partial(ex.sparse_attention, q, k, v, WINDOW, N_GLOBAL)
        gap = (dense() - sparse()).abs().max().item()
        times.append([milliseconds(dense), milliseconds(sparse)])
        print(f"{T:>8}{times[-1][0]:>11.1f} ms{times[-1][1]:>9.1f} ms{gap:>21.1e}")
    print("Twice the tokens means four times the dense work, and twice yours.")

    left, right = figure.subplots(1, 2)
    pattern = ex.sparse_mask(64, WINDOW, N_GLOBAL)
    heat_map(left, pattern, "Who may attend (yellow)", ("key", "query"))
    plot_times(right, LENGTHS, times, "built-in, with a dense mask")
