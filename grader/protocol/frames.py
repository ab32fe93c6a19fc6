"""How messages travel: as MessagePack, each after its length."""

from typing import BinaryIO

import msgspec

MAX_FRAME_BYTES = 32_000_000
REQUEST_BYTES = 2048  # a request to the fork server: test files' paths, each ended by zeros
CLEAN = "clean"  # what a worker sends once it has tidied up, if it is as good as new
INTERRUPT = "interrupt"  # on Windows, in place of the signal that a test's time is up
LOADED = "loaded"  # what a worker sends once it has loaded a job's code


def write_frame(stream: BinaryIO, record: object) -> None:
    data = msgspec.msgpack.encode(record)
    stream.write(len(data).to_bytes(4) + data)
    stream.flush()


def read_frame(stream: BinaryIO) -> bytes:
    """The next frame, or nothing if the stream has ended. One that is too long is not read."""
    size = int.from_bytes(stream.read(4))
    if size > MAX_FRAME_BYTES:
        return b"?"
    return frame if len(frame := stream.read(size)) == size else b""
