"""Reading which katas a user means: `03`, `3`, `softmax`, `ex03_softmax.py`, `01-07` or `all`."""

import re
from pathlib import Path

from grader.course.kata import Kata
from grader.errors import KataError


def choose(katas: list[Kata], choices: list[str]) -> list[Kata]:
    words = re.sub(r"\s*[-\u2013]\s*", "-", " ".join(choices)).replace(",", " ").split()
    chosen = {kata.name for word in words or [""] for kata in _matching(katas, word)}
    return [kata for kata in katas if kata.name in chosen]


def _matching(katas: list[Kata], choice: str) -> list[Kata]:
    word = Path(choice.lower()).name.removeprefix("test_").removesuffix(".py")
    if word == "all":
        return katas
    if numbers := re.fullmatch(r"(?:ex)?(\d{1,9})(?:-(?:ex)?(\d{1,9}))?", word):
        first, last = int(numbers[1]), int(numbers[2] or numbers[1])
        found = [kata for kata in katas if first <= int(kata.id) <= last]
        if {first, last} <= {int(kata.id) for kata in found}:
            return found
    elif word := word.replace("-", "_").strip("_"):
        exact = [k for k in katas if word in (k.topic, k.name, k.name[2:])]
        if len(found := exact or [k for k in katas if word in k.topic]) == 1:
            return found
    menu = "\n".join(f"  {kata.id}  {kata.topic}" for kata in katas)
    raise KataError(f"{choice!r} does not name a kata. Choose from these, or all:\n{menu}")
