"""Words for where a fault is."""

import itertools

from grader.present.text import line_of, quote
from grader.verdicts.blame import Blame
from grader.verdicts.places import Place

FEW = 3


def blame_lines(blame: Blame | None) -> list[str]:
    """Nothing, where the cause has itself named the line."""
    if not blame or blame.basis == "stated":
        return []
    places, is_one = blame.places, len(blame.places) == 1
    if len(places) > FEW:
        return [f"The fault is probably somewhere in {_stretches(places)}."]
    at = line_of(places[0]) if is_one else "these lines"
    if blame.basis == "repair":
        change = "there" if is_one else "to any one of them"
        head = f"Look at {at}: one small change {change} makes the task pass."
    else:
        head = f"The fault is probably in {at if is_one else 'one of these lines'}."
    return [head, *(line for place in places for line in quote(place))]


def _stretches(places: list[Place]) -> str:
    """Such as `lines 7 to 12 and line 40`. Blank lines and comments do not split a stretch."""
    groups = [[places[0]]]
    for last, place in itertools.pairwise(places):
        if place.cell != last.cell or not 0 < place.line - last.line <= FEW:
            groups.append([])
        groups[-1].append(place)
    *others, final = (
        line_of(first).replace("line", "lines") + f" to {rest[-1].line}" if rest else line_of(first)
        for first, *rest in groups
    )
    return f"{', '.join(others)} and {final}" if others else final
