"""One sentence, seen as queries, keys and values."""

from typing import Any

import torch
from matplotlib.figure import Figure

from demos.drawing import heat_map

WORDS = ["the", "cat", "sat", "on", "the", "mat"]


def demo(ex: Any, figure: Figure) -> None:
    vectors = {word: torch.randn(8) for word in WORDS}
    x = torch.stack([vectors[word] for word in WORDS])[None]  # [1, T, D]
    q, k, v = ex.QKVProjection(8)(x)

    panels = {"x, the tokens": x, "q, the queries": q, "k, the keys": k, "v, the values": v}
    for axes, (title, values) in zip(figure.subplots(1, 4), panels.items(), strict=True):
        image = heat_map(axes, values[0], title, ("feature", ""), rows=WORDS, limit=2.5)
    figure.colorbar(image, label="value")
    figure.suptitle("Three linear maps of the same tokens")

    gap = (q[0, 0] - q[0, 4]).abs().max()
    print(f"x is {list(x.shape)}, and q, k and v are each {list(q.shape)}.")
    print(f'The queries of the two "the" differ by {gap:.3f}: a projection sees only its own')
    print("token, and knows nothing of position or context. Later katas add both.")
