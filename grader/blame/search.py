"""From a failing task to the lines that hold its fault."""

import ast
import math
from dataclasses import dataclass
from functools import cached_property

from grader.blame import transplant
from grader.blame.follow import follow, quick
from grader.blame.graph import UNSEEN, Evaluation, Graph
from grader.blame.hidden import unvouched
from grader.blame.ranking import FEW, Suspects, filled, lines_in, rank, with_all_between
from grader.blame.repairs import find_repairs
from grader.blame.rightness import COARSE, Match, RightValues
from grader.blame.symptoms import Symptom, symptom_of
from grader.blame.trials import Trials, saves_files
from grader.blame.walk import Stretch, data_of, is_read, joined, makers, origins, takers, walk_back
from grader.blame.waste import wasted
from grader.course.kata import Kata
from grader.diagnosis.tasks import FailingTask
from grader.judge.compare import Mismatch, first_problem
from grader.processes.runner import Runner
from grader.protocol.flow import MAX_EVENTS
from grader.protocol.outcomes import Failure
from grader.verdicts.blame import Basis, Blame

EFFORT = 40_000  # evaluations of expressions, over all trials
OVERHEAD = 100  # what starting a trial costs, in the same unit
FEWEST_TRIALS = 160
HASTY_TRIALS = 32  # for each task of a whole class


