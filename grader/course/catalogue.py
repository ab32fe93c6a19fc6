"""A kata's catalogue: its named steps, known mistakes and other right answers."""

import functools
import textwrap
from collections.abc import Iterable

import msgspec

from grader.course.stubs import ANSWER
from grader.errors import GraderFault


class Variant(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """The reference with some changes."""

    name: str
    edits: list[tuple[str, str]] = []  # [old, new] pairs, inside the answers
    code: str = ""  # definitions that replace the reference's own

    def apply(self, solution: str) -> str:
        for old, new in self.edits:
            places = [answer for answer in ANSWER.finditer(solution) if old in answer["code"]]
            if (count := sum(answer["code"].count(old) for answer in places)) != 1:
                found = f"{old!r} is in the answers {count} times"
                raise GraderFault(f"'{self.name}': {found}, and must be there exactly once.")
            start, end = places[0].span("code")
            solution = solution[:start] + places[0]["code"].replace(old, new) + solution[end:]
        return f"{solution}\n\n{textwrap.dedent(self.code)}" if self.code else solution


class Mistake(Variant, kw_only=True):
    message: str = ""  # if empty, that of a prerequisite's recurring mistake of the same name
    recurs: bool = False  # whether later katas that use the edited task look for it too
    raises: str = ""  # a pattern for the error's text, where that varies with the code's style

    def lines(self, solution: str) -> list[int]:
        """Where each answer that it edits begins."""
        edited = (
            a for a in ANSWER.finditer(solution) if any(e[0] in a["code"] for e in self.edits)
        )
        return [solution.count("\n", 0, answer.start("code")) + 1 for answer in edited]


class Catalogue(msgspec.Struct, forbid_unknown_fields=True):
    steps: dict[str, dict[str, str]] = {}  # function -> its variable, or "return" -> description
    equivalent: dict[str, str] = {}  # a mechanical edit that changes nothing -> why
    mistake: list[Mistake] = []
    right: list[Variant] = []


def messages(own: Catalogue, earlier: Iterable[Catalogue]) -> dict[str, str]:
    """By name, for each mistake that a kata can report. `earlier` are its prerequisites'."""
    recurring = [mistake for other in earlier for mistake in other.mistake if mistake.recurs]
    return {m.name: " ".join(m.message.split()) for m in recurring + own.mistake if m.message}


@functools.lru_cache(maxsize=128)
def read_catalogue(content: bytes, name: str) -> Catalogue:
    try:
        return msgspec.toml.decode(content.decode("utf-8-sig"), type=Catalogue)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise GraderFault(f"The catalogue of {name} cannot be read: {error}") from None
