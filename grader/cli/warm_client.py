"""Asking the warm process for a verdict.

Start-up time is most of what a learner waits for, so this imports only what is built into Python.
"""

import marshal
import os
import sys
import zlib

from grader.cli.warm_link import SECRET_BYTES, Card, call, card_path, read, read_card, receive
from grader.errors import Cancelled, KataError
from grader.location import PACKAGE, apart, python_command
from grader.settings import worker_environment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def signature(root: str) -> str:
    """Changes with anything that a warm process has loaded. Exercises it reads afresh anyway."""
    settings = {k: v for k, v in os.environ.items() if k.startswith("KATA_") and k != "KATA_MAKE"}
    settings |= worker_environment()
    parts: list[object] = [root, os.stat(root).st_ino, sys.executable, sorted(settings.items())]
    # Installing or removing a package touches the folder that holds it.
    libraries = [path for path in sys.path if path.endswith("-packages") and os.path.isdir(path)]
    parts += [(path, os.stat(path).st_mtime_ns) for path in libraries]

    inner = [
        entry.path for entry in os.scandir(PACKAGE) if entry.is_dir() and "__" not in entry.name
    ]
    for entry in (entry for folder in [PACKAGE, *inner] for entry in os.scandir(folder)):
        if entry.name.endswith(".py") and not entry.name.startswith("."):
            parts.append((entry.name, entry.stat().st_mtime_ns, entry.stat().st_size))
    # An author edits these, and times are too coarse on some file systems.
    for entry in os.scandir(os.path.join(root, "tests")):
        if entry.name.endswith(".py") and not entry.name.startswith("."):
            with open(entry.path, "rb", buffering=0) as file:
                parts.append((entry.name, zlib.crc32(file.read())))
    return f"{zlib.crc32(ascii(parts).encode()):08x}"


def ask(
    root: str,
    request: tuple[object, ...],
    write: "Callable[[str], object]",
    is_stale: "Callable[[], bool] | None" = None,
) -> int | None:
    """The exit status, or None if no warm process can be had."""
    if (path := card_path(root)) is None:
        return None
    version = signature(root)
    for start_anew in False, True:
        try:
            if not (card := _start(root, path, version) if start_anew else read_card(path)):
                continue
            connection = call(card, version, *request)
        except OSError:
            continue
        try:
            if (status := _relay(connection, card, write, is_stale)) is not None:
                return status
        finally:
            connection.close()
    return None


def _relay(
    connection: "Any",
    card: Card,
    write: "Callable[[str], object]",
    is_stale: "Callable[[], bool] | None",
) -> int | None:
    is_known = False
    while True:
        if is_stale or sys.platform == "win32":  # where Ctrl-C does not end a wait on a socket
            _wait(connection, is_stale or bool)
        try:
            if not is_known:
                if not (is_known := read(connection, SECRET_BYTES) == card[2]):
                    return None
                continue
            kind, value = receive(connection)
        except OSError:
            return None  # it was out of date and has left, or it was killed
        if kind == "error":
            raise KataError(value)
        if kind == "status":
            return value
        write(value)


def _wait(connection: "Any", is_stale: "Callable[[], bool]") -> None:
    """Until there is something to read. Hanging up is what stops the warm process."""
    import select

    while not select.select([connection], [], [], 0.02)[0]:
        if is_stale():
            raise Cancelled


def stop(root: str) -> None:
    """A warm process that is shown the wrong signature leaves."""
    if card := read_card(card_path(root) or ""):
        try:
            connection = call(card, "")
            while connection.recv(SECRET_BYTES):
                pass
            connection.close()
        except OSError:
            pass


def _start(root: str, path: str, version: str) -> Card | None:
    """It sends its card here too, since another command may replace that in the folder at once."""
    import subprocess

    process = subprocess.Popen(
        python_command("grader.cli.warm_server", root, path, version),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=os.path.abspath(os.sep),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        **apart(),
    )
    assert process.stdout
    with process.stdout:
        line = process.stdout.readline().strip()
    return marshal.loads(bytes.fromhex(line.decode())) if line else None
