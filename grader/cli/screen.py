"""What the user's terminal can do. The warm client imports this, so Rich is imported late."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from grader.present.terminal import Terminal
    from grader.verdicts.reports import Notice

Screen = tuple[int, bool, str]  # its width, whether it shows colour, and what `program` gives


def screen() -> Screen:
    env, tty = os.environ, sys.stdout.isatty()
    columns = env.get("COLUMNS", "")
    width = int(columns) if columns.isdecimal() else os.get_terminal_size().columns if tty else 0
    colour = tty and not env.get("NO_COLOR") and env.get("TERM") != "dumb"
    return min(max(width or 80, 40), 100), colour, program()


def program(folder: str = os.curdir) -> str:
    """What to type in `folder` to start the grader as it was started now: make, or a `kata`."""
    if "KATA_MAKE" in os.environ:
        return "make"
    path = os.path.abspath(sys.argv[0]).removesuffix(".exe")
    home, name = os.path.split(path)
    if name != "kata" or home in os.environ.get("PATH", "").split(os.pathsep):
        return "kata"
    try:
        typed = os.path.relpath(path, folder)
    except ValueError:  # it is on another drive
        typed = path
    typed = typed if os.sep in typed else os.path.join(os.curdir, typed)
    typed = typed.replace("\\", "/") if "MSYSTEM" in os.environ else typed  # for Git Bash
    typed = f'"{typed}"' if " " in typed else typed
    # A handout loses the permission to run it in some zip files.
    return typed if os.name == "nt" or os.access(path, os.X_OK) else f"sh {typed}"


def terminal(watching: bool = False, on: Screen | None = None, file: "Any" = None) -> "Terminal":
    """The warm process passes its client's screen, and a file that leads there."""
    from rich.console import Console

    from grader.present.terminal import Terminal

    class PipeConsole(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError  # Rich would exit with 1, which means that the code is wrong

    width, colour, started_by = on or screen()
    console = PipeConsole(file=file, width=width, color_system="standard" if colour else None)
    return Terminal(console, started_by, watching)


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
