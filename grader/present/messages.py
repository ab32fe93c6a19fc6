"""A task's findings, doubt and prints as plain text. Every format starts from these."""

import sys

from grader.present import failures, mismatches
from grader.present.secrets import Show
from grader.present.text import line_of, sentences, some
from grader.verdicts.findings import Cause, CutShort, Error, Finding, NotRun, Trace
from grader.verdicts.verdict import TaskVerdict, Verdict

DOUBTS = {
    "disturbed": "Its worker kept stalling or being killed, which the machine may have caused.",
    "absent": "It needs a package, a file or a device that the grader cannot use{detail}.",
    "denied": "It does something that the grader's limits do not allow{detail}.",
    "relies_on": "It may rely on something that only its author's own {names} has.",
    "not_utf8": "The file is not UTF-8 text, so it cannot be read.",
    "newer_syntax": "Its {line} may need a newer Python than {python.major}.{python.minor}.",
    "overlooked": "The notebook may define {names} in a way that the grader cannot read.",
    "elsewhere": "Work on it may also be in a file of another name: {names}.",
    "versions": "It has several versions: {names}.",
}


def lines_of(finding: Finding, show: Show) -> list[str]:
    if isinstance(finding, NotRun):
        return failures.not_run(finding)
    if isinstance(finding, CutShort):
        return failures.cut_short(finding, show)
    if isinstance(finding, Error):
        return failures.error(finding, show)
    if isinstance(finding, Cause):
        return mismatches.cause(finding, show)
    if isinstance(finding, Trace):
        return mismatches.trace(finding)
    return [mismatches.difference(finding, show)]


def message(task: TaskVerdict) -> list[str]:
    """The first line is the cause, and any others are evidence."""
    show = Show(task.known_words)
    return [line for finding in task.findings for line in lines_of(finding, show)]


def first_cause(verdict: Verdict) -> str:
    return next((message(task)[0] for task in verdict.unfinished), "")


def printed(task: TaskVerdict) -> str:
    text = Show(task.known_words)(task.printed, "")
    return text + f"\n[and {task.unprinted:,} more bytes]" * bool(text and task.unprinted > 0)


def why_held(verdict: Verdict) -> str:
    for task in verdict.tasks:
        if doubt := task.doubt:
            show = Show(task.known_words)
            names = some([show(name, "") for name in doubt.names])
            detail = sentences(show(doubt.error, "").partition("\n")[0], 200) or names
            return DOUBTS[doubt.kind].format(
                names=names,
                detail=f" ({detail})" * bool(detail),
                line=doubt.place and line_of(doubt.place),
                python=sys.version_info,
            )
    return ""
