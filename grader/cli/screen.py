"""What the user's terminal can do. The warm client imports this, so Rich is imported late."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from grader.present.terminal import Terminal
    from grader.verdicts.reports import Notice

Screen = tuple[
    int, bool, bool
]  # its width, whether it shows colour, and whether make is the caller


def screen() -> Screen:
    env, tty = os.environ, sys.stdout.isatty()
    columns = env.get("COLUMNS", "")
    width = int(columns) if columns.isdecimal() else os.get_terminal_size().columns if tty else 0
    colour = tty and not env.get("NO_COLOR") and env.get("TERM") != "dumb"
    return min(max(width or 80, 40), 100), colour, "KATA_MAKE" in env


def terminal(watching: bool = False, on: Screen | None = None, file: "Any" = None) -> "Terminal":
    """The warm process passes its client's screen, and a file that leads there."""
    from rich.console import Console

    from grader.present.terminal import Terminal

    class PipeConsole(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError  # Rich would exit with 1, which means that the code is wrong

    width, colour, make = on or screen()
    console = PipeConsole(file=file, width=width, color_system="standard" if colour else None)
    return Terminal(console, make, watching)


def tell(notices: "Iterable[Notice]") -> list[str]:
    """Print each as it comes. Returns their kinds."""
    from grader.present.notices import sentence

    shown, kinds = terminal(), []
    for notice in notices:
        shown.show([sentence(notice)])
        kinds.append(notice.kind)
    return kinds


def write(text: str) -> None:
    sys.stdout.write(text)
    sys.stdout.flush()
