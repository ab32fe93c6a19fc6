"""What the user's terminal can do."""

import os
import sys


def screen() -> tuple[int, bool, bool]:
    """The arguments of `Terminal`: width, colour, and whether make is the caller."""
    env, tty = os.environ, sys.stdout.isatty()
    columns = env.get("COLUMNS", "")
    width = int(columns) if columns.isdecimal() else os.get_terminal_size().columns if tty else 0
    # The old Windows console shows escape codes as text; its successors set these variables.
    understands = os.name != "nt" or "WT_SESSION" in env or "TERM_PROGRAM" in env
    colour = tty and understands and not env.get("NO_COLOR") and env.get("TERM") != "dumb"
    return min(max(width or 80, 40), 100), colour, "KATA_MAKE" in env


def write(text: str) -> None:
    sys.stdout.write(text)
    sys.stdout.flush()
