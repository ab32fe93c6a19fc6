"""The list of katas, hints and solutions, laid out for a terminal."""

import itertools

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from grader.present.terminal import Lines, Terminal, bar, status
from grader.present.text import inert
from grader.verdicts.reports import Comparison, Hints, KataStatus


def kata_rows(terminal: Terminal, katas: list[KataStatus], current: str) -> list[Text]:
    width = max(len(kata.topic) for kata in katas)
    return [
        Text.assemble(
            f"{'>' if kata.id == current else ' '} {kata.id}  {kata.topic:{width}}  ",
            status(kata.status, 12),
            f"  {terminal.clip(kata.title, width + 22)}".rstrip(),
        )
        for kata in katas
    ]


def progress_line(katas: list[KataStatus]) -> str:
    passed = [kata.status for kata in katas].count("passed")
    return f"{bar(passed, len(katas))} {passed} of {len(katas)} katas passed"


def whole_list(terminal: Terminal, katas: list[KataStatus], current: str) -> Lines:
    is_done = all(kata.status == "passed" for kata in katas)
    onward = [f"Next: {terminal.command('test', current)}"] * (not is_done)
    return [*kata_rows(terminal, katas, current), "", progress_line(katas), *onward]


def list_around(terminal: Terminal, katas: list[KataStatus], current: str) -> Lines:
    """As much of the list as fits on the screen, above the progress bar and the keys."""
    rows, console = kata_rows(terminal, katas, current), terminal.console
    room = max(console.height - 6, 5) if console.is_terminal else len(rows)
    start = max(min([kata.id for kata in katas].index(current) - room // 2, len(rows) - room), 0)
    command = f"{terminal.program} list"
    rest = [f"  ({len(rows) - room} more; {command} shows them all)"] * (len(rows) > room)
    return [*rows[start : start + room], *rest]


def hint_lines(terminal: Terminal, hints: Hints) -> Lines:
    lines: list[Text | str] = []
    for count, text in enumerate(hints.shown, 1):
        lines += [Text(f"{hints.kata} {hints.task}, hint {count} of {hints.total}:", "bold")]
        lines += terminal.wrap(text, indent="  ")
    if len(hints.shown) == hints.total and hints.has_solution:
        lines += [
            "",
            f"That was the last. For the answer: {terminal.command('solution', hints.kata)}",
        ]
    return lines


def side_by_side(comparison: Comparison, columns: int) -> Lines:
    """Or one below the other, where that would not fit."""
    own = comparison.own or [f"({comparison.task} cannot be read from your file)"]
    yours = ["Yours", "-----", *map(inert, own)]
    theirs = ["The reference", "-------------", *comparison.reference]
    left = max(map(cell_len, yours))
    if left + 3 + max(map(cell_len, theirs)) > columns:
        return ["", *yours, "", *theirs]
    pairs = itertools.zip_longest(yours, theirs, fillvalue="")
    return ["", *(f"{set_cell_size(one, left)} | {other}".rstrip() for one, other in pairs)]
