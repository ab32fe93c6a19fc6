"""What `kata class grade` tells the instructor in a terminal."""

import collections
import itertools
import textwrap

from grader.present.notices import ranges, sentence
from grader.present.terminal import Lines, Terminal
from grader.verdicts.reports import ClassReport
from grader.verdicts.results import SETTLED


def class_summary(terminal: Terminal, report: ClassReport) -> Lines:
    counts = [f"{n} {status.replace('_', ' ')}" for status, n in report.statuses.most_common()]
    more = sum(n for status, n in report.statuses.items() if status not in SETTLED) - len(
        report.held
    )
    remarks = [*map(sentence, report.notices), *(f"{who}: {note}" for who, note in report.held)]
    remarks += [f"{more} more are held back; see the report."] * (more > 0)
    return [
        f"Students: {', '.join(counts)}. {report.unchanged} unchanged since last time.",
        *terminal.wrap(*(textwrap.shorten(remark, 300) for remark in remarks), indent="  "),
        "",
        *map(sentence, report.written),
    ]


def which_katas(started: list[set[str]], likely: list[str], make: bool) -> str:
    """`started` has each student's katas."""
    counts = collections.Counter(kata for ids in started for kata in ids)
    tally = "".join(
        f"\n  {ranges(list(ids))}: by {count} of {len(started)} students"
        for count, ids in itertools.groupby(sorted(counts), counts.__getitem__)
    )
    option, example = "EX=" if make else "--ex ", ranges(likely or sorted(counts)) or "01-07"
    return (
        "Say which katas were assigned, since each one that is not handed in counts as 0.\n"
        + (f"These were handed in:{tally}\n" if tally else "No work on any kata was found.\n")
        + f"Add the likes of {option}{example}, or {option}all for the whole course."
    )
