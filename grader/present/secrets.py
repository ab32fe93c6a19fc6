"""The one rule that keeps secrets.

Code that runs beside a stand-in or a private test can read it, and could put it in a print, an
error or a name. So text from such a worker is shown only if it is one name that the student knows.
"""

import builtins
import re

from grader.verdicts.findings import Untrusted

COMMON = {*dir(builtins), "linear", "softmax", "attention", "normalisation"}
NUMBER_OR_DTYPE = re.compile(r"\d{1,3}|b?float\d\d|u?int\d\d?")
MAX_PARTS = 6  # of a dotted name


class Show:
    """Gives an untrusted text, or something in its place."""

    def __init__(self, known_words: frozenset[str] | None = None) -> None:
        self._known = known_words

    def __call__(self, value: str | Untrusted, otherwise: str = "?") -> str:
        if isinstance(value, str):
            return value
        parts = value.text.split(".")
        if self._known is None or (len(parts) <= MAX_PARTS and all(map(self._is_known, parts))):
            return value.text
        return otherwise

    def _is_known(self, word: str) -> bool:
        return (
            word in COMMON or word in (self._known or ()) or bool(NUMBER_OR_DTYPE.fullmatch(word))
        )
