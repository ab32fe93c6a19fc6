"""Small pieces of wording that every format shares."""

import re
import unicodedata

from grader.verdicts.places import SUPPLIED, Place
from grader.verdicts.verdict import Scored

QUOTED = 160  # characters of a line of code
JOINERS = "\u200c\u200d\u180e"  # invisible, but Persian, Indic and Mongolian names need them


def inert(text: str) -> str:
    """Spell out control characters, so that a submission cannot steer a terminal or a page."""

    def spell(match: re.Match[str]) -> str:
        character = match[0]
        is_spacing = character in JOINERS or unicodedata.category(character) == "Zs"
        return character if character.isprintable() or is_spacing else ascii(character)[1:-1]

    return re.sub(r"[^\n -~]", spell, text.replace("\r\n", "\n").expandtabs(4))


def number(value: float | None) -> str:
    return "?" if value is None else f"{value:.2f}".rstrip("0").rstrip(".")


def points(part: Scored) -> str:
    return f"{number(part.score)}/{number(part.max_score)}"


def some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def line_of(place: Place) -> str:
    """Such as `line 41`, or `cell 4, line 2`."""
    cell = "the supplied code" if place.cell == SUPPLIED else f"cell {place.cell}"
    return f"{cell}, " * bool(place.cell) + f"line {place.line}"


def where(place: Place) -> str:
    """Such as `ex03_softmax.py:41`, or `cell 4, line 2`."""
    return line_of(place) if place.cell else place.file + f":{place.line}" * bool(place.line)


def quote(*places: Place | None) -> list[str]:
    """The learner's own lines, as evidence."""
    lines = [(where(p), p.text.strip()) for p in places[:2] if p and p.text.strip()]
    return [f"{at}: {text[:QUOTED]}" + " [...]" * (len(text) > QUOTED) for at, text in lines]


def beginnings(text: str) -> list[str]:
    """The text, and then each start of it that ends where a sentence does, longest first."""
    ends = re.finditer(r"(?<!\.\.)(?<!\bi\.e)(?<!\be\.g)(?<!\s)[.?!](?=\s)", text)
    return [text, *reversed([text[: end.end()] for end in ends])]


def sentences(text: str, limit: int) -> str:
    """As many whole ones as fit in `limit` characters, which may be none."""
    return next((start for start in beginnings(text) if len(start) <= limit), "")


def borrowing(katas: list[str]) -> str:
    """For earlier katas for which the reference stood in."""
    verb = "is" if len(katas) == 1 else "are"
    note = f"Ran on the reference's {', '.join(katas)}, as yours {verb} missing or not green."
    return note if katas else ""


def standing_in(tasks: list[str]) -> str:
    """Likewise, for other tasks of the same kata."""
    return f"with the reference's {', '.join(tasks)}" if tasks else ""
