"""A worker that is started as a program of its own, where there is no fork."""

import os
import queue
import signal
import threading
from typing import BinaryIO

import msgspec

from grader.protocol.frames import INTERRUPT, read_frame


class PipeRequests:
    """A thread reads them while tests run, so that a worker in an endless loop still ends."""

    def __init__(self, stream: BinaryIO, root: str) -> None:
        self._root, self._frames = root, queue.SimpleQueue[bytes]()
        threading.Thread(target=self._listen, args=[stream], daemon=True).start()

    def next_frame(self) -> bytes:
        os.chdir(os.path.abspath(os.sep))  # Windows cannot move a folder that a process is in
        frame = self._frames.get()
        os.chdir(self._root)
        return frame

    def has_more(self) -> bool:
        return not self._frames.empty()

    def _listen(self, stream: BinaryIO) -> None:
        while frame := read_frame(stream):
            if frame == msgspec.msgpack.encode(INTERRUPT):
                signal.raise_signal(signal.SIGINT)
            else:
                self._frames.put(frame)
        os._exit(0)  # the judge is gone


def main(root: str, gpu: str) -> None:
    # On Windows, loading a library hangs while another thread reads the standard input.
    stream, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in 0, 1:
        os.dup2(nowhere, descriptor)
    requests = PipeRequests(stream, root)

    from grader.worker.collection import run_session  # only now, since torch is slow to import
    from grader.worker.serving import serve

    run_session(root, bool(gpu), lambda collection: serve(collection, requests, replies, nowhere))
