"""Folders and archives as one kind of tree. Nothing is ever extracted to disk."""

import functools
import gzip
import io
import os
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Literal

from grader.classroom.submissions.file_names import decode_name, zip_paths

MAX_ARCHIVE_BYTES = 50_000_000
MAX_UNPACKED_BYTES = 200_000_000
MAX_ENTRIES = 20_000
ARCHIVE = re.compile(r"\.(zip|tar|tgz|tar(-\d+)?\.gz)$", re.I)
UNREADABLE = (
    *(OSError, EOFError, ValueError, RuntimeError),
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error),
)


class UnsafeUpload(Exception):
    """This student's work cannot safely be read."""


@dataclass
class Node:
    name: str
    kind: Literal["file", "folder", "link"]
    size: int = 0
    open: Callable[[], IO[bytes] | None] = io.BytesIO
    list: Callable[[], Iterable["Node"]] = field(default=tuple)

    def read(self, limit: int) -> bytes:
        """At most `limit` bytes, whatever size the file claims to have."""
        with self.open() or io.BytesIO() as file:
            return file.read(limit)


def from_path(path: Path) -> Node:
    status = path.lstat()
    name = decode_name(os.fsencode(path.name))
    if stat.S_ISDIR(status.st_mode):
        return Node(name, "folder", list=lambda: map(from_path, sorted(path.iterdir())))
    if stat.S_ISREG(status.st_mode):
        return Node(name, "file", status.st_size, lambda: path.open("rb"))
    return Node(name, "link")  # or a pipe or a device, which are no safer


def from_zip(name: str, file: IO[bytes] | Path, one_student: bool = False) -> Node:
    archive = zipfile.ZipFile(file)

    def open_entry(entry: zipfile.ZipInfo) -> IO[bytes]:
        # The other methods cannot be read a bounded piece at a time.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("unusual compression")
        return archive.open(entry)

    def node(entry: zipfile.ZipInfo, path: str) -> Node:
        if stat.S_ISLNK(entry.external_attr >> 16):
            return Node(path, "link")
        kind: Literal["file", "folder"] = "folder" if path.endswith("/") else "file"
        return Node(path, kind, entry.file_size, functools.partial(open_entry, entry))

    entries = archive.infolist()
    return _nest(name, map(node, entries, zip_paths(entries, one_student)))


def unpack(node: Node) -> Node:
    """A student's archive, as a folder."""
    if node.size > MAX_ARCHIVE_BYTES:
        raise UnsafeUpload(f"{node.name} is over the limit of {MAX_ARCHIVE_BYTES // 10**6} MB")
    content = io.BytesIO(node.read(MAX_ARCHIVE_BYTES))
    if node.name.lower().endswith(".zip"):
        return from_zip(node.name, content, one_student=True)
    if node.name.lower().endswith("gz"):
        content = io.BytesIO(gzip.GzipFile(fileobj=content).read(MAX_UNPACKED_BYTES + 1))
        if content.getbuffer().nbytes > MAX_UNPACKED_BYTES:
            raise UnsafeUpload(f"{node.name} unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB")
    archive = tarfile.TarFile(fileobj=content, encoding="utf-8", errors="replace")
    members = []
    for member in archive:
        kind = "file" if member.isreg() else "folder" if member.isdir() else "link"
        opener = functools.partial(archive.extractfile, member)
        path = member.name.replace("\\", "/")
        members.append(Node(path, kind, member.size, opener))  # type: ignore[arg-type]
        if len(members) > MAX_ENTRIES:
            raise UnsafeUpload(f"{node.name} holds over {MAX_ENTRIES:,} files")
    return _nest(node.name, members)


def _nest(name: str, entries: Iterable[Node]) -> Node:
    """A tree, from nodes that are named by their whole paths. An absolute path starts at `..`."""
    children: dict[tuple[str, ...], list[Node]] = {(): []}
    for entry in entries:
        path = re.sub(r"^([A-Za-z]:)?/", "../", entry.name)
        parts = tuple(part for part in path.split("/", 64) if part not in ("", "."))
        folder = parts if entry.kind == "folder" else parts[:-1]
        for depth in range(len(folder)):
            if (inner := folder[: depth + 1]) not in children:
                children[inner] = []
                children[inner[:-1]].append(Node(inner[-1], "folder", list=children[inner].copy))
        if entry.kind != "folder" and parts:
            entry.name = parts[-1]
            children[folder].append(entry)
    return Node(name, "folder", list=children[()].copy)
