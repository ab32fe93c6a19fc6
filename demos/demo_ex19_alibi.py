"""What each head's slope does to its attention, when all keys match equally well."""

from typing import Any

import torch
from matplotlib.figure import Figure

from demos.drawing import heat_map

H, SHORT, LENGTHS = 6, 24, (256, 2048, 16384)


def demo(ex: Any, figure: Figure) -> None:
    slopes = ex.alibi_slopes(H)
    names = [f"1/{1 / slope:.0f}" for slope in slopes.tolist()]
    recent = {}  # the last query's weights [H, T], nearest key first
    for length in LENGTHS:
        blank = torch.zeros(1, H, length, 1)  # every score is 0, which leaves only the bias
        recent[length] = ex.alibi_attention(blank[:, :, -1:], blank, blank)[1][0, :, 0].flip(-1)

    print("With equal scores, how many recent tokens hold 90% of a head's attention?\n")
    print("  head   slope" + "".join(f"{f'of {length:,}':>12}" for length in LENGTHS))
    for head, name in enumerate(names):
        reach = [int((recent[length][head].cumsum(0) < 0.9).sum()) + 1 for length in LENGTHS]
        print(f"  {head:4} {name:>7}" + "".join(f"{tokens:12}" for tokens in reach))
    print("\nEach head's reach levels off, so a longer text looks much like a shorter one.")

    *maps, curves = figure.subplots(1, 4, width_ratios=[2, 2, 2, 3])
    bias = ex.alibi_bias(slopes, SHORT, SHORT)
    for axes, head in zip(maps, (4, 0, 1), strict=True):
        title, labels = f"Head {head}: slope {names[head]}", ("key", "query")
        image = heat_map(axes, bias[head], title, labels, limit=float(bias.abs().max()))
    figure.colorbar(image, ax=maps, label="bias, before the mask")
    for head, name in enumerate(names):
        curves.semilogx(range(1, LENGTHS[1] + 1), recent[LENGTHS[1]][head].cumsum(0), label=name)
    curves.set(title="Reach of each head", xlabel="most recent tokens", ylabel="share of attention")
    curves.legend(title="slope", loc="lower right", fontsize="small")
