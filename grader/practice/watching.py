"""Watch mode: noticing saves, and choosing the kata to test."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import watchfiles

from grader.course.course import Course
from grader.practice.guidance import first_unfinished, one_kata

FOLDERS = "exercises", "tests", "solutions"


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
            # Folders and not files, for editors that save by renaming. The timeout covers mounts
            # that send no events, such as Windows drives under WSL.
            for _ in watchfiles.watch(
                *(self._root / folder for folder in FOLDERS if (self._root / folder).is_dir()),
                step=8,
                debounce=50,
                rust_timeout=250,
                yield_on_timeout=True,
                stop_event=done,
                recursive=False,
            ):
                maybe_saved()

        (watcher := threading.Thread(target=watch)).start()
        try:
            yield
        finally:
            done.set()
            watcher.join()

    def _contents(self) -> dict[Path, bytes]:
        contents = {}
        for path in (p for folder in FOLDERS for p in (self._root / folder).glob("[!.]*.py")):
            with contextlib.suppress(OSError):  # an editor may be renaming it just now
                contents[path] = path.read_bytes()
        return contents
