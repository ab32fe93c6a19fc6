"""A cache that cannot go stale."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec

from grader.files import write_atomically

T = TypeVar("T")


class Store:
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
            content = version.encode() + msgspec.msgpack.encode(value)
            try:
                write_atomically(self._folder / slot, content, durable=False)
            except OSError:
                self._folder = None  # a read-only workspace is only slower

    def _read(self, slot: str, version: str, kind: type[T]) -> T:
        content = (self._folder / slot).read_bytes() if self._folder else b""
        if not content.startswith(version.encode()):
            raise ValueError("out of date")
        return msgspec.msgpack.decode(content[len(version) :], type=kind)
