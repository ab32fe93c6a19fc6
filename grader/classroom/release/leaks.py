"""The last check before anything goes to students: is an answer in it?"""

import zlib
from collections.abc import Mapping

import msgspec

from grader.course.kata import Kata
from grader.course.source import parse
from grader.course.stubs import ANSWER
from grader.errors import KataError

# Shorter code, such as `return x`, turns up everywhere and tells nothing.
TELLING_LINE = 32
TELLING_ANSWER = 16


def refuse_leaks(files: Mapping[str, bytes], hidden: list[Kata], given: list[Kata]) -> None:
    texts = {
        name: _squeezed(_text_in(data) if name.endswith(".key") else data.decode("latin-1"))
        for name, data in files.items()
    }
    public = _squeezed("".join(kata.solution for kata in given))
    stubs = {kata: _squeezed(kata.stub) for kata in hidden}
    for kata in hidden:
        supplied = "".join(stub for other, stub in stubs.items() if other != kata)
        for task in kata.points:
            if not parse(kata.stub.encode()).unwritten_line(task):
                raise KataError(
                    f"Nothing was written: the stub of kata {kata.id} still holds code for {task}. "
                    "Put it between ### BEGIN SOLUTION and ### END SOLUTION."
                )
        for answer in ANSWER.finditer(kata.solution):
            lines = [_squeezed(line.partition("#")[0]) for line in answer["code"].splitlines()]
            lines = [line for line in lines if line and line not in public]
            # One line alone is chance in the grader, and in code that another kata supplies.
            long = [line.removeprefix("return") for line in lines if len(line) >= TELLING_LINE]
            telling = [line for line in long if line not in supplied]
            for name, text in texts.items():
                whole = len("".join(lines)) >= TELLING_ANSWER and all(n in text for n in lines)
                if whole or (not name.startswith("grader/") and any(n in text for n in telling)):
                    line = kata.solution.count("\n", 0, answer.start()) + 2
                    raise KataError(
                        f"Nothing was written: {name} holds code from the answer "
                        f"at solutions/{kata.name}.py:{line}."
                    )


def _text_in(key: bytes) -> str:
    """All but its arrays of numbers, which are nearly all of it and would be slow to search."""
    parts = [msgspec.msgpack.decode(zlib.decompress(key))]
    for part in parts:  # it grows as we go
        if isinstance(part, dict):
            parts += [*part, *part.values()]
        elif isinstance(part, list):
            parts += part
    return "\0".join({part for part in parts if isinstance(part, str)})


def _squeezed(text: str) -> str:
    return "".join(text.split()).encode("ascii", "ignore").decode()
