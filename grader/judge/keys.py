"""Answer keys: what the reference, and each known mistake, shows at one seed."""

import functools
import importlib.metadata
import secrets
import zlib
from pathlib import Path
from typing import Literal, Protocol

import msgspec
from msgspec.structs import replace

from grader.course.katas import Course, Kata
from grader.errors import GraderFault
from grader.files import digest
from grader.judge.compare import Mismatch, first_problem
from grader.judge.store import Store
from grader.location import PACKAGE
from grader.run.records import Failure, Job, Observation, Outcome, Run
from grader.run.runner import Runner

PRACTICE_SEED = 0
CHECKS = "fact", "cost"  # observations that must hold for the reference
REFERENCE_TIME_LIMIT = 60.0


Names = list[str] | None


class Symptom(msgspec.Struct):
    """The first thing that goes wrong in a test: an observation, or else a failure."""

    index: int = 0
    seen: Observation | None = None
    failure: Failure | None = None


class Fingerprint(msgspec.Struct):
    """A known mistake, with nothing of its code."""

    name: str
    message: str
    raises: str
    symptoms: dict[str, Symptom]  # for each test that it fails


def _symptoms(expected: Outcome, actual: Outcome) -> list[Symptom]:
    problem = first_problem(expected, actual)
    if isinstance(problem, Mismatch):
        return [Symptom(problem.index, problem.actual)]
    return [Symptom(failure=Failure(kind=problem.kind, text=problem.text))] if problem else []


def new_seed() -> int:
    return secrets.randbits(52)  # as many bits as any JSON reader keeps


@functools.cache
def grader_digest() -> str:
    parts = ("course", "run", "judge")
    files = sorted(file for part in parts for file in Path(PACKAGE, part).glob("*.py"))
    return digest(importlib.metadata.version("torch"), *(file.read_bytes() for file in files))


def reference_job(course: Course, kata: Kata, seed: int) -> Job:
    return Job(
        test_files=[str(path) for path in kata.test_files],
        sources={part.name: part.solution for part in [*course.prerequisites(kata), kata]},
        imported=kata.imported,
        seed=seed,
        time_limit=REFERENCE_TIME_LIMIT,
    )


class Key(Protocol):
    @property
    def version(self) -> str: ...
    @property
    def expected(self) -> Run: ...
    @property
    def steps(self) -> Run: ...
    def mistakes(self, tests: Names = None, names: Names = None) -> list[Fingerprint]:
        """The named mistakes, with at least their symptoms in `tests`. By default, all of each."""


class Recording(msgspec.Struct):
    format: Literal[1]
    expected: Run
    steps: Run
    mistakes: list[Fingerprint]


def record(key: Key) -> bytes:
    """A key as a handout carries it."""
    recording = Recording(1, key.expected, key.steps, key.mistakes())
    return zlib.compress(msgspec.msgpack.encode(recording), level=1)  # random numbers hardly shrink


@functools.lru_cache(maxsize=8)
def _play(content: bytes) -> Recording:
    return msgspec.msgpack.decode(zlib.decompress(content), type=Recording)


class RecordedKey:
    """A handout's key, at the practice seed."""

    def __init__(self, kata: Kata) -> None:
        self._name, self._content = kata.recording.name, kata.recording.read_bytes()
        self.version = digest(grader_digest(), kata.tests.text, self._content)

    @functools.cached_property
    def _recording(self) -> Recording:
        try:
            return _play(self._content)
        except (ValueError, zlib.error):
            raise GraderFault(f"recorded/{self._name} is damaged. Get the handout again.") from None

    @property
    def expected(self) -> Run:
        return self._recording.expected

    @property
    def steps(self) -> Run:
        return self._recording.steps

    def mistakes(self, tests: Names = None, names: Names = None) -> list[Fingerprint]:
        return [found for found in self._recording.mistakes if names is None or found.name in names]


class LiveKey:
    """A key worked out from the solution, each part when it is first needed."""

    def __init__(self, course: Course, kata: Kata, seed: int, runner: Runner, store: Store) -> None:
        self._kata, self._runner, self._store = kata, runner, store
        self._job = reference_job(course, kata, seed)
        tests = [path.read_bytes() for path in (*kata.test_files, *kata.helpers)]
        self.version = digest(grader_digest(), str(seed), *self._job.sources.values(), *tests)

    @functools.cached_property
    def expected(self) -> Run:
        return self._store.get(f"{self._kata.name}.expected", self.version, Run, self._reference)

    @functools.cached_property
    def steps(self) -> Run:
        names = {
            function if ":" in function else f"{self._kata.name}:{function}": variables
            for function, variables in self._kata.catalogue.steps.items()
        }
        job = replace(self._job, steps=names)
        slot, version = f"{self._kata.name}.steps", digest(self.version, repr(names))
        return self._store.get(slot, version, Run, lambda: self._runner.run(job))

    def mistakes(self, tests: Names = None, names: Names = None) -> list[Fingerprint]:
        chosen = [m for m in self._kata.catalogue.mistake if names is None or m.name in names]
        version = self._mistakes_version
        # A slot for each pair, since one task's diagnosis needs few of them. It is empty if the
        # mistake passes the test.
        slots = {
            (number, test): f"{self._kata.name}.symptoms/{digest(mistake.name, test)}"
            for number, mistake in enumerate(chosen)
            for test in tests or self.expected
        }
        seen = {pair: self._store.find(slots[pair], version, list[Symptom]) for pair in slots}
        if untried := [f"{number}/{test}" for number, test in seen if seen[number, test] is None]:
            sources = [mistake.apply(self._kata.solution) for mistake in chosen]
            runs = self._runner.run_variants(replace(self._job, only=untried), sources)
            for number, run in enumerate(runs):
                for test, outcome in run.items():
                    seen[number, test] = _symptoms(self.expected[test], outcome)
                    self._store.put(slots[number, test], version, seen[number, test])

        found = [Fingerprint(m.name, " ".join(m.message.split()), m.raises, {}) for m in chosen]
        for (number, test), symptoms in seen.items():
            if symptoms:
                found[number].symptoms[test] = symptoms[0]
        return found

    @functools.cached_property
    def _mistakes_version(self) -> str:
        return digest(self.version, repr(self._kata.catalogue.mistake))

    def _reference(self) -> Run:
        run, kata = self._runner.run(self._job), self._kata
        for test, outcome in run.items():
            false = [o.label for o in outcome.observations if o.role in CHECKS and o.form != "True"]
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
