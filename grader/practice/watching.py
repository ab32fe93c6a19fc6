"""Watch mode: noticing saves, and choosing the kata to test."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from grader.course.course import Course
from grader.practice.guidance import first_unfinished, one_kata

FOLDERS = "exercises", "tests", "solutions"
LOOK, SETTLE = 0.015, 0.004  # seconds
LONGEST_GAP = 0.25  # seconds; for the other folders, and for file systems with coarse times


class Watch:
    """Stays on the chosen kata. With none chosen, it follows whichever exercise is saved."""

    def __init__(self, root: Path, choices: list[str]) -> None:
        self._root, self._follows = root, not choices
        self.kata, self._files = one_kata(Course(root), choices), self._contents()

    def is_stale(self) -> bool:
        return self._files != self._contents()

    def has_changed(self) -> bool:
        before, self._files = self._files, self._contents()
        if before == self._files:
            return False
        changed = [path for path in self._files if self._files[path] != before.get(path)]
        saved = [
            kata for kata in Course(self._root).katas.values() if kata.exercise_file in changed
        ]
        if saved and self._follows and self.kata not in saved:
            self.kata = saved[0]
        return True

    def move_on(self) -> None:
        course = Course(self._root)
        ahead = sorted(course.katas.values(), key=lambda other: other.name <= self.kata.name)
        self.kata = first_unfinished(course, ahead) or ahead[0]

    @contextlib.contextmanager
    def noticing(self, maybe_saved: Callable[[], object]) -> Iterator[None]:
        """Calls `maybe_saved`, from a thread, at each moment when a file may have changed."""
        done = threading.Event()

        def watch() -> None:
            # Looking works on every system and mount, and the folder is small.
            seen, due = self._stamps(), time.monotonic() + LONGEST_GAP
            while not done.wait(LOOK):
                if (now := self._stamps()) != seen or time.monotonic() > due:
                    while now != seen and not done.wait(SETTLE):  # an editor may still be writing
                        seen, now = now, self._stamps()
                    due = time.monotonic() + LONGEST_GAP
                    maybe_saved()

        (watcher := threading.Thread(target=watch)).start()
        try:
            yield
        finally:
            done.set()
            watcher.join()

    def _stamps(self) -> list[tuple[str, int, int]]:
        with contextlib.suppress(OSError), os.scandir(self._root / FOLDERS[0]) as entries:
            return [(e.name, e.stat().st_mtime_ns, e.stat().st_size) for e in entries]
        return []

    def _contents(self) -> dict[Path, bytes]:
        contents = {}
        for path in (p for folder in FOLDERS for p in (self._root / folder).glob("[!.]*.py")):
            with contextlib.suppress(OSError):  # an editor may be renaming it just now
                contents[path] = path.read_bytes()
        return contents
