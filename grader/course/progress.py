"""What a learner has done so far. It steers `list`, `hint` and `test`, and never a grade."""

import contextlib
from pathlib import Path

import msgspec

from grader.course.kata import Kata
from grader.course.source import parse
from grader.course.submission import Submission
from grader.errors import KataError
from grader.files import digest, retire, write_atomically

FORMAT = 1


class Entry(msgspec.Struct):
    version: str = ""  # of the exercise and the tests, at the last verdict
    status: str = ""
    tasks: dict[str, str] = {}  # each task's status, at the last verdict
    hints: dict[str, int] = {}  # how many have been shown, by task


class Versioned(msgspec.Struct):
    format: int


class Saved(Versioned):
    katas: dict[str, Entry] = {}


class Progress:
    def __init__(self, root: Path) -> None:
        self._path = root / ".kata" / "progress.json"

    def status(self, kata: Kata, submission: Submission) -> str:
        """The last verdict if it still holds. Otherwise missing, not_started or edited."""
        if kata.name not in submission:
            return "missing"
        if all(parse(submission[kata.name]).unwritten_line(task) for task in kata.points):
            return "not_started"
        entry = self._load().katas.get(kata.name, Entry())
        return entry.status if entry.version == _version(kata, submission) else "edited"

    def record(
        self, kata: Kata, submission: Submission, status: str, tasks: dict[str, str]
    ) -> None:
        saved = self._load()
        old = saved.katas.get(kata.name, Entry())
        saved.katas[kata.name] = new = Entry(_version(kata, submission), status, tasks, old.hints)
        if new != old:
            self._save(saved)

    def task_in_hand(self, kata: Kata, submission: Submission) -> str:
        """The first task that is unwritten, or that was written and failed when last run."""
        source = parse(submission.get(kata.name, b""))
        last = self._load().katas.get(kata.name, Entry()).tasks
        unwritten = [task for task in kata.points if source.unwritten_line(task)]
        failed = [t for t in kata.points if last.get(t) not in (None, "passed", "not_started")]
        untested = [task for task in kata.points if last.get(task) != "passed"]
        in_order = [task for task in kata.points if task in failed + unwritten]
        return [*in_order, *untested, *kata.points][0]

    def next_hint(self, kata: Kata, task: str) -> int:
        """Count one more hint as shown, and return how many that makes."""
        saved = self._load()
        hints = saved.katas.setdefault(kata.name, Entry()).hints
        hints[task] = min(max(hints.get(task, 0), 0) + 1, len(kata.hints[task]))
        with contextlib.suppress(OSError):  # in a read-only workspace, it stays the first
            self._save(saved)
        return hints[task]

    def _load(self) -> Saved:
        try:
            content = self._path.read_text(encoding="utf-8-sig")
            if msgspec.json.decode(content, type=Versioned).format > FORMAT:
                raise KataError(f"{self._path} is from a newer version. Upgrade, or move it away.")
            return msgspec.json.decode(content, type=Saved)
        except (FileNotFoundError, NotADirectoryError):
            return Saved(FORMAT)
        except (ValueError, RecursionError):
            with contextlib.suppress(OSError):
                retire(self._path, self._path.parent / "backups")
            return Saved(FORMAT)

    def _save(self, saved: Saved) -> None:
        write_atomically(self._path, msgspec.json.format(msgspec.json.encode(saved)))


def _version(kata: Kata, submission: Submission) -> str:
    return digest(submission.get(kata.name, b""), kata.tests.text)
