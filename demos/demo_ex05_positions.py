"""The position table, and how alike two positions look."""

from typing import Any

from matplotlib.figure import Figure

from demos.drawing import heat_map


def demo(ex: Any, figure: Figure) -> None:
    table = ex.sinusoidal_table(100, 64)
    likeness = table @ table.T / table[0].square().sum()

    left, right = figure.subplots(1, 2)
    title = "The table: fast pairs on the left"
    figure.colorbar(heat_map(left, table, title, ("column", "position")), label="value")
    for position in 20, 50, 80:
        right.plot(likeness[position], label=f"position {position}")
    right.set(
        title="Nearby positions look alike", xlabel="other position", ylabel="cosine similarity"
    )
    right.legend(loc="lower center", ncols=3)
    right.set_ylim(bottom=0.2)

    print("How alike two positions are depends only on the distance between them:")
    print("  distance  from 10  from 40")
    for distance in 0, 1, 5, 20, 50:
        near, far = likeness[10, 10 + distance], likeness[40, 40 + distance]
        print(f"  {distance:8}  {near:7.3f}  {far:7.3f}")
