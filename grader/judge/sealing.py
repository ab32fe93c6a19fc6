"""Keeping the reference's text from a student whose code ran beside it.

When the reference stands in for a prerequisite or a task, the submission can read it, and could put
it in a print, an exception or a name. So no string from such a run is passed on, unless it is a
fixed phrase or a single name from the student's own file or the tests.
"""

import builtins
import functools
import re

import msgspec

from grader.course.source import Source
from grader.judge.slips import MEANINGS, UNKNOWN_NAME
from grader.run.records import Failure, Observation

PHRASE = re.compile(
    r"|a tensor|a number|None|True|False|\d{1,3} values|b?float\d\d|u?int\d\d?|bool"
    r"|\[(\d{1,6},? ?){0,8}\]|over its limits"
    r"|linear|softmax|attention|normalisation"
    r"|exit status \d{1,3}|signal SIG[A-Z]{2,6}|input\(\)|breakpoint\(\)"
)
ABSENT = re.compile(r"(?:No module named|cannot import name) '(?P<name>[\w.]{1,80})'")


class Seal:
    def __init__(self, *known: Source) -> None:
        self._known = known

    @functools.cached_property
    def _names(self) -> set[str]:
        return {name for source in self._known for name in re.findall(r"\w+", source.text)}

    def _safe(self, text: str) -> bool:
        parts = text.split(".")
        is_name = len(parts) <= 6 and all(
            p in self._names or p in list("0123456789") for p in parts
        )
        return is_name or bool(PHRASE.fullmatch(text))

    def _keep(self, text: str, otherwise: str = "") -> str:
        return text if self._safe(text) else otherwise

    def observation(self, seen: Observation) -> Observation:
        parameters = {k: self._keep(v, "?") for k, v in seen.parameters.items() if self._safe(k)}
        form, dtype = self._keep(seen.form, "something else"), self._keep(seen.dtype, "?")
        return msgspec.structs.replace(seen, form=form, dtype=dtype, parameters=parameters)

    def failure(self, failure: Failure) -> Failure:
        text = self._keep(failure.text)
        if (unknown := UNKNOWN_NAME.search(failure.text)) and self._safe(unknown["name"]):
            text = unknown[0]
        if (absent := ABSENT.match(failure.text)) and self._safe(absent["name"]):
            text = absent[0]
        known = (re.search(pattern, failure.text) for pattern in MEANINGS)
        return msgspec.structs.replace(
            failure,
            type=failure.type if hasattr(builtins, failure.type) else "an exception",
            text=next((match[0] for match in known if match), text),
            kata=self._keep(failure.kata),
            function=self._keep(failure.function, "A function"),
            shapes={name: shape for name, shape in failure.shapes.items() if self._safe(name)},
            found=list(filter(self._safe, failure.found)),
        )
