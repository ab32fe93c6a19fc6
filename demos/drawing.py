"""Drawing that several demos share."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from torch import Tensor


def heat_map(
    axes: Axes,
    values: Tensor,
    title: str,
    labels: tuple[str, str],
    rows: Sequence[str] = (),
    columns: Sequence[str] = (),
    limit: float | None = None,
) -> AxesImage:
    """Draw values [rows, columns]. `labels` name the x and y axes. Negative values are blue."""
    values = values.detach().float().cpu()
    limit = limit or values.abs().max().item()
    signed = bool((values < 0).any())
    image = axes.imshow(
        values.numpy(),
        cmap="RdBu_r" if signed else "viridis",
        vmin=-limit if signed else 0,
        vmax=limit,
        aspect="auto",
        interpolation="nearest",
    )
    axes.set(title=title, xlabel=labels[0], ylabel=labels[1])
    # The names may be the user's own text, in which $ must not start a formula.
    if rows:
        axes.set_yticks(range(len(rows)), rows, parse_math=False)
    if columns:
        slant: dict[str, Any] = {"rotation": 60, "ha": "right", "rotation_mode": "anchor"}
        slant |= {"rotation": 90, "va": "center"} if len(columns) > 12 else {}
        axes.set_xticks(range(len(columns)), columns, parse_math=False, **slant)
    return image
