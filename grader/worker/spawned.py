"""A worker that is started as a program of its own, where there is no fork."""

import os
import queue
import signal
import threading
from typing import BinaryIO

import msgspec

from grader.protocol.frames import INTERRUPT, read_frame


def main(root: str, gpu: str) -> None:
    # On Windows, loading a library hangs while another thread reads the standard input.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in 0, 1:
        os.dup2(nowhere, descriptor)
    frames = queue.SimpleQueue[bytes]()
    threading.Thread(target=_listen, args=(requests, frames), daemon=True).start()

    from grader.worker.collection import run_session  # only now, since torch is slow to import
    from grader.worker.serving import serve

    def next_frame() -> bytes:
        os.chdir(os.path.abspath(os.sep))  # Windows cannot move a folder that a process is in
        frame = frames.get()
        os.chdir(root)
        return frame

    run_session(root, bool(gpu), lambda collection: serve(collection, next_frame, replies, nowhere))


def _listen(requests: BinaryIO, frames: "queue.SimpleQueue[bytes]") -> None:
    """This goes on while a test runs, so that a worker in an endless loop still ends."""
    while frame := read_frame(requests):
        if frame == msgspec.msgpack.encode(INTERRUPT):
            signal.raise_signal(signal.SIGINT)
        else:
            frames.put(frame)
    os._exit(0)  # the judge is gone
