"""Walking back from what is wrong, as far as values that are right."""

import ast
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from grader.blame.graph import UNSEEN, Evaluation, Graph
from grader.blame.rightness import Match, has_numbers_of

Matcher = Callable[[Evaluation], Match]
MOST = 24  # evaluations to look through, for where one value came from
DESCRIPTIONS = "shape", "size", "dim", "ndim", "dtype", "device"


@dataclass
class Stretch:
    suspects: list[Evaluation] = field(default_factory=list)  # in the order in which they ran
    calls: list[Evaluation] = field(default_factory=list)  # these only lead to suspects
    last: list[Evaluation] = field(default_factory=list)  # suspects even if they compute nothing
    # The right values at which the walk stopped, each with the suspect that used it.
    edge: list[tuple[Evaluation, Evaluation]] = field(default_factory=list)
    mended: list[Evaluation] = field(default_factory=list)  # a right value here mends the result
    takers: list[Evaluation] = field(default_factory=list)  # these may have taken the wrong value

    def before(self) -> list[Evaluation]:
        """Where those values came from. A step that was left out may belong there."""
        edge = sorted(self.edge, key=lambda pair: (pair[1].index, -pair[0].index))
        return list(dict.fromkeys(maker for pair in edge for maker in makers(*pair)))


def joined(parts: list[Stretch]) -> Stretch:
    whole = Stretch()
    for part in parts:
        whole.suspects += part.suspects
        whole.calls += part.calls
        whole.last += part.last
        whole.edge += part.edge
    return whole


def walk_back(roots: Iterable[Evaluation], match: Matcher) -> Stretch:
    stretch, waiting = Stretch(), list(roots)
    seen = set(waiting)
    while waiting:
        current = waiting.pop()
        leads_on = any(not e.is_cleared and match(e) < Match.TURNED for e in current.returned)
        if not current.is_cleared:
            (stretch.calls if leads_on else stretch.suspects).append(current)
        sources = [*current.returned, *([] if leads_on else data_of(current))]
        if (
            match(current) == Match.NUMBERS
            and "float" in current.value.dtype
            and not is_read(current)
        ):
            # The arithmetic that led here is right. Whole numbers could agree by chance.
            kept = [e for e in sources if e.value.kind != "tensor" or match(e)]
            sources = kept if any(e.value.kind == "tensor" for e in kept) else sources
        for source in [*sources, *current.conditions]:
            if match(source) >= Match.TURNED and not isinstance(source.statement, ast.If):
                stretch.edge.append((source, current))
            elif source not in seen:
                seen.add(source)
                waiting.append(source)
    # A loop says the same thing many times, so each expression is kept once: its first time.
    edge = sorted(stretch.edge, key=lambda pair: pair[1].index, reverse=True)
    edge = list({(used.node, user.node): (used, user) for used, user in edge}.values())
    return Stretch(_firsts(stretch.suspects), _firsts(stretch.calls), edge=edge)


def _firsts(evaluations: list[Evaluation]) -> list[Evaluation]:
    last_first = sorted(evaluations, key=lambda e: e.index, reverse=True)
    return sorted(
        {(e.node, e.value is UNSEEN): e for e in last_first}.values(), key=lambda e: e.index
    )


def data_of(evaluation: Evaluation) -> list[Evaluation]:
    """Its inputs, with `x` in place of a method `x.sum`. A size does not depend on values."""
    found = []
    for source in evaluation.inputs:
        is_method = source.value.kind == "code" and isinstance(source.node, ast.Attribute)
        found += source.inputs if is_method else [source]
    if getattr(getattr(evaluation.node, "func", evaluation.node), "attr", "") in DESCRIPTIONS:
        return [source for source in found if source.value.kind != "tensor"]
    return found


def is_read(evaluation: Evaluation) -> bool:
    return isinstance(evaluation.node, ast.Name | ast.Attribute)


def origins(stretch: Stretch, is_bad: Callable[[Evaluation], bool]) -> list[Evaluation]:
    """The suspects that bring in something bad, and do not merely pass it on."""
    bad = (e for e in stretch.suspects if is_bad(e) and not (is_read(e) and e.inputs))
    return [e for e in bad if not any(map(is_bad, [*data_of(e), *e.returned]))]


def makers(used: Evaluation, user: Evaluation) -> list[Evaluation]:
    """The statements that a right value came through unchanged on its way to `user`, last first."""
    found, waiting = {user.statement: user}, [used]
    for current in waiting:
        if current not in user.conditions and not current.is_cleared:
            found.setdefault(current.statement, current)
        sources = (e for e in [*data_of(current), *current.returned] if e not in waiting)
        passes_on = is_read(current) or current.value.kind == "items" or current.value is UNSEEN
        passes_on |= current.statement is user.statement  # as far as the variables that it reads
        waiting += [e for e in sources if passes_on or _holds_the_same(e, current)][
            : MOST - len(waiting)
        ]
    return list(found.values())[1:]


def takers(made: list[Evaluation], graph: Graph) -> list[Evaluation]:
    """The statements after each of these that use its value as it is."""

    def takes(later: Evaluation, one: Evaluation) -> bool:
        holds = any(value is one.value for value in [later.value, *later.items])
        return holds and later.statement is not one.statement and not later.is_cleared

    found = []
    for one in made:
        later = (e for e in graph.evaluations[one.index + 1 :] if takes(e, one))
        found += list({e.statement: e for e in itertools.islice(later, MOST)}.values())
    return found


def _holds_the_same(source: Evaluation, result: Evaluation) -> bool:
    """Or it is the dtype of a conversion that changed nothing."""
    if source.value.kind == "other" and any(e.value is result.value for e in data_of(result)):
        return True
    return source.value.kind == "items" or (
        source.value.kind == "tensor" and has_numbers_of(source.value, result.value)
    )
