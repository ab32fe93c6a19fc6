"""The warm process. It is the judge; its runner's worker is what holds torch."""

import contextlib
import marshal
import os
import secrets
import select
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

from grader.cli.screen import Screen, terminal
from grader.cli.show_tests import RUNS
from grader.cli.warm_link import SECRET_BYTES, Card, encoded, read, read_card, receive
from grader.errors import Cancelled, KataError
from grader.practice.testing import Practice
from grader.settings import idle_limit

PATIENCE = 10.0  # seconds, for a client that has stopped talking
GREETING = 1.0  # seconds, for a caller to show its secret


def main(root: str, path: str, version: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with _listening(path) as (listener, card), Practice(Path(root)) as practice:
        runner, workspace = practice.runner, _inode(root)
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline and _inode(root) == workspace:
            if not _has_news(listener, wait=0.5):
                if read_card(path) != card:  # a newer process has taken its place
                    return
                continue
            with listener.accept()[0] as client, contextlib.suppress(OSError, Cancelled):
                if not _admit(client, card):
                    continue
                theirs, *request = receive(client)
                if theirs != version:
                    return
                runner.cancelled = lambda: _has_news(client)  # it only ever hangs up
                _answer(client, practice, *request)
            deadline = time.monotonic() + idle_limit()
            runner.cancelled = lambda: _has_news(listener)
            with contextlib.suppress(OSError, KataError, Cancelled):
                practice.get_ready()


@contextlib.contextmanager
def _listening(path: str) -> Iterator[tuple[socket.socket, Card]]:
    own = f"{path}.{secrets.token_hex(3)}"
    if sys.platform == "win32":
        listener = socket.create_server(("127.0.0.1", 0))
    else:
        listener = socket.create_server(own, family=socket.AF_UNIX)
        os.chmod(own, 0o600)
    card = listener.getsockname(), os.urandom(SECRET_BYTES), os.urandom(SECRET_BYTES)
    try:
        with tempfile.NamedTemporaryFile(dir=os.path.dirname(path), delete=False) as draft:
            draft.write(marshal.dumps(card))
        os.replace(draft.name, path)
        print(marshal.dumps(card).hex(), flush=True)
        yield listener, card
    finally:
        for name in [own, path] if read_card(path) == card else [own]:
            Path(name).unlink(missing_ok=True)
        listener.close()


def _admit(client: socket.socket, card: Card) -> bool:
    client.settimeout(GREETING)
    with contextlib.suppress(OSError):
        if secrets.compare_digest(read(client, SECRET_BYTES), card[1]):
            if client.family == socket.AF_INET:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.settimeout(PATIENCE)
            client.sendall(card[2])
            return True
    return False


def _answer(
    client: socket.socket,
    practice: Practice,
    verb: str,
    choices: list[str],
    watching: bool,
    screen: Screen,
) -> None:
    def send(*message: object) -> None:
        client.sendall(encoded(*message))

    try:
        idle_limit()  # a bad setting is the caller's to hear about
        file = SimpleNamespace(write=lambda text: send("text", text), flush=lambda: None)
        status = RUNS[verb](practice, choices, terminal(watching, screen, file))
    except (KataError, OSError) as error:
        send("error", str(error))
    else:
        send("status", status)


def _has_news(connection: socket.socket, wait: float = 0) -> bool:
    return bool(select.select([connection], [], [], wait)[0])


def _inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None