@dataclass
class Search:
    task: FailingTask
    runner: Runner
    kata: Kata
    is_hasty: bool
    room: int = 0  # for how many of the learner's numbers to keep, to draw them

    def blame(self) -> Blame | None:
        basis, lines = self._lines()
        places = [self.task.file.always_place(line) for line in sorted(lines)]
        return Blame(basis, places) if places else None

    def _lines(self) -> tuple[Basis, set[int]]:
        problem = self.task.first_problem[1]
        is_in_place = isinstance(problem, Mismatch) and problem.expected.role == "unchanged"
        if is_in_place and (lines := {m.line for m in self.task.made if m.changes_input}):
            return "flow", lines
        if not self._is_followed:
            return "flow", self._definition()
        allowance = self.trials.left
        suspects = rank(self.stretch, self.symptom.match, self.graph, self.right)
        named = suspects.lines()
        if self.is_hasty and len(named) == 1:
            return "flow", named
        self.trials.left = max(self.trials.left, allowance * 3 // 4)  # whatever narrowing used up
        if len(named) > FEW and not self.is_hasty:  # there is most to gain
            self.trials.left = 3 * allowance
        mended, is_proof = find_repairs(suspects, self.stretch, self.graph, self.trials, problem)
        if not mended:
            named |= self._doubts(suspects)
            return "flow", named if len(named) <= FEW else with_all_between(named, self.graph)
        if is_proof:
            return "repair", mended
        others = [*self.stretch.mended, *suspects.likely, *suspects.possible]
        return "flow", filled(mended, (lines_in([other]) & named for other in others))

    def _doubts(self, suspects: Suspects) -> set[int]:
        """An innocent line is worse than a long stretch, since the learner trusts it."""
        problem = self.task.first_problem[1]
        is_misfit = problem.kind == "error" and self.symptom.mendable.suspects
        if not (is_misfit or problem.kind in ("values", "shape")) or wasted(self.graph):
            return set()  # there is a better clue than values
        doubtful = lines_in(unvouched(self.stretch, self.right.match))
        is_in_doubt = len(doubtful - suspects.lines()) >= FEW
        return doubtful | lines_in(suspects.possible) if is_in_doubt else set()

    def _definition(self) -> set[int]:
        """With nothing to follow: the signature if the call was refused, or else all the task."""
        (test, problem), source = self.task.first_problem, self.task.file.source
        expected = self.task.key.expected[test]
        if isinstance(problem, Failure) and problem.type == "TypeError" and not problem.outer_line:
            called = (seen.function for seen in expected.observations[self.last :])
            if function := source.find(next(called, "")):
                return {function.lineno}
        task = source.find(expected.task)
        return {*range(task.lineno, (task.end_lineno or 0) + 1)} if task else set()

    @property
    def _is_followed(self) -> bool:
        """Whether the run went to its end, and went wrong again. It has no real GPU, for one."""
        went_wrong = first_problem(self.trials.wanted, self.graph.outcome)
        return bool(
            went_wrong and len(self.graph.flow.events) < MAX_EVENTS and self.graph.frames[1:]
        )

    @cached_property
    def last(self) -> int:
        """The observation that is wrong, or that was never reached."""
        test, problem = self.task.first_problem
        if isinstance(problem, Mismatch):
            return problem.index
        return len(self.task.attempt.run[test].observations)

    @cached_property
    def right(self) -> RightValues:
        return RightValues(self.task.key.values(self.task.first_problem[0], self.last))

    @cached_property
    def graph(self) -> Graph:
        _ = self.right  # first, since that may need a worker of its own
        test, attempt = self.task.first_problem[0], self.task.attempt
        return follow(
            self.runner, self.kata, attempt, test, self.last, self.task.passing, self.room
        )

    @cached_property
    def trials(self) -> Trials:
        test, expected = self.task.first_problem[0], self.task.key.expected
        own = {name: expected[name] for name in self.task.attempt.problems}
        numbers = sum(math.prod(value.shape) for value in self.graph.flow.values)
        cost = OVERHEAD + len(self.graph.evaluations) + 10 * self.last + numbers // 1000
        count = (
            0 if saves_files(self.task.attempt.job.program) else max(EFFORT // cost, FEWEST_TRIALS)
        )
        count = min(count, HASTY_TRIALS) if self.is_hasty else count
        job, syntax = quick(self.task.attempt.job), self.graph.syntax
        return Trials(self.runner, job, syntax, own, test, self.last, count)

    @cached_property
    def symptom(self) -> Symptom:
        return symptom_of(self.task.first_problem[1], self.graph, self.right)

    @cached_property
    def transplants(self) -> list[transplant.Transplant]:
        any_shape = self.task.first_problem[1].kind in ("shape", "error")
        return transplant.earliest(
            self.symptom.mendable, self.graph, self.right, self.trials, any_shape
        )

    @cached_property
    def stretch(self) -> Stretch:
        parts = [self._up_to(found.evaluation) for found in self.transplants]
        stretch = joined(parts) if parts else self.symptom.stretch
        stretch.mended = [found.evaluation for found in self.transplants]
        stretch.takers = takers(stretch.mended, self.graph) or stretch.takers
        if self._wants_float64:
            whole = walk_back(stretch.suspects, lambda _: Match.NONE)
            if lowered := origins(whole, self.right.is_retyped):
                return Stretch(
                    lowered[:1], edge=[(used, lowered[0]) for used in data_of(lowered[0])]
                )
        if len(lines_in(stretch.suspects)) > FEW and self.symptom.mendable.suspects:
            # Among many wrong values, these differ from right ones in a way that is no mere style.
            layers = [
                e for e in stretch.suspects if self.right.is_set_otherwise(e) and not is_read(e)
            ]
            coarse = [e for e in origins(stretch, self.right.is_retyped) if e.value.dtype in COARSE]
            if found := layers or coarse or self._overflows(stretch):
                return Stretch(found, edge=[pair for pair in stretch.edge if pair[1] in found])
        return stretch

    def _overflows(self, stretch: Stretch) -> list[Evaluation]:
        if self.task.first_problem[1].kind != "finite":
            return []
        return origins(stretch, lambda e: not (e.value.is_finite or self.right.match(e)))

    @property
    def _wants_float64(self) -> bool:
        problem = self.task.first_problem[1]
        return isinstance(problem, Mismatch) and problem.expected.dtype == "float64"

    def _up_to(self, first: Evaluation) -> Stretch:
        """For an expression at which a right value mended the result."""
        match, mendable = self.symptom.match, self.symptom.mendable
        if match(first) < Match.TURNED:
            # A line that only reads a wrong variable is sound, but it may return the wrong one.
            only_reads = (
                isinstance(first.node, ast.Name) and type(first.statement) is not ast.Return
            )
            is_sound = only_reads and any(match(e) < Match.TURNED for e in first.inputs)
            return walk_back(first.inputs if is_sound else [first], match)
        if first.value.kind == "number" and not isinstance(first.node, ast.Constant):
            return Stretch([first], last=[first])
        # It is right as far as it goes, so a step is missing between here and where it is used.
        edge = sorted(mendable.edge, key=lambda pair: pair[1].index)
        for used, user in edge:
            if any(maker.node is first.node for maker in makers(used, user)):
                later = (e for e in mendable.suspects if e.index >= user.index)
                reader = next((e for e in later if e.value is not UNSEEN and e.value.sums), user)
                its_inputs = [pair for pair in edge if pair[1].statement is user.statement]
                returns = self.graph.frames[reader.frame].evaluations[-1]
                calls = [e for e in self.graph.evaluations if returns in e.returned]
                return Stretch([reader], calls, last=[reader], edge=its_inputs)
        return walk_back([first], match)
