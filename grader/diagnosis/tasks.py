"""Choosing the most specific true findings about a failing task."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial

from grader.diagnosis import dropped
from grader.diagnosis.failures import KataFile, of_failure
from grader.diagnosis.forms import meaning_of_form
from grader.diagnosis.known import recognise
from grader.diagnosis.parameters import wrong_parameter
from grader.diagnosis.patterns import find_pattern
from grader.diagnosis.products import silent_star
from grader.diagnosis.steps import during_call, first_wrong_step
from grader.diagnosis.syntax import calls_from
from grader.judge.attempts import Attempt
from grader.judge.compare import Mismatch, Problem
from grader.judge.keys import AnswerKey
from grader.processes.runner import ACCIDENTS
from grader.protocol.arrays import Array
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
    Slip,
    WrongForm,
    WrongGradient,
    WrongParameter,
    WrongShape,
    WrongStep,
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
        test, problem = self.first_problem
        if isinstance(problem, Failure):
            plain = self._plainly(trace=False)
            if problem.loading or not isinstance(plain[-1], Raised):
                return plain
        elif _returns_none(problem):
            return self._plainly(trace=False)
        calls = calls_from(self.key.expected[test].task, self.file.source)
        known = recognise(self.attempt.problems, self.key, calls)
        is_certain = bool(known and known.certain)
        if self.calls_failing and not is_certain:
            return [CallsFailing(self.calls_failing), *self._plainly(trace=False)]
        plain = self._plainly(trace=not is_certain)
        if slip := self._slip(trace=not is_certain):
            # A step may count as right once it is computed, and the trace would blame the next.
            plain = [slip, *(found for found in plain if not isinstance(found, WrongStep))]
            if isinstance(error := plain[-1], Raised):
                error.meaning = ""  # which would guess at another cause
            return plain
        return [known, *plain] if known and (is_certain or not _is_proved(plain[0])) else plain

    def _slip(self, trace: bool) -> Slip | None:
        test, problem = self.first_problem
        source = self.file.source
        if isinstance(problem, Failure):
            idle = dropped.before_error(problem, source)
        else:
            function = source.find(problem.expected.function)
            if trace and function and (line := silent_star(problem, function)):
                return Slip("star_for_product", self.file.always_place(line))

            def both() -> tuple[list[TracedTensor], list[Array]]:
                steps = during_call(self.key.steps[test].steps, problem.index)
                arrays = [*(step.array for step in steps), problem.expected.array]
                return self.made, [array for array in arrays if array]

            was_traced = "made" in vars(self)  # a slip is not worth a run of its own
            path = problem.expected.function if function else self.key.expected[test].task
            tensors = both if was_traced else None
            idle = dropped.before_mismatch(problem, path, source, self.passing, tensors)
        if idle is None:
            return None
        place = self.file.always_place(idle.node.lineno)
        return Slip("not_called" if idle.change == "call" else "dropped_result", place, idle.name)

    @cached_property
    def made(self) -> list[TracedTensor]:
        """The learner's tensors, during the call that led to the first problem."""
        test, problem = self.first_problem
        assert isinstance(problem, Mismatch)
        found = self.trace(test)
        at = max((m.at for m in found if m.at <= problem.index), default=-1)
        return [m for m in found if m.at == at]

    def _plainly(self, trace: bool) -> list[Finding]:
        """What can be said without the catalogue's mistakes."""
        test, problem = self.first_problem
        if isinstance(problem, Mismatch):
            return [*self._mismatch(test, problem, trace), SeenIn(test, problem.expected.call)]
        flooded = self.attempt.run[test].unprinted > FLOOD
        shapes = [seen.array.shape for seen in self.key.expected[test].observations if seen.array]
        finding = of_failure(problem, self.file, self.attempt.job.tests.time_limit, flooded, shapes)
        if isinstance(finding, Raised) and finding.cause == "exception" and finding.caller:
            spans = self.file.source.spans
            for task in self.passing if finding.meaning != "layer_given_data" else ():
                if spans(task, problem.outer_line) and not spans(task, problem.caller_line):
                    return [Misused(finding.caller, task), finding]
        return [finding]

    def _mismatch(self, test: str, problem: Mismatch, trace: bool) -> list[Finding]:
        expected = problem.expected
        definition = self.file.source.find(expected.function)
        place = self.file.place(definition.lineno if definition else 0)

        def made() -> list[TracedTensor]:
            return self.made if trace else []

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
            return [wrong_parameter(problem, place, self.file.source)]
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
        if isinstance(pattern, WrongForm):
            pattern.meaning = meaning_of_form(problem, self.file.source)
        if isinstance(pattern, WrongValues) and pattern.pattern == "whole":
            return [pattern]
        # Where the right numbers are there, no step can have gone wrong.
        has_numbers = isinstance(pattern, WrongShape) and pattern.right_but
        is_traceable = isinstance(pattern, WrongShape | NotFinite | WrongValues) and not has_numbers
        if trace and is_traceable and expected.role == "value":
            named = during_call(self.key.steps[test].steps, problem.index)
            is_unused = partial(dropped.is_never_read, self.file.source)
            if named and (step := first_wrong_step(named, made(), expected, is_unused)):
                return [step, pattern]
        return [pattern]


def _is_proved(finding: Finding) -> bool:
    """Whether it names a cause, which a known mistake with just the same symptom must not hide."""
    if isinstance(finding, WrongParameter):
        return finding.kind in ("class", "tuple")
    return isinstance(finding, Raised) and (bool(finding.subject) or finding.meaning == "star")


def _returns_none(problem: Mismatch) -> bool:
    expected = problem.expected
    return problem.actual.form == "none" and expected.role == "value" and bool(expected.call)
