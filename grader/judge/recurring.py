"""Making an earlier kata's mistake in a later one, as by writing that step again by hand."""

import ast
import functools
from collections.abc import Iterator
from dataclasses import dataclass

from grader.course.catalogue import Mistake
from grader.course.kata import Kata
from grader.course.source import Definition, Source, parse

Paths = dict[str, set[str]]  # a definition's name -> those through which it is reached, and itself


@dataclass
class Recurrence:
    mistake: Mistake
    owner: Kata
    edited: str  # the owner's task that the mistake is in
    paths: dict[str, Paths]  # for each task of the later kata that reaches it

    @property
    def through(self) -> set[str]:
        return {name for paths in self.paths.values() for name in paths[self.edited]}

    def source(self, kata: Kata, earlier: list[Kata]) -> str:
        """The later kata's reference, with its own copy of the earlier code that leads there.

        The earlier katas stay right, as a learner's would: the tests may use them too.
        """
        wrong = parse(self.mistake.apply(self.owner.solution).encode())
        sources = [wrong if other == self.owner else other.reference for other in earlier]
        copies = [d for source in sources for d in map(source.find, sorted(self.through)) if d]
        imports = [node for node in kata.reference.tree.body if node in kata.reference.imports]
        rest = [node for node in kata.reference.tree.body if node not in imports]
        stars = "".join(f"from .{other.name} import *\n" for other in earlier)
        return stars + "\n".join(map(_unparsed, [*imports, *copies, *rest]))


@functools.lru_cache(maxsize=256)  # a kata's recurring mistakes share nearly all of their code
def _unparsed(node: ast.AST) -> str:
    return ast.unparse(node)


def recurrences(kata: Kata, earlier: list[Kata]) -> Iterator[Recurrence]:
    """`earlier` are the kata's prerequisites."""
    sources = tuple(one.reference for one in [kata, *earlier])
    reached = {task: _reached(task, frozenset(kata.points), sources) for task in kata.points}
    for owner in earlier:
        for mistake in (mistake for mistake in owner.catalogue.mistake if mistake.recurs):
            lines, spans = mistake.lines(owner.solution), owner.reference.spans
            edited = next((task for task in owner.points for n in lines if spans(task, n)), "")
            if paths := {task: found for task, found in reached.items() if edited in found}:
                yield Recurrence(mistake, owner, edited, paths)


@functools.lru_cache(maxsize=256)  # the warm process asks again for each verdict
def _reached(task: str, tasks: frozenset[str], sources: tuple[Source, ...]) -> Paths:
    """The earlier code that a learner might write out in the task. Its own kata comes first.

    That is each layer that it makes itself, and each function that it or its base class leads to.
    What is inside a layer is left out: that is seldom rewritten, and would be slow to record.
    """
    paths: Paths = {}

    def visit(definition: Definition | None, path: set[str]) -> None:
        bases = getattr(definition, "bases", [])
        nodes = ast.walk(definition or ast.Pass())
        for callee in *bases, *(node.func for node in nodes if isinstance(node, ast.Call)):
            name = getattr(callee, "id", "")
            owner = next((source for source in sources if source.find(name)), None)
            if owner is None or name in {task, *path}:
                continue
            found = owner.find(name)
            is_followed = isinstance(found, ast.FunctionDef) or callee in bases
            if owner is not sources[0] and (is_followed or not path):
                paths.setdefault(name, set()).update(path - tasks, [name])
            if is_followed:
                visit(found, path | {name})

    visit(sources[0].find(task), set())
    return paths
