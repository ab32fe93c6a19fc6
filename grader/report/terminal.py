"""Results as text. Only ASCII is added, so that any console can show it."""

import re
import textwrap
import unicodedata
from dataclasses import dataclass

from grader.judge.results import KataResult, Scored, TaskResult

MAX_LINES = 29
KEYS = {"hint": "h", "test": "n"}  # in watch mode, where "test" only ever means the next kata
PRINTED_LINES = 6
NARROWEST = 8  # columns in which a clipped text still says something
JOINERS = "\u200c\u200d\u180e"  # invisible, but Persian, Indic and Mongolian names need them
COLOURS = {"passed": "32", "not_started": "33", "edited": "33", "blocked": "33", "missing": "33"}


def inert(text: str) -> str:
    """Spell out control characters, so that a submission cannot steer the terminal."""

    def spell(match: re.Match[str]) -> str:
        character = match[0]
        is_spacing = character in JOINERS or unicodedata.category(character) == "Zs"
        return character if character.isprintable() or is_spacing else ascii(character)[1:-1]

    return re.sub(r"[^\n -~]", spell, text.replace("\r\n", "\n").expandtabs(4))


def bar(done: float, total: float, width: int = 20) -> str:
    filled = int(width * done / total) if total else 0
    return f"[{'#' * filled}{'-' * (width - filled)}]"


def points(part: Scored) -> str:
    score = "?" if part.score is None else f"{round(part.score, 2):g}"
    return f"{score}/{round(part.max_score, 2):g}"


def borrowing(borrowed: list[str]) -> str:
    """What to tell a learner for whose earlier katas the reference stood in."""
    verb = "is" if len(borrowed) == 1 else "are"
    note = f"Ran on the reference's {', '.join(borrowed)}, as yours {verb} missing or not green."
    return note if borrowed else ""


def standing_in(task: TaskResult) -> str:
    """Likewise, for the other tasks of the same kata."""
    return f"with the reference's {', '.join(task.borrowed)}" if task.borrowed else ""


