"""With rotary positions, a score depends on distance alone."""

from typing import Any

import torch
from matplotlib.figure import Figure

from demos.drawing import heat_map

WIDTH, FAR, SHOWN = 64, 2048, 32


def demo(ex: Any, figure: Figure) -> None:
    q, k = torch.randn(2, 1, WIDTH, generator=torch.Generator().manual_seed(0))
    print("One query and one key, placed at different positions:")
    print("  query    key   distance    score")
    for m, n in (5, 2), (105, 102), (1005, 1002), (5, 4), (1005, 1004):
        score = (ex.rope(q, m) * ex.rope(k, n)).sum().item()
        print(f"  {m:5} {n:6} {m - n:10} {score:8.3f}")
    print("Moving both leaves the score as it was. Only the distance counts.")

    left, right = figure.subplots(1, 2)
    table = ex.rope(q.repeat(SHOWN, 1)) @ ex.rope(k.repeat(SHOWN, 1)).T
    image = heat_map(left, table, "Each diagonal is constant", ("key position", "query position"))
    figure.colorbar(image, label="score")

    print("A vector of ones scores less against itself far away, later for a larger base:")
    for base in 100, 10_000, 1_000_000:
        turned = ex.rope(torch.ones(FAR, WIDTH), base=float(base))
        share = turned @ turned[0] / WIDTH
        right.plot(share.numpy(), label=f"base {base:,}", linewidth=1)
        print(f"  base {base:>9,}: first below half at distance {int((share < 0.5).nonzero()[0])}")
    right.set(title="A vector of ones against itself", xlabel="distance", xscale="symlog")
    right.set(ylabel="score, as a share of that at distance 0", xlim=(0, FAR))
    right.legend()
