"""Answer keys: what the reference, and each known mistake, shows at one seed."""

import functools
import importlib.metadata
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec

from grader.course.katas import Course, Kata
from grader.errors import GraderFault
from grader.files import digest, write_atomically
from grader.location import PACKAGE
from grader.run.records import Job, Run
from grader.run.runner import Runner

PRACTICE_SEED = 0
REFERENCE_TIME_LIMIT = 60.0
T = TypeVar("T")


class Fingerprint(msgspec.Struct):
    """A known mistake without its code."""

    name: str
    message: str
    raises: str
    run: Run


@functools.cache
def grader_digest() -> str:
    parts = ("course", "run", "judge")
    files = sorted(file for part in parts for file in Path(PACKAGE, part).glob("*.py"))
    return digest(importlib.metadata.version("torch"), *(file.read_bytes() for file in files))


class Store:
    """Named slots that each keep one value, with the digest of all that it was made from."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._memory: dict[str, tuple[str, object]] = {}

    def get(self, slot: str, version: str, kind: type[T], make: Callable[[], T]) -> T:
        if self._memory.get(slot, ("",))[0] != version:
            try:
                self._memory[slot] = version, self._read(slot, version, kind)
            except (OSError, ValueError):
                self.put(slot, version, make())
        return self._memory[slot][1]  # type: ignore[return-value]

    def put(self, slot: str, version: str, value: object) -> None:
        self._memory[slot] = version, value
        if self._folder:
            content = version.encode() + msgspec.msgpack.encode(value)
            try:
                write_atomically(self._folder / slot, content, durable=False)
            except OSError:
                self._folder = None  # a read-only workspace is only slower

    def _read(self, slot: str, version: str, kind: type[T]) -> T:
        content = (self._folder / slot).read_bytes() if self._folder else b""
        if not content.startswith(version.encode()):
            raise ValueError("out of date")
        return msgspec.msgpack.decode(content[len(version) :], type=kind)


class Key:
    """Each part is worked out when it is first needed."""

    def __init__(self, course: Course, kata: Kata, seed: int, runner: Runner, store: Store) -> None:
        self._kata, self._runner, self._store = kata, runner, store
        self.job = Job(
            test_file=str(kata.test_file),
            sources={part.name: part.solution for part in [*course.prerequisites(kata), kata]},
            seed=seed,
            time_limit=REFERENCE_TIME_LIMIT,
        )
        helpers = sorted(set(course.root.glob("tests/*.py")) - set(course.root.glob("*/test_*")))
        code = [str(seed), kata.tests.text, *self.job.sources.values()]
        self.version = digest(grader_digest(), *code, *map(Path.read_bytes, helpers))

    @functools.cached_property
    def expected(self) -> Run:
        return self._store.get(f"{self._kata.name}.expected", self.version, Run, self._reference)

    @functools.cached_property
    def steps(self) -> Run:
        names = {
            function if ":" in function else f"{self._kata.name}:{function}": variables
            for function, variables in self._kata.catalogue.steps.items()
        }
        job = msgspec.structs.replace(self.job, steps=names)
        slot, version = f"{self._kata.name}.steps", digest(self.version, repr(names))
        return self._store.get(slot, version, Run, lambda: self._runner.run(job))

    @functools.cached_property
    def mistakes(self) -> list[Fingerprint]:
        known = self._kata.catalogue.mistake

        def make() -> list[Fingerprint]:
            runs = [self.run_source(mistake.apply(self._kata.solution)) for mistake in known]
            pairs = zip(known, runs, strict=True)
            return [Fingerprint(m.name, " ".join(m.message.split()), m.raises, r) for m, r in pairs]

        slot, version = f"{self._kata.name}.mistakes", digest(self.version, repr(known))
        return self._store.get(slot, version, list[Fingerprint], make)

    def run_source(self, source: str) -> Run:
        sources = self.job.sources | {self._kata.name: source}
        return self._runner.run(msgspec.structs.replace(self.job, sources=sources))

    def _reference(self) -> Run:
        run, kata = self._runner.run(self.job), self._kata
        for test, outcome in run.items():
            false = [o.label for o in outcome.observations if o.role == "fact" and o.form != "True"]
            if failure := outcome.failure:
                false.append(f"{failure.type or failure.kind}: {failure.text}")
            if outcome.task not in kata.points:
                false.append("it needs @pytest.mark.task(...), naming a task in POINTS")
            if false:
                raise GraderFault(f"Kata {kata.id}'s reference fails {test}: {false[0]}")
        for task in kata.points:
            seen = (o for test in run.values() if test.task == task for o in test.observations)
            if not any(observation.array for observation in seen):
                raise GraderFault(f"No test of kata {kata.id} observes a number from {task}.")
        return run