@dataclass
class Terminal:
    width: int = 80
    colour: bool = False
    make: bool = False  # whether the user came through make, and so expects make's commands
    watching: bool = False  # then keys take the place of commands

    def paint(self, text: str, code: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self.colour else text

    def status(self, status: str, width: int = 0) -> str:
        return self.paint(status.replace("_", " ").ljust(width), COLOURS.get(status, "31"))

    def command(self, verb: str, kata_id: str) -> str:
        if self.watching and verb in KEYS:
            return f"press {KEYS[verb]}"
        return f"make {verb} EX={kata_id}" if self.make else f"kata {verb} {kata_id}"

    def wrap(self, text: str, indent: str = "") -> list[str]:
        lines = []
        for paragraph in inert(text).split("\n"):
            # Wide characters take two columns, and textwrap counts them as one.
            extra = _columns(paragraph) - len(paragraph)
            width = max(self.width - min(extra, self.width // 2), 20)
            options = {"initial_indent": indent, "subsequent_indent": indent}
            lines += textwrap.wrap(paragraph, width, break_on_hyphens=False, **options)  # type: ignore[arg-type]
        return lines

    def clip(self, text: str, used: int = 0) -> str:
        """The first line of `text`, cut to the columns that are left."""
        line, room = inert(text).partition("\n")[0], max(self.width - used, NARROWEST)
        if _columns(line) <= room:
            return line
        line = line[: room - 3]
        while _columns(line) > room - 3:
            line = line[:-1]
        return line + "..."

    def headline(self, kata: KataResult) -> str:
        title = self.clip(f"{kata.id} {kata.title}", used=26)
        return f"{self.paint(title, '1')}: {self.status(kata.status)}, {points(kata)}"

    def verdict(self, kata: KataResult, next_id: str | None = None, has_demo: bool = False) -> str:
        """One kata on one screen: the first failing task in full, and the rest in a line each."""
        failing = [task for task in kata.tasks if task.status != "passed"]
        first = next((t for t in failing if t.status not in ("not_started", "blocked")), None)
        first = first or next(iter(failing), None)
        head = [self.headline(kata), *self._tasks(kata, first)]
        head += self.wrap(borrowing(kata.borrowed), "  ") + self.device(kata.device, "  ")
        body = self.printed(first or next((t for t in kata.tasks if t.printed), None))
        if first is None:
            onward = f"Next: {self.command('test', next_id)}" if next_id else "That was the last."
            demo = f" See it at work: {self.command('demo', kata.id)}" if has_demo else ""
            foot = [f"Green.{demo}", onward]
        else:
            foot = self._advice(kata, first)
            room = max(MAX_LINES - len(head) - len(body) - len(foot) - 3, 3)
            body = ["", *self._explanation(kata, first, room), *body]
        return "\n".join([*head, *body, "", *foot]) + "\n"

    def summary(self, kata: KataResult) -> str:
        """A kata with a line for each task, or one line in all if they share their reason."""
        if len({task.message for task in kata.tasks}) == 1 and kata.message:
            lines = self.wrap(kata.message, "  ")[:3]
        else:
            lines = self._tasks(kata, None)
        lines += self.wrap(borrowing(kata.borrowed), "  ")
        lines += self.wrap(f"This score is in doubt. {kata.held}", "  ") if kata.held else []
        return "\n".join([self.headline(kata), *lines]) + "\n"

    def _tasks(self, kata: KataResult, in_full: TaskResult | None) -> list[str]:
        width = max(len(task.name) for task in kata.tasks)
        marks = max(len(points(task)) for task in kata.tasks)
        statuses = max(len(task.status) for task in kata.tasks)
        lines, said = [], {_gist(in_full): in_full.name} if in_full else {}
        for task in kata.tasks:
            cause = task.message.partition("\n")[0]
            if task.status == "not_started":
                cause = re.sub(r".* in (exercises/.*:)?", lambda m: "line " * bool(m[1]), cause)
            elif task.status == "passed":
                cause = standing_in(task)
            elif task is in_full:
                cause = f"{task.tests_passed} of {task.tests} tests pass" if task.tests else ""
                cause += f", {standing_in(task)}" * bool(task.borrowed)
            elif cause and said.setdefault(_gist(task), task.name) != task.name:
                cause = f"same cause as {said[_gist(task)]}"
            start = f"  {self.status(task.status, statuses)}  {task.name:{width}}"
            used = statuses + width + marks + 8
            cause = self.clip(cause, used) if used + NARROWEST <= self.width else ""
            lines.append(f"{start}  {points(task):>{marks}}  {cause}".rstrip())
        return lines

    def device(self, name: str, indent: str = "") -> list[str]:
        aside = " (on the CPU; no GPU was used)" if name == "simulated" else ""
        return self.wrap(f"Second device: {name}{aside}.", indent) if name else []

    def _explanation(self, kata: KataResult, task: TaskResult, room: int) -> list[str]:
        cause, _, evidence = task.message.partition("\n")
        shared = all(other.message == task.message for other in kata.tasks)
        if not (shared or task.status == "not_started"):
            cause = f"{task.name}: {cause}"
        lines = [self.paint(line, "1") for line in self.wrap(cause)] + self.wrap(evidence, "  ")
        return lines if len(lines) <= room else [*lines[: room - 1], "  ..."]

    def printed(self, task: TaskResult | None) -> list[str]:
        if not (task and task.printed.strip()):
            return []
        lines = task.printed.strip("\n").split("\n")
        if len(lines) > PRINTED_LINES:
            lines[PRINTED_LINES - 1 :] = ["... (cut here)"]
        return ["", "Your code printed:", *(f"  | {self.clip(line, used=4)}" for line in lines)]

    def _advice(self, kata: KataResult, task: TaskResult) -> list[str]:
        hint = f"For a hint: {self.command('hint', kata.id)}"
        if kata.status == "not_started":
            then = "save" if self.watching else f"run {self.command('test', kata.id)} again"
            return [f"The lesson is at the top of that file. Then {then}.", hint]
        if kata.status == "missing":
            return [f"To get the stub back: {self.command('reset', kata.id)}"]
        if kata.status == "grader_error":
            return ["This is a fault of the grader or the course, and not of your code."]
        return [hint] if task.cause != "blocked" else []


def _gist(task: TaskResult) -> str:
    return task.message.partition("\n")[0].removeprefix("Probably: ")


def _columns(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)
