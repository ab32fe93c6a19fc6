"""What each kind of mask does to the attention weights."""

from typing import Any

import torch
from matplotlib.figure import Figure

from demos.drawing import heat_map

WORDS = ["the", "cat", "sat", "down", "<pad>", "<pad>"]
T, LENGTH, NEW = len(WORDS), 4, 2


def demo(ex: Any, figure: Figure) -> None:
    q, k, v = 0.7 * torch.randn(3, 1, 1, T, 16)  # each [B, H, T, d]
    causal, padding = ex.causal_mask(T, T), ex.padding_mask(torch.tensor([LENGTH]), T)
    # Each case: its mask, the queries' positions, and the number of keys.
    cases = {
        "causal": (causal, slice(T), T),
        "padding": (padding, slice(T), T),
        "both": (causal & padding, slice(T), T),
        f"causal, Tq = {NEW}": (ex.causal_mask(NEW, LENGTH), slice(LENGTH - NEW, LENGTH), LENGTH),
    }
    print('The weights that "sat" gives to each key. A dot is exactly 0.\n')
    print(" " * 18 + "".join(f"{word:>7}" for word in WORDS))
    panels = figure.subplots(1, len(cases))
    for axes, (name, (mask, rows, n_keys)) in zip(panels, cases.items(), strict=True):
        inputs = q[:, :, rows], k[:, :, :n_keys], v[:, :, :n_keys]
        table = ex.masked_attention(*inputs, mask)[1][0, 0]  # [Tq, Tk]
        labels = "key (x: hidden)", "query" if axes is panels[0] else ""
        image = heat_map(axes, table, name, labels, WORDS[rows], WORDS[:n_keys], limit=1)
        hidden = (table == 0).nonzero()
        axes.scatter(hidden[:, 1], hidden[:, 0], marker="x", color="white", linewidths=1)
        row = table[WORDS[rows].index("sat")].tolist()
        print(f"  {name:16}" + "".join(f"{w:7.2f}" if w else f"{'.':>7}" for w in row))
    figure.colorbar(image, label="attention weight")

    print(f'\nWith only the last {NEW} real tokens as queries, "sat" gets the same weights.')
    empty, _ = ex.masked_attention(q, k, v, ex.padding_mask(torch.tensor([0]), T))
    print(f"For a sequence of length 0, the largest context entry is {empty.abs().max():g}.")
