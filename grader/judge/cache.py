"""A cache that cannot go stale, and that notices damage."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec

from grader.files import write_atomically

T = TypeVar("T")


class Cache:
    """Named slots that each keep one value, with the digest of all that it was made from.

    Several processes may share a folder.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._memory: dict[str, tuple[str, object]] = {}

    def get(self, slot: str, version: str, kind: type[T], make: Callable[[], T]) -> T:
        if (value := self.find(slot, version, kind)) is None:
            self.put(slot, version, value := make())
        return value

    def find(self, slot: str, version: str, kind: type[T]) -> T | None:
        if self._memory.get(slot, ("",))[0] != version:
            try:
                self._memory[slot] = version, self._read(slot, version, kind)
            except (OSError, ValueError):
                return None
        return self._memory[slot][1]  # type: ignore[return-value]

    def put(self, slot: str, version: str, value: object) -> None:
        self._memory[slot] = version, value
        if self._folder:
            data = msgspec.msgpack.encode(value)
            content = _header(version, data) + data
            try:
                write_atomically(self._folder / slot, content, durable=False)
            except OSError:
                self._folder = None  # a read-only workspace is only slower

    def _read(self, slot: str, version: str, kind: type[T]) -> T:
        content = (self._folder / slot).read_bytes() if self._folder else b""
        data = content[len(version) + 4 :]
        if not content.startswith(_header(version, data)):
            raise ValueError("out of date, or damaged")
        return msgspec.msgpack.decode(data, type=kind)


def _header(version: str, data: bytes) -> bytes:
    return version.encode() + zlib.crc32(data).to_bytes(4)
