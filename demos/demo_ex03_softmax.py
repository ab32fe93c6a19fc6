"""Attention weights, for queries and keys that were set by hand."""

from typing import Any

import torch
from matplotlib.figure import Figure

from demos.drawing import heat_map

# Each word's key says what it is, and its query what it looks for: [animal, action, place].
WORDS = {
    "the": ([0, 0, 0], [1, 0, 1]),
    "cat": ([3, 0, 0], [0, 2, 0]),
    "sat": ([0, 3, 0], [2, 0, 1.5]),
    "on": ([0, 0, 1], [0, 1, 2]),
    "its": ([1, 0, 0], [3, 0, 0]),
    "mat": ([0, 0, 3], [0, 1, 0]),
}


def demo(ex: Any, figure: Figure) -> None:
    words = list(WORDS)
    k = torch.tensor([key for key, _ in WORDS.values()], dtype=torch.float32)
    q = torch.tensor([query for _, query in WORDS.values()], dtype=torch.float32)
    context, weights = ex.attention(q, k, k)  # each word hands over what it is

    left, right = figure.subplots(1, 2, width_ratios=[3, 2])
    title = "Attention weights: each row sums to 1"
    figure.colorbar(heat_map(left, weights, title, ("key", "query"), words, words, limit=1))
    features = ["animal", "action", "place"]
    title = "Context: what each word gathered"
    figure.colorbar(heat_map(right, context, title, ("feature", "query"), words, features))

    print("Keys say what a word is, and queries what it looks for. Both were set by hand.")
    for word, row in zip(words, weights, strict=True):
        print(f"  {word:>3} gives {row.max():4.0%} of its attention to {words[row.argmax()]}")
