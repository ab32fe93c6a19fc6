"""Answer keys: what the reference, and each known mistake, shows at one seed."""

import functools
import importlib.metadata
import secrets
from pathlib import Path
from typing import Protocol

import msgspec

from grader.course.catalogue import Mistake, messages
from grader.course.course import Course
from grader.course.kata import Kata
from grader.errors import GraderFault
from grader.files import digest
from grader.judge.cache import Cache
from grader.judge.compare import Mismatch, first_problem
from grader.judge.reach import Reach
from grader.judge.recurring import Recurrence, recurrences
from grader.judge.values import right_values
from grader.location import PACKAGE
from grader.processes.runner import Runner
from grader.protocol.flow import RightValue
from grader.protocol.jobs import Program, ScoreJob, StepsJob, Tests, VariantsJob
from grader.protocol.outcomes import Failure, Observation, Outcome, Run

PRACTICE_SEED = 0
CHECKS = "fact", "cost"  # observations that must hold for the reference
REFERENCE_TIME_LIMIT = 60.0


Names = list[str] | None


class Symptom(msgspec.Struct):
    """The first thing that goes wrong in a test: an observation, or else a failure."""

    index: int = 0
    seen: Observation | None = None
    failure: Failure | None = None


class KnownMistake(msgspec.Struct):
    """A known mistake, with nothing of its code."""

    name: str
    message: str
    raises: str
    symptoms: dict[str, Symptom]  # for each test that it fails
    through: list[str] = []  # if it is an earlier kata's: the functions and layers that hold it


def _symptoms(expected: Outcome, actual: Outcome) -> list[Symptom]:
    problem = first_problem(expected, actual)
    if isinstance(problem, Mismatch):
        return [Symptom(problem.index, problem.actual)]
    return [Symptom(failure=Failure(kind=problem.kind, text=problem.text))] if problem else []


def new_seed() -> int:
    return secrets.randbits(52)  # as many bits as any JSON reader keeps


@functools.cache
def grader_digest() -> str:
    """Of the code that makes a result."""
    files = sorted(
        f for f in Path(PACKAGE).glob("*/*.py") if f.parent.name not in ("cli", "classroom")
    )
    return digest(importlib.metadata.version("torch"), *(file.read_bytes() for file in files))


def reference_job(course: Course, kata: Kata, seed: int) -> ScoreJob:
    sources = {part.name: part.solution for part in [*course.prerequisites(kata), kata]}
    tests = Tests([str(path) for path in kata.test_files], seed, REFERENCE_TIME_LIMIT)
    return ScoreJob(Program(sources, kata.imported), tests, None)


class AnswerKey(Protocol):
    @property
    def version(self) -> str: ...
    @property
    def expected(self) -> Run: ...
    @property
    def steps(self) -> Run: ...
    def values(self, test: str, last: int | None) -> list[RightValue]:
        """What right answers compute in a test, up to the call that gives observation `last`."""

    def mistakes(self, tests: Names = None, names: Names = None) -> list[KnownMistake]:
        """The named mistakes, with at least their symptoms in `tests`. By default, all of each.

        With an empty list of tests, nothing is run.
        """


