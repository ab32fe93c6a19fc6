"""Writing to a terminal, through Rich. Only ASCII is added, so that any console can show it."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from grader.present.text import beginnings, inert

NARROWEST = 8  # columns in which a clipped text still says something
KEYS = {"hint": "h", "explain": "e", "test": "n"}  # in watch mode, where "test" is the next kata
COLOURS = dict.fromkeys(["not_started", "edited", "blocked", "missing"], "yellow") | {
    "passed": "green"
}

Lines = Sequence[Text | str]


@dataclass
class Terminal:
    console: Console
    program: str = "kata"  # how the user started, such as make or ./kata
    watching: bool = False  # then keys take the place of commands

    @property
    def make(self) -> bool:
        return self.program == "make"

    def show(self, lines: Lines) -> None:
        if lines:
            texts = (Text(inert(line)) if isinstance(line, str) else line for line in lines)
            self.console.print(Text("\n").join(texts), soft_wrap=True)

    def command(self, verb: str, kata_id: str) -> str:
        if self.watching and verb in KEYS:
            return f"press {KEYS[verb]}"
        return f"make {verb} EX={kata_id}" if self.make else f"{self.program} {verb} {kata_id}"

    def wrap(self, *texts: str, indent: str = "", style: str = "") -> list[Text]:
        lines: list[Text] = []
        for text in filter(None, texts):
            lines += Text(inert(text), style).wrap(self.console, self.console.width - len(indent))
        for line in lines:
            line.rstrip()
            line.pad_left(len(indent))
        return lines

    def fit(self, text: str, room: int, indent: str = "", style: str = "") -> list[Text]:
        """As many whole sentences as fit in `room` lines, which may be none."""
        tries = (self.wrap(start, indent=indent, style=style) for start in beginnings(text))
        return next((lines for lines in tries if len(lines) <= room), [])

    def clip(self, text: str, used: int = 0) -> str:
        """For a title or a print: its first line, cut to the columns left, if enough are."""
        line, room = inert(text).partition("\n")[0], self.console.width - used
        if cell_len(line) <= room:
            return line
        return set_cell_size(line, room - 3) + "..." if room >= NARROWEST else ""


def status(name: str, width: int = 0) -> Text:
    return Text(name.replace("_", " ").ljust(width), COLOURS.get(name, "red"))


def bar(done: float, total: float, width: int = 20) -> str:
    filled = int(width * done / total) if total else 0
    return f"[{'#' * filled}{'-' * (width - filled)}]"
