"""`kata watch`."""

import contextlib
import queue
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import watchfiles

from grader.cli import learn
from grader.cli.screen import screen, write
from grader.cli.test import test
from grader.course.katas import Course, Kata
from grader.errors import KataError

SAVED = "saved"
FOLDERS = "exercises", "tests", "solutions"
CLEAR = "\x1b[H\x1b[2J"


def watch(choices: list[str]) -> None:
    """Stay on the chosen kata. With none chosen, follow whichever exercise is saved."""
    root = Course.here().root
    kata, files = learn.one_kata(Course(root), choices), _contents(root)
    with _events(root) as events:
        _show(kata)
        while (event := events.get()) not in ("q", "\x03"):
            if event == SAVED and (now := _contents(root)) != files:
                changed = [path for path in now if now[path] != files.get(path)]
                saved = [k for k in Course(root).katas.values() if k.exercise_file in changed]
                if saved and not choices and kata not in saved:
                    kata = saved[0]
                files = now
                _show(kata)
            elif event == "n":
                kata = _after(kata)
                _show(kata)
            elif event in ("h", "l"):
                with _reporting(root):
                    write("\n")
                    learn.hint([kata.id]) if event == "h" else _list_around(kata)


def _list_around(kata: Kata) -> None:
    """As much of the list as fits on the screen, above the progress bar and the keys."""
    rows = learn.list_rows(found := learn.statuses(Course(kata.root)), kata)
    room = max(shutil.get_terminal_size().lines - 6, 5) if sys.stdout.isatty() else len(rows)
    start = max(min(list(found).index(kata) - room // 2, len(rows) - room), 0)
    command = "make list" if screen()[2] else "kata list"
    rest = [f"  ({len(rows) - room} more; {command} shows them all)"] * (len(rows) > room)
    write("\n".join(rows[start : start + room] + rest) + "\n")


def _after(kata: Kata) -> Kata:
    found = learn.statuses(Course(kata.root))
    ahead = sorted(found, key=lambda other: other.name <= kata.name)
    return next((other for other in ahead if found[other] != "passed"), ahead[0])


def _show(kata: Kata) -> None:
    write(CLEAR if screen()[1] else "\n")
    write(f"Testing kata {kata.id}, at {time.strftime('%H:%M:%S')}\n")  # a timeout takes seconds
    with _reporting(kata.root):
        test([kata.id], watching=True)


@contextlib.contextmanager
def _reporting(root: Path) -> Iterator[None]:
    """End with the progress bar and the keys. An error is shown, and the watch goes on."""
    try:
        yield
        write(f"\n{learn.progress_line(learn.statuses(Course(root)))}\n")
    except KataError as error:
        write(f"kata: {error}\n")
    write("Watching for saves.  h hint   n next   l list   q quit\n")


def _contents(root: Path) -> dict[Path, bytes]:
    contents = {}
    for path in (path for folder in FOLDERS for path in (root / folder).glob("[!.]*.py")):
        with contextlib.suppress(OSError):  # an editor may be renaming it just now
            contents[path] = path.read_bytes()
    return contents


@contextlib.contextmanager
def _events(root: Path) -> Iterator["queue.SimpleQueue[str]"]:
    """A queue of keys, and of moments at which a file may have changed."""
    events: queue.SimpleQueue[str] = queue.SimpleQueue()
    done = threading.Event()

    def files() -> None:
        # Folders and not files, for editors that save by renaming. The timeout covers mounts that
        # send no events, such as Windows drives under WSL.
        folders = [root / folder for folder in FOLDERS if (root / folder).is_dir()]
        for _ in watchfiles.watch(
            *folders,
            step=8,
            debounce=50,
            rust_timeout=250,
            yield_on_timeout=True,
            stop_event=done,
            recursive=False,
        ):
            if events.empty():
                events.put(SAVED)

    def keys() -> None:
        while key := _read_key():
            events.put(key.lower())

    watcher = threading.Thread(target=files)
    watcher.start()
    try:
        with _single_keys():
            threading.Thread(target=keys, daemon=True).start()
            yield events
    finally:
        done.set()
        watcher.join()


if sys.platform == "win32":
    from msvcrt import getwch as _read_key

    _single_keys = contextlib.nullcontext
else:
    import os
    import termios
    import tty

    def _read_key() -> str:
        return os.read(0, 1).decode(errors="replace")

    @contextlib.contextmanager
    def _single_keys() -> Iterator[None]:
        """Have the terminal pass on each key without waiting for Enter."""
        with contextlib.ExitStack() as restore:
            if os.isatty(0):
                restore.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
                tty.setcbreak(0)
            yield
