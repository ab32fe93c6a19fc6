"""An answer key as a handout carries it, in place of the solution."""

import functools
import json
import re
import zlib
from typing import Any, Literal

import msgspec

from grader.course.kata import Kata
from grader.errors import GraderFault
from grader.files import digest
from grader.judge.keys import AnswerKey, KnownMistake, Names, grader_digest
from grader.judge.values import from_steps
from grader.protocol.flow import RightValue
from grader.protocol.outcomes import Run


class Recording(msgspec.Struct):
    format: Literal[2]
    expected: Run
    steps: Run
    mistakes: list[KnownMistake]
    values: dict[str, list[RightValue]] = {}  # by test


def record(key: AnswerKey) -> bytes:
    values = {test: key.values(test, None) for test in key.expected}
    recording = Recording(2, key.expected, key.steps, key.mistakes(), values)
    return zlib.compress(msgspec.msgpack.encode(recording), level=1)  # random numbers hardly shrink


class RecordedKey:
    """A handout's key, at the practice seed."""

    def __init__(self, kata: Kata) -> None:
        self._name, self._content = kata.recording.name, kata.recording.read_bytes()
        self.version = digest(grader_digest(), kata.tests.text, self._content)

    @functools.cached_property
    def _recording(self) -> Recording:
        try:
            return _read(self._content)
        except (ValueError, LookupError, zlib.error):
            raise GraderFault(f"recorded/{self._name} is damaged. Get the handout again.") from None

    @property
    def expected(self) -> Run:
        return self._recording.expected

    @property
    def steps(self) -> Run:
        return self._recording.steps

    def values(self, test: str, last: int | None) -> list[RightValue]:
        found = [*self._recording.values.get(test, []), *from_steps(self.steps[test].steps)]
        return [right for right in found if last is None or right.at <= last]

    def mistakes(self, tests: Names = None, names: Names = None) -> list[KnownMistake]:
        return [found for found in self._recording.mistakes if names is None or found.name in names]


@functools.lru_cache(maxsize=8)
def _read(content: bytes) -> Recording:
    stored = msgspec.msgpack.decode(zlib.decompress(content))
    if stored["format"] == 1:
        outcomes = [*stored["expected"].values(), *stored["steps"].values()]
        symptoms = [s for mistake in stored["mistakes"] for s in mistake["symptoms"].values()]
        seen = [o for outcome in outcomes for o in outcome.get("observations", [])]
        for observation in filter(None, [*seen, *(symptom["seen"] for symptom in symptoms)]):
            _upgrade(observation)
        stored["format"] = 2
    return msgspec.convert(stored, Recording)


def _upgrade(observation: dict[str, Any]) -> None:
    """Format 1 had an observation's form, and each parameter's shape, as phrases."""
    phrases = {
        "tensor": "a tensor()",
        "huge_tensor": "a huge tensor()",
        "number": "a number()",
        "none": "None()",
        "bool": "(True|False)",
        "sequence": r"(\d+) values",
        "object": "an object of type (.*)",
        "parameters": "()",
        "text": "(.*)",
    }
    matches = ((kind, re.fullmatch(p, observation["form"])) for kind, p in phrases.items())
    observation["form"], observation["detail"] = next((k, m[1]) for k, m in matches if m)
    parameters = observation.get("parameters", {})
    parameters |= {name: json.loads(text) for name, text in parameters.items() if text[:1] == "["}
