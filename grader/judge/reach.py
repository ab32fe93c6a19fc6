"""Which of a kata's tests can get to a known mistake. No other needs to be run on it."""

import ast
import collections
from collections.abc import Iterable, Iterator

from grader.course.catalogue import Mistake
from grader.course.kata import Kata
from grader.course.source import Definition, parse

ALWAYS = ""  # in place of a name, for top-level code that any test may depend on


class Reach:
    """It goes by names alone, whatever they belong to, and so errs towards too many."""

    def __init__(self, kata: Kata) -> None:
        self._kata = kata
        self._uses: dict[str, set[str]] = collections.defaultdict(set)
        # If one of these calls the mistake, the file may not even load.
        constants = (n for n in kata.reference.tree.body if not isinstance(n, Definition))
        self._uses[ALWAYS] = set(map(_name, constants))
        files = (parse(path.read_bytes()) for path in (*kata.test_files, *kata.helpers))
        for source in kata.reference, *files:
            for node in source.tree.body:
                self._note(node)

    def _note(self, node: ast.stmt) -> None:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                self._uses[alias.asname or alias.name].add(alias.name)
        else:
            used = set(_mentioned(node))
            self._uses[ALWAYS if "autouse" in used else _name(node)] |= used

    def tests_of(self, mistake: Mistake, tasks: dict[str, str]) -> set[str]:
        """`tasks` has the task of each test."""
        lines, body = mistake.lines(self._kata.solution), self._kata.reference.tree.body
        edited = {
            next((_name(n) for n in body if n.lineno <= line <= (n.end_lineno or 0)), ALWAYS)
            for line in lines
        }
        if mistake.code or not edited <= self._kata.points.keys():
            return set(tasks)
        return {
            test
            for test, task in tasks.items()
            if edited & self._closure([ALWAYS, task, test.partition("[")[0].split()[-1]])
        }

    def _closure(self, names: Iterable[str]) -> set[str]:
        found: set[str] = set()
        waiting = set(names)
        while waiting:
            found |= waiting
            waiting = {used for name in waiting for used in self._uses.get(name, ())} - found
            waiting &= self._uses.keys()
        return found


def _name(node: ast.stmt) -> str:
    match node:
        case ast.Assign(targets=[ast.Name(id=name)]):
            return name
    return node.name if isinstance(node, Definition) else ALWAYS


def _mentioned(node: ast.stmt) -> Iterator[str]:
    """Strings count too, since a test may look a task up by its name."""
    for part in ast.walk(node):
        yield from (value for _, value in ast.iter_fields(part) if isinstance(value, str))
