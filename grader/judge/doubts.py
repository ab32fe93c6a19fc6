"""Whether anything but the student's own code may have lowered a mark, and if so, what."""

import re
import sys

from grader.course.readings import may_overlook
from grader.course.source import NOT_UTF8, Source
from grader.judge.attempts import Attempt
from grader.judge.sealing import Seal
from grader.judge.slips import UNKNOWN_NAME
from grader.run.records import Failure

# What Python 3.12 and 3.14 added: type parameters, nested quotes in f-strings, and so on.
NEWER_SYNTAX = re.compile(
    r"^\s*(type +\w+(\[.*\])? *=|(def|class) +\w+\[|except +[\w.]+ *,)"
    r"|(?<!\w)([fFt]|[rR][fF])[\"'].*\{"
)
DISTURBED = "Its worker kept stalling or being killed, which the machine may have caused."


def about_syntax(source: Source, line: int) -> str:
    if source.error and source.error.msg == NOT_UTF8:
        return "The file is not UTF-8 text, so it cannot be read."
    if sys.version_info < (3, 14) and NEWER_SYNTAX.search(source.line(line)):
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        return f"{source.where(line).capitalize()} may need a newer Python than {version}."
    return ""


def about_name(content: bytes, name: str) -> str:
    overlooked = may_overlook(content, name)
    return f"The notebook may define {name} in a way that the grader cannot read." * overlooked


def about_attempt(attempt: Attempt, content: bytes, seal: Seal | None) -> str:
    """For a task that is written, and that lost marks."""
    if attempt.disturbed:
        return DISTURBED
    if files := " or ".join(f"{kata}.py" for kata in attempt.relies_on):
        return f"It may rely on something in its author's own {files}, which is missing or broken."
    failures = (seal.failure(failure) if seal else failure for failure in attempt.failures)
    return next(filter(None, (_about(f, attempt.code.source, content) for f in failures)), "")


def _about(failure: Failure, source: Source, content: bytes) -> str:
    text = failure.text.partition("\n")[0][:200]
    detail = f" ({text})" if text else ""
    if failure.machine == "absent":
        return f"It needs a package, a file or a device that this machine lacks{detail}."
    if failure.machine == "denied" or text == "over its limits":
        return f"It does something that the grader's limits do not allow{detail}."
    if failure.type == "NameError" and (unknown := UNKNOWN_NAME.search(text)):
        return about_name(content, unknown["name"])
    return (
        about_syntax(source, failure.outer_line) if source.place(failure.outer_line).error else ""
    )
