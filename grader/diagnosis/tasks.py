"""Choosing the most specific true findings about a failing task."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from grader.diagnosis.failures import KataFile, of_failure
from grader.diagnosis.known import recognise
from grader.diagnosis.patterns import find_pattern, wrong_parameter
from grader.diagnosis.steps import during_call, first_wrong_step
from grader.judge.attempts import Attempt
from grader.judge.compare import Mismatch, Problem
from grader.judge.keys import AnswerKey
from grader.processes.runner import ACCIDENTS
from grader.protocol.outcomes import Failure, TracedTensor
from grader.verdicts.findings import (
    CallsFailing,
    ChangesInput,
    FalseFact,
    Finding,
    Misused,
    NotFinite,
    OverCost,
    Raised,
    ReturnsNone,
    SeenIn,
    WrongGradient,
    WrongShape,
    WrongValues,
)
from grader.verdicts.places import Place

FLOOD = 100_000  # bytes printed


@dataclass
class FailingTask:
    attempt: Attempt
    file: KataFile
    key: AnswerKey
    trace: Callable[[str], list[TracedTensor]]  # runs a test again, recording every tensor
    passing: list[str]  # the kata's other tasks
    calls_failing: str  # a failing task that this one calls, if there is one

    @cached_property
    def first_problem(self) -> tuple[str, Problem]:
        """The test that the findings are about. An accident comes before all else."""
        failing = [(test, problem) for test, problem in self.attempt.problems.items() if problem]
        kinds = *ACCIDENTS, "input", "breakpoint"
        accidents = (f for f in failing if isinstance(f[1], Failure) and f[1].kind in kinds)
        return next(accidents, failing[0])

    def findings(self) -> list[Finding]:
        """The cause, and then the evidence."""
        _, problem = self.first_problem
        if isinstance(problem, Failure):
            plain = self._plainly(trace=False)
            if problem.loading or not isinstance(plain[-1], Raised):
                return plain
        elif _returns_none(problem):
            return self._plainly(trace=False)
        known = recognise(self.attempt.problems, self.key)
        if known and (known.certain or not self.calls_failing):
            return [known, *self._plainly(trace=not known.certain)]
        if self.calls_failing:
            return [CallsFailing(self.calls_failing), *self._plainly(trace=False)]
        return self._plainly(trace=True)

    def _plainly(self, trace: bool) -> list[Finding]:
        """What can be said without the catalogue's mistakes."""
        test, problem = self.first_problem
        if isinstance(problem, Mismatch):
            return [*self._mismatch(test, problem, trace), SeenIn(test, problem.expected.call)]
        flooded = self.attempt.run[test].unprinted > FLOOD
        finding = of_failure(problem, self.file, self.attempt.job.tests.time_limit, flooded)
        if isinstance(finding, Raised) and finding.cause == "exception" and finding.caller:
            spans = self.file.source.spans
            for task in self.passing:
                if spans(task, problem.outer_line) and not spans(task, problem.caller_line):
                    return [Misused(finding.caller, task), finding]
        return [finding]

    def _mismatch(self, test: str, problem: Mismatch, trace: bool) -> list[Finding]:
        expected = problem.expected
        definition = self.file.source.find(expected.function)
        place = self.file.place(definition.lineno if definition else 0)

        def made() -> list[TracedTensor]:
            """During the call that led to the problem."""
            found = self.trace(test) if trace else []
            at = max((m.at for m in found if m.at <= problem.index), default=-1)
            return [m for m in found if m.at == at]

        def places(tensors: Iterable[TracedTensor]) -> list[Place]:
            return list(dict.fromkeys(self.file.always_place(tensor.line) for tensor in tensors))

        if _returns_none(problem):
            return [ReturnsNone(expected.function, place)]
        if expected.role == "fact":
            return [FalseFact(expected.label)]
        if expected.role == "cost" and (excess := problem.actual.excess):
            return [
                OverCost(expected.label, excess.times, self.file.place(excess.line), excess.shape)
            ]
        if expected.role == "parameters":
            return [wrong_parameter(problem, place)]
        if expected.role == "unchanged":
            return [ChangesInput(expected.function, places(m for m in made() if m.changes_input))]
        if expected.role == "gradient" and problem.kind in ("form", "values"):
            if expected.array is None:
                return [WrongGradient("unwanted", expected.label, [])]
            cuts = places(m for m in made() if m.cuts_gradient)
            return [
                WrongGradient("absent" if problem.kind == "form" else "wrong", expected.label, cuts)
            ]

        pattern = find_pattern(problem, self.key.expected[test].observations)
        # Where the right numbers are there, no step can have gone wrong.
        has_numbers = isinstance(pattern, WrongShape) and pattern.right_but
        is_traceable = isinstance(pattern, WrongShape | NotFinite | WrongValues) and not has_numbers
        if trace and is_traceable and expected.role == "value":
            named = during_call(self.key.steps[test].steps, problem.index)
            if named and (step := first_wrong_step(named, made(), expected, self.file.place)):
                return [step, pattern]
        return [pattern]


def _returns_none(problem: Mismatch) -> bool:
    expected = problem.expected
    return problem.actual.form == "none" and expected.role == "value" and bool(expected.call)
