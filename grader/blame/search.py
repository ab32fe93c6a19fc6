"""From a failing task to the lines that hold its fault."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from grader.blame import transplant
from grader.blame.graph import Evaluation, Graph
from grader.blame.repairs import Repairs
from grader.blame.rightness import Match, RightValues
from grader.blame.symptoms import Symptom, symptom_of
from grader.blame.syntax import Syntax, is_plain, lines_of
from grader.blame.trials import Change, Trials
from grader.blame.walk import Stretch, makers, walk_back
from grader.course.source import parse
from grader.course.kata import Kata
from grader.diagnosis.tasks import FailingTask
from grader.judge.compare import Mismatch
from grader.processes.runner import Runner
from grader.protocol.flow import Flow
from grader.protocol.jobs import FlowJob
from grader.verdicts.blame import Basis, Blame

FEW = 3  # lines
EFFORT = 60_000  # evaluations of expressions, over all trials
OVERHEAD = 100  # what starting a trial costs, in the same unit


@dataclass
class Search:
    task: FailingTask
    runner: Runner
    kata: Kata

    def blame(self) -> Blame | None:
        basis, lines = self._lines()
        places = [self.task.file.always_place(line) for line in sorted(lines)]
        return Blame(basis, places) if places else None

    def _lines(self) -> tuple[Basis, set[int]]:
        if not self.graph.evaluations and not self.graph.flow.raised:
            return "flow", set()
        likely, possible = self._ranked()
        if repaired := self._repaired(likely, possible):
            lines = self._lines_of(likely)
            if repaired & lines or len(lines | repaired) > FEW:
                return "repair", repaired
            return "flow", lines | repaired
        lines = self._lines_of(likely)
        is_long = len(lines) > FEW
        for evaluation in possible:
            more = lines | self._lines_of([evaluation])
            lines = more if is_long or len(more) <= FEW or not lines else lines
        return "flow", lines

    def _ranked(self) -> tuple[list[Evaluation], list[Evaluation]]:
        """The likely suspects, and then, likeliest first, those that could still be at fault."""
        stretch, match = self.stretch, self.symptom.match
        likely = [e for e in stretch.suspects if not is_plain(e.statement) or e.node is e.statement]
        plain = [e for e in stretch.suspects if e not in likely]
        edge = sorted(stretch.edge, key=lambda pair: pair[1].index)
        unfinished = [e for used, _ in edge if used.value.kind == "tensor" for e in makers(used)]
        aliases = [e for e in unfinished if is_plain(e.statement) and isinstance(e.statement, ast.Assign)]
        if self.transplant:
            users = [user for used, user in self.symptom.mendable.edge if any(used is e or e in makers(used) for e in self.transplant.evaluations)]
            likely += [*self.transplant.evaluations, *users[:1]]
            unfinished = aliases if not users else unfinished
        numbers = walk_back(stretch.suspects, lambda e: match(e) if e.value.kind in ("tensor", "layer") else Match.NONE)
        computed = [e for e in reversed(numbers.suspects) if not is_plain(e.statement)]
        stored = [e for e in plain if isinstance(e.statement, ast.Assign)]
        possible = [*stored, *aliases, *self._idle(), *unfinished, *plain, *computed]
        return likely, possible or stretch.calls

    def _idle(self) -> list[Evaluation]:
        """Statements that stand alone, and do nothing."""
        alone = (e for e in self.graph.evaluations if isinstance(e.statement, ast.Expr) and e.node is e.statement.value)
        return [e for e in alone if not e.is_cleared and (not isinstance(e.node, ast.Call) or (e.value.kind == "other" and not e.node.args))]

    @cached_property
    def last(self) -> int:
        test, problem = self.task.first_problem
        is_seen = isinstance(problem, Mismatch)
        return problem.index if is_seen else len(self.task.attempt.run[test].observations)

    @cached_property
    def right(self) -> RightValues:
        return RightValues(self.task.key.values(self.task.first_problem[0], self.last))

    @cached_property
    def graph(self) -> Graph:
        _ = self.right  # first, since it needs a worker of its own
        (test, _), job = self.task.first_problem, self._job
        outcome = self.runner.run(FlowJob(job.program, job.tests, [test], [job.program.kata], self.last))[test]
        return Graph(self.syntax, outcome.flow or Flow(), self._cleared)

    @cached_property
    def syntax(self) -> Syntax:
        return Syntax(self.task.file.source)

    @cached_property
    def _job(self):
        job = self.task.attempt.job
        return replace(job, program=replace(job.program, may_use_libraries=False))

    @cached_property
    def trials(self) -> Trials:
        test, expected = self.task.first_problem[0], self.task.key.expected
        own = {name: expected[name] for name in self.task.attempt.problems}
        cost = OVERHEAD + len(self.graph.evaluations) + 10 * self.last
        return Trials(self.runner, self._job, self.graph.syntax, own, test, self.last, max(EFFORT // cost, 60))

    @cached_property
    def symptom(self) -> Symptom:
        return symptom_of(self.task.first_problem[1], self.graph, self.right)

    @cached_property
    def transplant(self) -> transplant.Transplant | None:
        problem = self.task.first_problem[1]
        any_shape = problem.kind in ("shape", "error")
        return transplant.earliest(self.symptom.mendable, self.graph, self.right, self.trials, any_shape)

    @cached_property
    def stretch(self) -> Stretch:
        if not self.transplant:
            return self.symptom.stretch
        match, found = self.symptom.match, self.transplant.evaluations
        return walk_back([e for e in found if match(e) < Match.TURNED] or found, match)

    @cached_property
    def _cleared(self) -> set[ast.AST]:
        """The stub's own functions, and tasks that pass."""
        syntax, found = self.syntax, set()
        for node in syntax.source.nodes:
            if isinstance(node, ast.FunctionDef) and syntax.function(node) is node:
                path = syntax.path(node)
                supplied = parse(self.kata.stub.encode()).find(path)
                is_supplied = supplied and ast.dump(supplied) == ast.dump(node)
                if is_supplied or path.partition(".")[0] in self.task.passing:
                    found.update(ast.walk(node))
        return found

    def _repaired(self, likely: list[Evaluation], possible: list[Evaluation]) -> set[int]:
        repairs, graph = Repairs(self.graph), self.graph

        def statements(evaluations: Iterable[Evaluation]) -> dict[ast.stmt, Evaluation]:
            return {e.statement: e for e in evaluations if graph.syntax.function(e.node) and not e.is_cleared}

        near = statements([*likely, *possible][:: 1])
        inside = statements(likely)
        near = dict([*inside.items(), *[p for p in near.items() if p[0] not in inside][:FEW]])
        beyond = walk_back(self.stretch.suspects, lambda _: Match.NONE)
        others = statements([*self.stretch.calls, *reversed(beyond.suspects), *beyond.calls, *reversed(graph.evaluations)])
        outside = {s: e for s, e in others.items() if s not in near}
        for group, make in (near, repairs.likely), (outside, repairs.likely), (near, repairs.further):
            found: set[int] = set()
            for statement, where in group.items():
                if len(found) < FEW and (change := self.trials.first_to_help(make(statement, where), True)):
                    found.add(change.line or change.node.lineno)
                    self.why = getattr(self, "why", []) + [(change.node.lineno, change.text)]
            if found:
                return found
        return set()

    def _lines_of(self, evaluations: Iterable[Evaluation]) -> set[int]:
        raised = dict(self.graph.flow.raised)
        return {
            line
            for e in evaluations
            for line in ({raised[e.frame]} if e.index == len(self.graph.evaluations) and e.node is e.statement and e.frame in raised else lines_of(e.node))
        }
