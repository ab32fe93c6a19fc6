"""Choosing the most specific true thing to say about a failing task."""

from collections.abc import Callable
from dataclasses import dataclass

from grader.course.source import Source
from grader.judge import patterns, steps
from grader.judge.compare import Mismatch, Problem
from grader.judge.keys import Key
from grader.judge.known import recognise
from grader.judge.results import Status
from grader.judge.sealing import Seal
from grader.judge.slips import explain_failure, quote
from grader.run.records import MAX_PRINTED, Failure, Made, Run
from grader.run.runner import ACCIDENTS


@dataclass
class Diagnosis:
    status: Status
    cause: str
    message: str
    test: str  # the one that the message is about


@dataclass
class Doctor:
    """Diagnoses the tasks of one run."""

    kata: str
    source: Source
    key: Key
    run: Run
    time_limit: float
    trace: Callable[[str], list[Made]]  # runs a test again, recording every tensor
    seal: Seal | None
    passing: list[str]  # tasks

    def diagnose(self, problems: dict[str, Problem | None], calls_failing: str) -> Diagnosis:
        """`calls_failing` names a failing task that this one calls, if there is one."""
        failing = {test: problem for test, problem in problems.items() if problem}
        accidents = (t for t, p in failing.items() if isinstance(p, Failure) and _is_accident(p))
        test = next(accidents, next(iter(failing)))
        problem = failing[test]
        if isinstance(problem, Failure) and (
            problem.kind != "error"
            or problem.loading
            or self.source.place(problem.outer_line).error
        ):
            return self._failure(test, problem)

        returns_none = isinstance(problem, Mismatch) and _returns_none(problem)
        match = None if returns_none else recognise(problems, self.key)
        if match and (match.certain or not calls_failing):
            cause = match.mistake.message
            if not match.certain:
                cause = f"Probably: {cause}"
            if not match.whole:
                cause += " That does not explain every test."
            evidence = self._plainly(test, problem, trace=not match.certain).message
            return Diagnosis("failed", match.mistake.name, f"{cause}\n{evidence}", test)
        if calls_failing and not returns_none:
            cause = f"Fix {calls_failing} first: this calls it."
            evidence = self._plainly(test, problem, trace=False).message
            return Diagnosis("failed", "calls_failing", f"{cause}\n{evidence}", test)
        return self._plainly(test, problem, trace=True)

    def _failure(self, test: str, failure: Failure) -> Diagnosis:
        failure = self.seal.failure(failure) if self.seal else failure
        flooded = self.run[test].unprinted > 50 * MAX_PRINTED
        status, cause, text = explain_failure(
            failure, self.source, self.kata, self.time_limit, flooded
        )
        if cause == "exception" and (task := self._misused(failure)):
            caller = self.source.where(failure.caller_line)
            lead = f"Check what {caller} gives to {task}, which passes alone."
            text = f"{lead}\n{text}"
        return Diagnosis(status, cause, text, test)

    def _misused(self, failure: Failure) -> str:
        """The passing task in which the error arose, if it was called from outside itself."""
        spans, caller = self.source.spans, failure.caller_line
        tasks = (t for t in self.passing if spans(t, failure.outer_line) and not spans(t, caller))
        return next(tasks, "") if caller else ""

    def _plainly(self, test: str, problem: Problem, trace: bool) -> Diagnosis:
        """What can be said without the catalogue's mistakes."""
        if isinstance(problem, Failure):
            return self._failure(test, problem)
        if self.seal:
            actual = self.seal.observation(problem.actual)
            problem = Mismatch(problem.kind, problem.index, problem.expected, actual)
        cause, message = self._mismatch(test, problem, trace)
        call = f", calling {problem.expected.call}" if problem.expected.call else ""
        return Diagnosis("failed", cause, f"{message}\nSeen in {test}{call}.", test)

    def _mismatch(self, test: str, problem: Mismatch, trace: bool) -> tuple[str, str]:
        expected = problem.expected
        definition = self.source.find(expected.function)
        where = (
            f" ({self.source.where(definition.lineno, f'{self.kata}.py')})" if definition else ""
        )

        def made() -> list[Made]:
            found = self.trace(test) if trace else []
            at = max((m.at for m in found if m.at <= problem.index), default=-1)
            return [m for m in found if m.at == at]

        def show(lines: list[int]) -> str:
            return "".join(quote(self.source, self.kata, n) for n in list(dict.fromkeys(lines))[:2])

        if _returns_none(problem):
            return "returns_none", f"{expected.function}{where} returns None. Add a `return`."
        if expected.role == "fact":
            return "fact", expected.label
        if expected.role == "cost" and (excess := problem.actual.excess):
            blame = (
                f"{self.source.where(excess.line)}, which makes a tensor of shape {excess.shape}"
            )
            text = (
                f"{expected.label} It is {excess.times:.2f} times the limit, mostly from {blame}."
            )
            return "cost", text + show([excess.line])
        if expected.role == "parameters":
            return "parameters", patterns.describe_parameters(problem) + where
        if expected.role == "unchanged":
            text = f"{expected.function} changes its input in place. Make a new tensor instead."
            return "in_place", text + show([m.line for m in made() if m.changes_input])
        if expected.role == "gradient" and problem.kind in ("form", "values"):
            cuts = [m.line for m in made() if m.cuts_gradient]
            if expected.array is None:
                return "gradient", f"The values are right, but {expected.label} should not exist."
            lost = "never arrives" if problem.kind == "form" else "is wrong"
            text = f"The values are right, but {expected.label} {lost}."
            if cuts or problem.kind == "form":
                text += " It is probably cut off, by detach, .data, .item() or no_grad."
            return "gradient", text + show(cuts)

        pattern = patterns.describe(problem, self.key.expected[test].observations)
        traceable = problem.kind in ("shape", "finite", "values") and expected.role == "value"
        if trace and traceable and not pattern.conclusive:
            named = steps.during_call(self.key.steps[test].steps, problem.index)
            if named and (
                found := steps.find_divergence(named, made(), expected, self.source.where)
            ):
                return "step", f"{found.text}{show([found.line])}\n{pattern.text}"
        return problem.kind, pattern.text


def _is_accident(failure: Failure) -> bool:
    return failure.kind in (*ACCIDENTS, "input")


def _returns_none(problem: Mismatch) -> bool:
    expected = problem.expected
    return problem.actual.form == "None" and expected.role == "value" and bool(expected.call)
