"""Which lines of a stretch to name, when no repair proves any one of them."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass

from grader.blame.graph import UNSEEN, Evaluation, Graph
from grader.blame.hidden import behind_numbers, beyond, bounds, other_masks
from grader.blame.rightness import RightValues
from grader.blame.roles import (
    collects,
    hands_on,
    holds_tensors,
    is_alias,
    is_set,
    is_set_once,
    is_sound_elsewhere,
    picks,
    says_little,
    unpacks,
)
from grader.blame.syntax import is_plain, lines_of
from grader.blame.walk import Matcher, Stretch
from grader.blame.waste import wasted

FEW = 3  # lines


@dataclass
class Suspects:
    likely: list[Evaluation]  # they made the wrong values
    possible: list[Evaluation]  # they may have left something undone. The likeliest is first
    uncleared: list[Evaluation]  # these are among the possible, and must not be left out

    def lines(self) -> set[int]:
        others = [*self.uncleared, *self.possible]
        if len(lines_in([*self.likely, *self.uncleared])) > FEW:
            return lines_in([*self.likely, *others])
        return filled(lines_in(self.likely), (lines_in([other]) for other in others))


def filled(lines: set[int], others: Iterable[set[int]]) -> set[int]:
    """With as many of the others as there is room for."""
    for other in others:
        lines = lines | other if len(lines | other) <= FEW or not lines else lines
    return lines


def lines_in(evaluations: list[Evaluation]) -> set[int]:
    return {n for e in evaluations for n in ([e.raised_at] if e.raised_at else lines_of(e.node))}


def with_all_between(lines: set[int], graph: Graph) -> set[int]:
    """A long stretch is read from top to bottom, so it has no gaps within a function."""
    found = set()
    for function in {frame.function for frame in graph.frames}:
        if isinstance(function, ast.FunctionDef):
            own = [n for n in lines if function.lineno <= n <= (function.end_lineno or 0)]
            found |= {*range(min(own), max(own) + 1)} if own else set()
    return lines | {n for n in found if graph.syntax.source.line(n)[:1] not in ("", "#")}


def rank(stretch: Stretch, match: Matcher, graph: Graph, right: RightValues) -> Suspects:
    deciding = {e.statement for e in stretch.suspects if e.value is UNSEEN}
    working = [e for e in stretch.suspects if not is_plain(e.statement)]
    weak = [e for e in working if says_little(e, deciding, graph)]
    uncleared = [e for e in weak if not isinstance(e.statement, ast.If)]
    weak += [e for e in working if collects(e.statement, graph) or hands_on(e.statement, graph)]
    likely = [e for e in working if e not in weak] or weak
    likely += [e for e in stretch.suspects if e.raised_at or e in stretch.last]
    plain = [e for e in reversed(stretch.suspects) if is_plain(e.statement) and e not in likely]

    uncleared += [e for e in plain if is_set(e) and e.value.kind in ("code", "items")]
    uncleared = [e for e in uncleared if not collects(e.statement, graph)]

    waste = wasted(graph)
    if waste and len(lines_in(waste)) < FEW < len(lines_in(likely)):
        # The fault is in the wasted work, or in a later line that should have used it.
        return Suspects(
            waste, sorted(likely, key=lambda e: e.node.lineno < waste[0].node.lineno), []
        )
    likely += waste[:1]

    # A right value may still be unfinished, above all if it is only an older one renamed.
    before = stretch.before()
    tensors = list(filter(holds_tensors, before))
    unfinished = [e for e in before if (e.value.sums or e.value.setup) and not right.is_named(e)]
    renamed = [e for e in [*tensors, *plain] if e.value.kind == "tensor"] + unfinished
    renamed += [e for e in plain if e.value.kind == "number" and is_set_once(e, graph)]
    likely += list(filter(is_alias, renamed))[:1]

    numbers = behind_numbers(stretch, match)
    possible = [
        *filter(picks, stretch.takers),
        *bounds(stretch, match, graph),
        *other_masks(stretch, graph),
        *(call for call in stretch.calls if is_sound_elsewhere(call, match, graph)),
        *(e for e in plain if isinstance(e.statement, ast.For) and e.value.kind == "numbers"),
        *(
            e
            for e in unfinished
            if not (
                unpacks(e.statement) or (is_plain(e.statement) and isinstance(e.statement, ast.For))
            )
        ),
        *(e for e in plain if isinstance(e.statement, ast.Assign) and not unpacks(e.statement)),
        *tensors,
        *(e for e in numbers if not is_plain(e.statement) and not isinstance(e.statement, ast.If)),
        *weak,
        *(e for e in [*numbers, *before] if is_alias(e)),
        *(e for e in [*plain, *numbers, *before] if not unpacks(e.statement)),
    ]
    possible.sort(key=lambda e: hands_on(e.statement, graph))
    if len(lines_in([*likely, *possible])) < FEW:
        # A tensor of whole numbers, too, can be right by chance.
        indices = beyond(stretch, match, lambda value: "float" in value.dtype)
        possible += [e for e in indices if e.value.kind == "tensor" and not is_plain(e.statement)]
    return Suspects(likely, possible if likely or possible else [*plain, *stretch.calls], uncleared)
