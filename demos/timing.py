"""What the demos that race the learner's attention against torch's share."""

import timeit
from collections.abc import Callable

from matplotlib.axes import Axes


def milliseconds(run: Callable[[], object]) -> float:
    """The fastest of three runs, since anything else that the computer does only adds time."""
    return 1000 * min(timeit.repeat(run, number=1, repeat=3))


def plot_times(axes: Axes, lengths: list[int], times: list[list[float]], rival: str) -> None:
    """For each length, `times` holds the rival's milliseconds and then the learner's."""
    axes.loglog(lengths, times, "o-", label=[rival, "yours"])
    axes.set(title="Time against length", xlabel="tokens", ylabel="milliseconds")
    axes.set_xticks(lengths, map(str, lengths))
    axes.set_xticks([], minor=True)
    axes.legend()
