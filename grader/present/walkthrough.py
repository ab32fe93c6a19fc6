"""A learner's code with the shape that each line made, for a terminal and for a page."""

import math
import textwrap
from dataclasses import dataclass

from rich.cells import cell_len
from rich.text import Text

from grader.present.blame import blame_lines
from grader.present.messages import message
from grader.present.pages import render
from grader.present.terminal import Lines, Terminal
from grader.present.text import inert, line_of
from grader.verdicts.verdict import Verdict
from grader.verdicts.walkthrough import Line, Made, Sheet, Walkthrough, WrongTensor

# Each mark has a sign as well as a colour, for screens and eyes that show no colour.
MARKS = {
    "right": ("ok", "green", "equals a value that right code makes"),
    "blamed": (">>", "bold red", ""),
    "wrong": ("x", "red", "wrong because of the fault"),
    "skipped": ("-", "dim", "did not run"),
    "": ("", "", ""),
}
HUGE = 1e8  # what a mask is filled with, which would leave all else blank


def shapes(line: Line) -> list[str]:
    def one(made: Made) -> str:
        if made.number is not None:
            digits = 16 if made.number.is_integer() else 6
            return f"{made.name} = {made.number:.{digits}g}".lstrip(" =")
        shown = (str(shape) if shape else "[] (one number)" for shape in made.shapes)
        return f"{made.name} {', '.join(shown) or 'is None'}".strip()

    found = [one(made) for made in line.made if made.name != "_"]
    return found + [f"(first of {line.runs})"] * bool(found and line.runs > 1)


def code(lines: list[Line]) -> list[str]:
    """Less the indentation that they share."""
    return textwrap.dedent("\n".join(inert(line.place.text) for line in lines)).split("\n")


def legend(walkthrough: Walkthrough) -> list[tuple[str, str, str]]:
    used, blame = (
        {line.mark for lines in walkthrough.functions for line in lines},
        walkthrough.task.blame,
    )
    fault = "the fault is " + "probably " * bool(blame and blame.basis == "flow")
    fault += "in one of these" if blame and len(blame.places) > 1 else "here"
    return [
        (mark, sign, text or fault)
        for mark, (sign, _, text) in MARKS.items()
        if mark and mark in used
    ]


def in_terminal(terminal: Terminal, walkthrough: Walkthrough) -> Lines:
    task = walkthrough.task
    [cause, *evidence] = message(task) or ["It passes."]
    found = terminal.wrap(f"{task.name}: {cause}", style="bold")
    found += terminal.wrap(*evidence, *blame_lines(task.blame)[:1], indent="  ")
    if not task.findings:
        found += terminal.wrap(
            f"An example: {walkthrough.call}" * bool(walkthrough.call), indent="  "
        )
    for lines in walkthrough.functions:
        found += [Text(), *_function(lines, terminal.console.width)]
    key = [Text(f"{sign:>2}  {text}", "dim") for _, sign, text in legend(walkthrough)]
    return ["", *found, *[""] * bool(key), *key]


def _function(lines: list[Line], width: int) -> list[Text]:
    """Shapes go beside the code where there is room, and otherwise below it."""
    rows = []
    for line, text in zip(lines, code(lines), strict=True):
        sign, style, _ = MARKS[line.mark]
        is_coloured = line.mark in ("blamed", "skipped")
        rows.append(
            Text.assemble(
                (f"{sign:>2}", style), f"{line.place.line:4}  ", (text, style * is_coloured)
            )
        )
    notes = [inert("  ".join(shapes(line))) for line in lines]
    fitting = [
        row.cell_len
        for row, note in zip(rows, notes, strict=True)
        if note and row.cell_len + cell_len(note) + 3 <= width
    ]
    found = []
    for row, note, text in zip(rows, notes, code(lines), strict=True):
        column = min(max(fitting, default=0) + 3, width - cell_len(note))
        if note and row.cell_len + 3 <= column:
            found.append(row + Text(" " * (column - row.cell_len)) + Text(note, "cyan"))
        else:
            indent = " " * (10 + len(text) - len(text.lstrip()))
            found += [row, *[Text(f"{indent}-> {note}", "cyan")] * bool(note)]
    return found


@dataclass
class Picture:
    title: str
    shape: list[int]
    rows: list[list[tuple[str, float, str]]]  # each cell's class, strength and text
    largest: float


def pictures(tensor: WrongTensor) -> list[Picture]:
    """Expected and got share one scale. Their difference has its own."""
    wanted, got = tensor.expected, tensor.got
    largest = max(map(_largest, (wanted.rows, got.rows)))
    found = [
        _picture("Expected", wanted.shape, wanted.rows, largest),
        _picture("Got", got.shape, got.rows, largest),
    ]
    if wanted.shape == got.shape:
        pairs = (zip(*rows, strict=True) for rows in zip(wanted.rows, got.rows, strict=True))
        gaps = [[0 if a == b or max(a, b) < -HUGE else b - a for a, b in row] for row in pairs]
        found.append(_picture("Got minus expected", got.shape, gaps, _largest(gaps)))
    return found


def _largest(rows: list[list[float]]) -> float:
    return max((abs(value) for row in rows for value in row if abs(value) < HUGE), default=0)


def _picture(title: str, shape: list[int], rows: list[list[float]], largest: float) -> Picture:
    def cell(value: float) -> tuple[str, float, str]:
        if math.isnan(value) or abs(value) >= HUGE:
            return "odd", 1, f"{value:.4g}"
        return (
            "above" if value > 0 else "below",
            round(abs(value) / (largest or 1), 2),
            f"{value:.4g}",
        )

    return Picture(title, shape, [list(map(cell, row)) for row in rows], largest)


def part(sheet: Sheet) -> str:
    """Which part of the tensor is drawn, as an index. Nothing, if all of it is."""
    sizes = len(sheet.rows), len(sheet.rows[0])
    last = [*zip(sheet.corner, sizes, [1, 1, *sheet.shape][-2:], strict=True)][-len(sheet.shape) :]
    cuts = [":" if size == whole else f"{start}:{start + size}" for start, size, whole in last]
    return f"[{', '.join([*map(str, sheet.index), *cuts])}]" * bool(sheet.index or {*cuts} - {":"})


def page(verdict: Verdict, walkthroughs: list[Walkthrough]) -> str:
    helpers = shapes, code, legend, pictures, part, message, blame_lines, line_of
    signs = {mark: sign for mark, (sign, _, _) in MARKS.items()}
    values = {helper.__name__: helper for helper in helpers} | {"signs": signs}
    return render("explain.html", verdict=verdict, walkthroughs=walkthroughs, **values)
