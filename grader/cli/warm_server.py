"""The warm process. It is the judge; its runner's fork server is what holds torch."""

import contextlib
import os
import select
import signal
import socket
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from grader.cli.screen import Screen, terminal
from grader.cli.show_tests import RUNS
from grader.cli.warm_client import receive, send
from grader.errors import Cancelled, KataError
from grader.practice.testing import Practice
from grader.settings import idle_limit

PATIENCE = 10.0  # seconds, for a client that has stopped talking


def main(root: str, path: str, inode: str, version: str, descriptor: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    listener, workspace = socket.socket(fileno=int(descriptor)), _inode(root)
    try:
        with Practice(Path(root)) as practice:
            runner = practice.runner
            deadline = time.monotonic() + PATIENCE
            while time.monotonic() < deadline and _inode(root) == workspace:
                if not _has_news(listener, wait=0.5):
                    if _inode(path) != int(inode):
                        return
                    continue
                with listener.accept()[0] as client, contextlib.suppress(OSError, Cancelled):
                    client.settimeout(PATIENCE)
                    theirs, *request = receive(client)
                    if theirs != version:
                        return
                    runner.cancelled = lambda: _has_news(client)  # it only ever hangs up
                    _answer(client, practice, *request)
                deadline = time.monotonic() + idle_limit()
                runner.cancelled = lambda: _has_news(listener)
                with contextlib.suppress(OSError, KataError, Cancelled):
                    practice.get_ready()
    finally:
        if _inode(path) == int(inode):
            os.unlink(path)


def _answer(
    client: socket.socket,
    practice: Practice,
    verb: str,
    choices: list[str],
    watching: bool,
    screen: Screen,
) -> None:
    try:
        idle_limit()  # a bad setting is the caller's to hear about
        file = SimpleNamespace(write=lambda text: send(client, "text", text), flush=lambda: None)
        status = RUNS[verb](practice, choices, terminal(watching, screen, file))
    except (KataError, OSError) as error:
        send(client, "error", str(error))
    else:
        send(client, "status", status)


def _has_news(connection: socket.socket, wait: float = 0) -> bool:
    return bool(select.select([connection], [], [], wait)[0])


def _inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None
