"""Whether anything but the student's own code may have lowered a mark, and if so, what."""

import re
import sys
from collections.abc import Callable

from grader.course.source import NOT_UTF8, Source
from grader.judge.attempts import Attempt, unfinished
from grader.judge.sealing import Seal

# What Python 3.12 and 3.14 added: type parameters, nested quotes in f-strings, and so on.
NEWER_SYNTAX = re.compile(
    r"^\s*(type +\w+(\[.*\])? *=|(def|class) +\w+\[|except +[\w.]+ *,)"
    r"|(?<!\w)([fFt]|[rR][fF])[\"'].*\{"
)
DISTURBED = "Its worker kept stalling or being killed, which the machine may have caused."


def doubt_about_syntax(source: Source) -> str:
    assert source.error
    if source.error.msg == NOT_UTF8:
        return "The file is not UTF-8 text, so it cannot be read."
    if sys.version_info < (3, 14) and NEWER_SYNTAX.search(source.line(source.error.lineno or 0)):
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        return f"Line {source.error.lineno} may need a newer Python than this one, {version}."
    return ""


def doubt(
    attempts: dict[str, Attempt], disturbed: set[str], seal_of: Callable[[Attempt], Seal | None]
) -> str:
    for task in unfinished(attempts):
        attempt = attempts[task]
        if attempt.loads and attempt.code.source.unwritten_line(task):
            continue
        if task in disturbed:
            return DISTURBED
        if lacking := attempt.lacking:
            files = " or ".join(f"{earlier.name}.py" for earlier in lacking)
            return f"It may rely on its author's own {files}, which is missing or does not load."
        seal = seal_of(attempt)
        for failure in attempt.failures:
            text = (seal.failure(failure) if seal else failure).text.partition("\n")[0][:200]
            detail = f" ({text})" if text else ""
            if failure.machine == "absent":
                return f"It needs a package, a file or a device that this machine lacks{detail}."
            if failure.machine == "denied" or failure.text == "over its limits":
                return f"It does something that the grader's limits do not allow{detail}."
    return ""
