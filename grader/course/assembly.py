"""Putting an exercise file together from cells, which hold experiments as well as answers.

Only the wanted names are kept, with whatever those refer to.
"""

import builtins
import collections
import functools
import itertools
import math
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from grader.course.cells import Cell
from grader.course.source import Source, parse
from grader.course.statements import FUTURE, Statement, statements
from grader.verdicts.places import SUPPLIED, Place

# Which of a task's definitions counts:
#   checked  the one in force at the task's check or, with no check, the first that is written
#   written  the last that is written
#   last     the last, even if it is the stub or does not parse, as in a running notebook
Definitions = Literal["checked", "written", "last"]
# IPython provides these. A magic inside a task does nothing here.
FROM_IPYTHON = "display = print\nfrom unittest.mock import MagicMock as get_ipython\n"
DEFINING = "import", "definition", "unwritten", "broken"


class Rule(NamedTuple):
    definitions: Definitions
    # Whether to keep what is more often an experiment than a part of the answer: later changes to a
    # variable, changes to a module, and whatever takes the name of a task or a built-in.
    keeps_all: bool = False


def assemble(
    own: list[Statement], stub: str, tasks: Collection[str], also: Iterable[str], rule: Rule
) -> Source:
    """`also` are the names that other files take from this one."""
    # The stub comes first, so that deleting a supplied cell does no harm.
    given = _given(stub)
    names = Names(given, own, tasks, rule)
    # Tests and later katas may use a name of the stub's that no task does.
    supplied = [name for s in given if s.kind in DEFINING[1:] for name in s.binds]
    needs = names.closure([*tasks, *supplied, *sorted(also)])

    ordered: dict[Statement, None] = {}
    seen: set[Statement] = set()
    in_order = sorted(needs, key=lambda s: (s.kind != "import", s.position))
    waiting = [(statement, False) for statement in reversed(in_order)]
    while waiting:  # cells may have been run in any order, so a statement follows what it needs
        statement, is_ready = waiting.pop()
        if is_ready:
            ordered[statement] = None
        elif statement not in seen:
            seen.add(statement)
            first = [s for s in needs[statement] if s.binds & statement.uses_at_once]
            waiting += [(statement, True), *((s, False) for s in reversed(first))]

    text = "\n".join([FUTURE, *(statement.text for statement in ordered)])
    places = [Place(SUPPLIED, 1, FUTURE), *(place for s in ordered for place in s.places)]
    return _source(text, tuple(places), tuple((s.places[0], s.error) for s in ordered if s.error))


@functools.lru_cache(maxsize=64)  # most rules come to the same code, which is then parsed once
def _source(
    text: str, places: tuple[Place, ...], broken: tuple[tuple[Place, SyntaxError], ...]
) -> Source:
    source = Source(text.encode(errors="replace"), list(places))
    source.broken = dict(broken)
    return source


@functools.lru_cache(maxsize=64)
def _given(stub: str) -> list[Statement]:
    code = parse((stub + FROM_IPYTHON).encode())
    places = [Place(SUPPLIED, number, line) for number, line in enumerate(code.lines, 1)]
    return statements(Cell(code, places))


class Names:
    """What each name stands for, at each point of the notebook."""

    def __init__(
        self, given: list[Statement], own: list[Statement], tasks: Collection[str], rule: Rule
    ) -> None:
        self._tasks, self._rule, self._start = tasks, rule, len(given)
        self._bindings: dict[str, list[Statement]] = collections.defaultdict(list)
        self._checks: dict[str, int] = {}
        for position, unplaced in enumerate(given + own):
            statement = unplaced.at(position)
            for name in statement.binds:
                if statement.kind == "check":
                    self._checks[name] = position
                else:
                    self._bindings[name].append(statement)

    def closure(self, wanted: list[str]) -> dict[Statement, list[Statement]]:
        """The statements that these names take, each with those that it needs."""
        needs: dict[Statement, list[Statement]] = {}
        waiting = [(s, self._moment(name)) for name in wanted for s in self._meaning(name)][::-1]
        while waiting:
            statement, moment = waiting.pop()
            if statement not in needs:
                # A function looks its names up when it is called, and all else at once.
                moment = moment if statement.kind in DEFINING else statement.position
                found = (s for name in sorted(statement.uses) for s in self._meaning(name, moment))
                needs[statement] = sorted(set(found), key=lambda s: s.position)
                waiting += [(other, moment) for other in needs[statement]]
        return needs

    def _moment(self, name: str) -> float:
        """The position just before which a wanted name's meaning is taken."""
        if self._rule.definitions != "checked":
            return math.inf
        written = [s.position for s in self._written(name) if s.position >= self._start]
        return max(self._checks.get(name, 0), written[0] + 1) if written else math.inf

    def _written(self, name: str) -> list[Statement]:
        """Scratch work reuses names, as in `context, attention = attention(q, k, v)`.

        So a variable never takes the place of a function, a class or an import.
        """
        bindings = self._bindings[name]
        kinds = DEFINING if self._rule.definitions == "last" else DEFINING[:2]
        defining = [s for s in bindings if s.kind in kinds or self._is_alias(s)]
        variables = [s for s in bindings if s.kind == "variable"]
        if name in self._tasks:  # as in `attention = make_attention()`
            variables = [s for s in variables if name not in s.uses][:1]
            if self._rule.keeps_all:
                return [s for s in bindings if s in defining or s in variables]
        if variables and all(s.kind == "unwritten" for s in defining):
            return variables
        return defining

    def _is_alias(self, statement: Statement) -> bool:
        return any(s.kind in DEFINING for s in self._bindings.get(statement.alias_of, []))

    def _meaning(self, name: str, moment: float = math.inf) -> list[Statement]:
        if name in self._tasks:
            moment = self._moment(name)
        bindings = self._bindings[name]
        broken = [s for s in bindings if s.kind == "broken"]
        stubs = [s for s in bindings if s.kind == "unwritten"]
        is_built_in = hasattr(builtins, name) and not self._rule.keeps_all
        if not (options := self._written(name) or broken or stubs):
            return [] if is_built_in else self._bindings["*"]
        chosen = next((s for s in reversed(options) if s.position < moment), options[0])
        if chosen.kind == "variable" and is_built_in:
            return []
        # `import a.b` and `import a.c` add up.
        found = [s for s in options if s.kind == "import" and s.text.startswith("try:")]
        return [*found, chosen, *self._amendments(name, chosen, moment)]

    def _amendments(self, name: str, chosen: Statement, moment: float) -> list[Statement]:
        if chosen.kind != "definition" and not self._rule.keeps_all:
            tasks = (s.position for task in self._tasks for s in self._bindings[task])
            moment = min([moment, *(position for position in tasks if position > chosen.position)])
            moment *= chosen.kind != "import"
        later = (s for s in self._bindings[name] if chosen.position < s.position < moment)
        # Once scratch work has taken the name, what follows is about the scratch.
        return list(itertools.takewhile(lambda s: s.kind == "amendment", later))
