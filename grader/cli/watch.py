"""`kata watch`."""

import datetime
import queue
import threading
from collections.abc import Callable

from grader.cli import keyboard, learn
from grader.cli.screen import tell, terminal
from grader.cli.test import run
from grader.course.course import Course
from grader.course.kata import Kata
from grader.errors import Cancelled, KataError
from grader.practice.guidance import statuses
from grader.practice.watching import Watch
from grader.present.learning import list_around, progress_line
from grader.verdicts.reports import Notice

SAVED = "saved"


def watch(choices: list[str]) -> None:
    state, events = Watch(Course.here().root, choices), queue.SimpleQueue[str]()
    noticed = threading.Event()

    def maybe_saved() -> None:
        if events.empty():
            events.put(SAVED)
        noticed.set()

    def is_stale() -> bool:
        """Asked often while a run goes on, so the files are read only after a notice."""
        if not noticed.is_set():
            return False
        noticed.clear()
        return state.is_stale()

    def show(what: str) -> None:
        try:
            _show(state.kata, what, is_stale)
        except Cancelled:
            events.put(SAVED)

    def read_keys() -> None:
        while key := keyboard.read_key():
            events.put(key.lower())

    with state.noticing(maybe_saved), keyboard.single_keys():
        threading.Thread(target=read_keys, daemon=True).start()
        show("test")
        while (event := events.get()) not in ("q", "\x03"):
            if event == "n":
                state.move_on()
            if event == "n" or (event == SAVED and state.has_changed()):
                show("test")
            elif event in ("h", "e", "l"):
                show(event)


def _show(kata: Kata, what: str, is_stale: Callable[[], bool]) -> None:
    """Each ends with the progress bar and the keys. An error is shown, and the watch goes on."""
    shown = terminal()
    if what == "test" and shown.console.color_system:
        shown.console.clear()
    else:
        shown.show([""])
    try:
        if what == "test":
            tell([Notice("testing", kata=kata.id, time=datetime.datetime.now())])  # it may be slow
            run("test", [kata.id], is_stale)
        elif what == "e":
            run("explain", [kata.id], is_stale)
        elif what == "h":
            learn.hint([kata.id])
        found = statuses(Course(kata.root))
        shown.show(
            [*(list_around(shown, found, kata.id) if what == "l" else ()), "", progress_line(found)]
        )
    except KataError as error:
        shown.show([f"kata: {error}"])
    tell([Notice("watching")])
