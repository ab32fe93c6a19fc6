"""Asking the warm process for a verdict.

Start-up time is most of what a learner waits for, so this imports only what is built into Python.
"""

import _socket
import marshal
import os
import stat
import sys
import zlib

from grader.errors import Cancelled, KataError
from grader.location import PACKAGE, python_command
from grader.settings import worker_environment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def address(root: str) -> str | None:
    """The socket's path, in a folder that only this user can enter; None if there is no such."""
    base = os.environ.get("XDG_RUNTIME_DIR") or os.environ.get("TMPDIR") or "/tmp"
    if len(os.fsencode(base)) > 60 or not os.path.isdir(base):  # a socket's path must be short
        base = "/tmp"
    folder = os.path.join(os.path.abspath(base), f"kata-{os.getuid()}")
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        status = os.lstat(folder)
    except OSError:
        return None
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        return None
    return os.path.join(folder, f"{zlib.crc32(os.fsencode(root)):08x}")


def signature(root: str) -> str:
    """Changes with anything that a warm process has loaded. Exercises it reads afresh anyway."""
    settings = {k: v for k, v in os.environ.items() if k.startswith("KATA_") and k != "KATA_MAKE"}
    settings |= worker_environment()
    parts: list[object] = [root, os.stat(root).st_ino, sys.executable, sorted(settings.items())]
    # Installing or removing a package touches the folder that holds it.
    libraries = [path for path in sys.path if path.endswith("-packages") and os.path.isdir(path)]
    parts += [(path, os.stat(path).st_mtime_ns) for path in libraries]

    # Contents and not times, which are too coarse on some file systems.
    inner = [entry.path for entry in os.scandir(PACKAGE) if entry.is_dir()]
    for folder in PACKAGE, *sorted(inner), os.path.join(root, "tests"):
        for name in sorted(os.listdir(folder)):
            if name.endswith(".py") and not name.startswith("."):
                with open(os.path.join(folder, name), "rb", buffering=0) as file:
                    parts.append((name, zlib.crc32(file.read())))
    return f"{zlib.crc32(ascii(parts).encode()):08x}"


def send(connection: "Any", *message: "Any") -> None:
    data = marshal.dumps(message)
    connection.sendall(len(data).to_bytes(4) + data)


def receive(connection: "Any") -> "Any":
    def read(size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := connection.recv(min(size - len(data), 65536))):
                raise ConnectionResetError
            data += more
        return data

    return marshal.loads(read(int.from_bytes(read(4))))


def ask(
    root: str,
    request: tuple[object, ...],
    write: "Callable[[str], object]",
    is_stale: "Callable[[], bool] | None" = None,
) -> int | None:
    """The exit status, or None if no warm process can be had."""
    if (path := address(root)) is None:
        return None
    version = signature(root)
    for start_anew in False, True:
        connection = _socket.socket(_socket.AF_UNIX)
        try:
            try:
                _start(root, path, version, connection) if start_anew else connection.connect(path)
                send(connection, version, *request)
            except OSError:
                continue
            if (status := _relay(connection, write, is_stale)) is not None:
                return status
        finally:
            connection.close()
    return None


def _relay(
    connection: "Any", write: "Callable[[str], object]", is_stale: "Callable[[], bool] | None"
) -> int | None:
    while True:
        if is_stale:
            _wait(connection, is_stale)
        try:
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
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.connect(address(root) or "")
        send(connection, "")
        connection.recv(1)
    except OSError:
        pass
    finally:
        connection.close()


def _start(root: str, path: str, version: str, connection: "Any") -> None:
    """Listen first and hand the socket over, so that there is no waiting for it to appear."""
    import socket
    import subprocess

    with socket.socket(socket.AF_UNIX) as listener:
        draft = f"{path}.{os.urandom(3).hex()}"
        listener.bind(draft)
        os.chmod(draft, 0o600)
        listener.listen()
        connection.connect(draft)
        inode = os.stat(draft).st_ino
        os.replace(draft, path)  # any earlier process sees that it was replaced, and leaves
        arguments = root, path, str(inode), version, str(listener.fileno())
        subprocess.Popen(
            python_command("grader.cli.warm_server", *arguments),
            pass_fds=[listener.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )
