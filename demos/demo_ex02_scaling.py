"""Without scaling, softmax saturates as d grows."""

from typing import Any

import torch
from matplotlib.figure import Figure

WIDTHS = [2, 8, 32, 128, 512, 2048]
TITLES = ["Spread of the scores", "Largest weight in a row", "Gradient through softmax"]
UNITS = ["standard deviation", "mean over rows", "median of p(1 - p), for the largest p"]


def measure(scores: torch.Tensor) -> list[float]:
    largest = scores.double().softmax(dim=-1).topk(1).values
    return [scores.std().item(), largest.mean().item(), (largest * (1 - largest)).median().item()]


def demo(ex: Any, figure: Figure) -> None:
    pairs = [(torch.randn(400, d), torch.randn(16, d)) for d in WIDTHS]
    curves = {
        "unscaled": [measure(ex.dot_scores(q, k)) for q, k in pairs],
        "scaled": [measure(ex.scaled_scores(q, k)) for q, k in pairs],
    }
    for index, axes in enumerate(figure.subplots(1, 3)):
        for name, rows in curves.items():
            axes.plot(WIDTHS, [row[index] for row in rows], "o-", label=name)
        axes.set(title=TITLES[index], xlabel="width d", ylabel=UNITS[index], xscale="log")
        axes.set_yscale("log" if index == 2 else "linear")
        axes.legend()

    print("The largest of 16 attention weights, on average, for random q and k:")
    print("      d  unscaled  scaled")
    for d, plain, scaled in zip(WIDTHS, curves["unscaled"], curves["scaled"], strict=True):
        print(f"  {d:5}  {plain[1]:8.2f}  {scaled[1]:6.2f}")
    print("A weight near 1 means that softmax is saturated, and its gradient vanishes.")
