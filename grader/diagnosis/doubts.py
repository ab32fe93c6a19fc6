"""Whether anything but the student's own code may have lowered a mark, and if so, what."""

import re
import sys

from grader.course.readings import may_overlook
from grader.course.source import NotUtf8, Source
from grader.diagnosis.meanings import name_in
from grader.judge.attempts import Attempt
from grader.protocol.outcomes import Failure
from grader.verdicts.findings import Doubt, Untrusted
from grader.verdicts.places import Place

# What Python 3.12 and 3.14 added: type parameters, nested quotes in f-strings, and so on.
NEWER_SYNTAX = re.compile(
    r"^\s*(type +\w+(\[.*\])? *=|(def|class) +\w+\[|except +[\w.]+ *,)"
    r"|\b(?i:r?fr?)(?P<quote>[\"'])[^\"']*\{[^}]*((?P=quote)|\\)[^}]*\}|\bt[\"'].*\{"
)


def about_syntax(error: SyntaxError, place: Place) -> Doubt | None:
    if isinstance(error, NotUtf8):
        return Doubt("not_utf8")
    may_be_newer = sys.version_info < (3, 14) and NEWER_SYNTAX.search(place.text)
    return Doubt("newer_syntax", place=place) if may_be_newer else None


def about_name(content: bytes, name: str) -> Doubt | None:
    return Doubt("overlooked", [Untrusted(name)]) if may_overlook(content, name) else None


def about_attempt(attempt: Attempt, content: bytes) -> Doubt | None:
    """For a task that is written, and that lost marks."""
    if attempt.disturbed:
        return Doubt("disturbed")
    if attempt.relies_on:
        return Doubt("relies_on", [f"{kata}.py" for kata in attempt.relies_on])
    doubts = (_about(failure, attempt.code.source, content) for failure in attempt.failures)
    return next(filter(None, doubts), None)


def _about(failure: Failure, source: Source, content: bytes) -> Doubt | None:
    name, place = name_in(failure.text), source.place(failure.outer_line)
    if failure.machine or failure.kind == "over_limit":
        return Doubt(failure.machine or "denied", [Untrusted(name)], error=Untrusted(failure.text))
    if failure.type in ("NameError", "AttributeError") and name:
        return about_name(content, name)
    return about_syntax(source.broken[place], place) if place in source.broken else None