class LiveKey:
    """A key worked out from the solution, each part when it is first needed."""

    def __init__(self, course: Course, kata: Kata, seed: int, runner: Runner, cache: Cache) -> None:
        self._kata, self._runner, self._cache = kata, runner, cache
        self._job, self._earlier = reference_job(course, kata, seed), course.prerequisites(kata)
        self._job.program.is_for_key = True
        tests = [path.read_bytes() for path in (*kata.test_files, *kata.helpers)]
        self.version = digest(
            grader_digest(), str(seed), *self._job.program.sources.values(), *tests
        )

    @functools.cached_property
    def expected(self) -> Run:
        return self._cache.get(f"{self._kata.name}.expected", self.version, Run, self._reference)

    @functools.cached_property
    def steps(self) -> Run:
        names = {
            function if ":" in function else f"{self._kata.name}:{function}": variables
            for function, variables in self._kata.catalogue.steps.items()
        }
        job = StepsJob(self._job.program, self._job.tests, None, names)
        slot, version = f"{self._kata.name}.steps", digest(self.version, repr(names))
        return self._cache.get(slot, version, Run, lambda: self._runner.run(job))

    def values(self, test: str, last: int | None) -> list[RightValue]:
        others = [right.apply(self._kata.solution) for right in self._kata.catalogue.right]
        slot, version = (
            f"{self._kata.name}.values/{digest(test, str(last))}",
            digest(self.version, *others),
        )
        make = functools.partial(right_values, self._runner, self._job, others, test, last)
        return self._cache.get(slot, version, list[RightValue], make)

    def mistakes(self, tests: Names = None, names: Names = None) -> list[KnownMistake]:
        chosen = [name for name in self._mistakes if names is None or name in names]
        version = self._mistakes_version
        # A slot for each pair, since one task's diagnosis needs few of them. It is empty if the
        # mistake passes the test.
        slots = {
            (name, test): f"{self._kata.name}.symptoms/{digest(name, test)}"
            for name in chosen
            for test in (self.expected if tests is None else tests)
            if test in self._tests_of[name]
        }
        seen = {pair: self._cache.find(slots[pair], version, list[Symptom]) for pair in slots}
        if untried := [pair for pair in seen if seen[pair] is None]:
            tried = list(dict.fromkeys(name for name, _ in untried))
            only = [f"{tried.index(name)}/{test}" for name, test in untried]
            job = VariantsJob(self._job.program, self._job.tests, only, [*map(self._source, tried)])
            for name, run in zip(tried, self._runner.run_variants(job), strict=True):
                for test, outcome in run.items():
                    seen[name, test] = _symptoms(self.expected[test], outcome)
                    self._cache.put(slots[name, test], version, seen[name, test])

        found = {name: self._described(name) for name in chosen}
        for (name, test), symptoms in seen.items():
            if symptoms:
                found[name].symptoms[test] = symptoms[0]
        return list(found.values())

    @functools.cached_property
    def _tests_of(self) -> dict[str, set[str]]:
        """For each mistake, the tests that may show it."""
        slot, kind = f"{self._kata.name}.reach", dict[str, set[str]]
        return self._cache.get(slot, self._mistakes_version, kind, self._find_tests)

    def _find_tests(self) -> dict[str, set[str]]:
        tasks = {test: outcome.task for test, outcome in self.expected.items()}
        reach = Reach(self._kata)
        own = {m.name: reach.tests_of(m, tasks) for m in self._kata.catalogue.mistake}
        return own | {
            name: {test for test, task in tasks.items() if task in recurrence.paths}
            for name, recurrence in self._recurring.items()
        }

    @functools.cached_property
    def _recurring(self) -> dict[str, Recurrence]:
        own = {mistake.name for mistake in self._kata.catalogue.mistake}
        found = recurrences(self._kata, self._earlier)
        return {each.mistake.name: each for each in found if each.mistake.name not in own}

    @functools.cached_property
    def _mistakes(self) -> dict[str, Mistake]:
        """The kata's own come first, and so win a tie."""
        earlier = [each.mistake for each in self._recurring.values()]
        return {mistake.name: mistake for mistake in self._kata.catalogue.mistake + earlier}

    @functools.cached_property
    def _messages(self) -> dict[str, str]:
        return messages(self._kata.catalogue, (other.catalogue for other in self._earlier))

    def _described(self, name: str) -> KnownMistake:
        if name not in self._messages:
            raise GraderFault(f"'{name}' has no message, and recurs from no prerequisite.")
        through = sorted(self._recurring[name].through) if name in self._recurring else []
        return KnownMistake(name, self._messages[name], self._mistakes[name].raises, {}, through)

    def _source(self, name: str) -> str:
        if name in self._recurring:
            return self._recurring[name].source(self._kata, self._earlier)
        return self._mistakes[name].apply(self._kata.solution)

    @functools.cached_property
    def _mistakes_version(self) -> str:
        return digest(self.version, repr(self._mistakes))

    def _reference(self) -> Run:
        run, kata = self._runner.run(self._job), self._kata
        for test, outcome in run.items():
            false = [o.label for o in outcome.observations if o.role in CHECKS and not o.holds]
            if failure := outcome.failure:
                where = (
                    f"solutions/{failure.kata}.py:{failure.line}" if failure.kata else "the test"
                )
                false.append(f"{where} raises {failure.type or failure.kind}: {failure.text}")
            if outcome.task not in kata.points:
                marked = f", which {outcome.task!r} is not" if outcome.task else ""
                false.append(f"it needs @pytest.mark.task, with a task in POINTS{marked}")
            if false:
                raise GraderFault(f"Kata {kata.id}'s reference fails {test}: {false[0]}")
        for task in kata.points:
            seen = (o for test in run.values() if test.task == task for o in test.observations)
            if not any(observation.array for observation in seen):
                raise GraderFault(f"No test of kata {kata.id} observes a number from {task}.")
        return run
