"""Searching for the lines at which one small change makes a task pass."""

import ast
from collections.abc import Iterable

from grader.blame.changes import additions, forgotten, omissions, swaps
from grader.blame.graph import Evaluation, Graph
from grader.blame.moves import moves
from grader.blame.ranking import FEW, Suspects, lines_in
from grader.blame.rightness import Match
from grader.blame.scope import Scope
from grader.blame.trials import Change, Trials
from grader.blame.walk import Stretch, walk_back
from grader.blame.waste import unused_parameters
from grader.judge.compare import Problem

LIKELIEST = 24


def find_repairs(
    suspects: Suspects, stretch: Stretch, graph: Graph, trials: Trials, problem: Problem
) -> tuple[set[int], bool]:
    """The lines, and whether they are proved guilty: a change may only make up for a fault."""

    def statements(evaluations: Iterable[Evaluation]) -> dict[ast.stmt, Evaluation]:
        editable = (e for e in evaluations if not e.is_cleared and graph.syntax.function(e.node))
        return {evaluation.statement: evaluation for evaluation in editable}

    named, likely = suspects.lines(), lines_in(suspects.likely)
    near = statements(e for e in [*suspects.likely, *suspects.possible] if lines_in([e]) & named)
    near |= statements(stretch.takers)
    beyond = walk_back(stretch.suspects, lambda _: Match.NONE)
    others = [*suspects.possible, *stretch.calls, *reversed(beyond.suspects), *beyond.calls]
    far = statements(e for e in [*others, *reversed(graph.evaluations)] if e.statement not in near)
    may_be_types = problem.kind not in ("values", "shape")
    nearby = statements([*suspects.likely, *suspects.possible[: 2 * FEW]])
    constants = named & lines_in([e for e in [*suspects.likely, *suspects.possible] if not e.frame])
    stages = (
        (statements(unused_parameters(graph)), forgotten),
        (near, swaps),
        (near, moves),
        (nearby, omissions),
        (far, swaps),
        (near, additions),
    )
    for group, kind in stages:
        changes = (kind(statement, Scope(graph, e, may_be_types)) for statement, e in group.items())
        found = _one_from_each(changes, trials)
        if lines := {line for change in found for line in change.lines}:
            # A change beside a constant from the top of the file may only make up for its value.
            if constants:
                return lines | constants, False
            is_apart = likely and len(likely) < FEW and not lines & likely
            in_doubt = any(c.makes_up or _avoids(c, likely, graph) for c in found)
            in_doubt |= kind in (omissions, additions) and trials.left <= 0  # others may do too
            return lines, not (is_apart or in_doubt) or named <= lines
    return set(), False


def _one_from_each(statements: Iterable[list[Change]], trials: Trials) -> list[Change]:
    """Each statement's likeliest changes go first, so that a long line cannot use up the trials."""
    found: list[Change] = []
    later = []
    for changes in statements:
        if len(found) == FEW or trials.left <= 0:
            break
        change = trials.first_to_help(changes[:LIKELIEST], whole_task=True)
        found += [change] if change else []
        later += [] if change else [changes[LIKELIEST:]]
    for changes in later:
        if len(found) < FEW and (change := trials.first_to_help(changes, whole_task=True)):
            found.append(change)
    return found


def _avoids(change: Change, lines: set[int], graph: Graph) -> bool:
    """Whether it is to a condition, and so may just keep some of these lines from running."""
    statement = graph.syntax.statement(change.node)
    inside = range(statement.lineno + 1, (statement.end_lineno or 0) + 1)
    return isinstance(statement, ast.If) and not lines.isdisjoint(inside)
