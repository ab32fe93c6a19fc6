"""Writing that loses nothing."""

import contextlib
import filecmp
import hashlib
import io
import itertools
import os
import time
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path


def digest(*parts: bytes | str) -> str:
    total = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="replace") if isinstance(part, str) else part
        total.update(b"%d:%b" % (len(data), data))
    return total.hexdigest()[:32]


Content = bytes | str | Iterator[bytes]


@contextlib.contextmanager
def _draft(path: Path, content: Content, durable: bool) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    content = content.encode() if isinstance(content, str) else content
    mode = 0o777 if isinstance(content, bytes) and content.startswith(b"#!") else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: Content, durable: bool = True) -> None:
    """Leave either the old file or the whole new one, whenever the process dies.

    A script is made executable, as it is in `zipped`.
    """
    with _draft(path, content, durable) as draft:
        draft.replace(path)


def back_up(path: Path, folder: Path) -> Path:
    """Copy `path` into `folder`, under a dated name that no earlier backup has."""
    stem = f"{path.stem}.{time.strftime('%Y%m%d-%H%M%S')}"
    names = (f"{stem}{f'-{n}' if n else ''}{path.suffix}" for n in itertools.count())
    backup = next(folder / name for name in names if not (folder / name).exists())
    write_atomically(backup, path.read_bytes())
    return backup


def retire(path: Path, backups: Path) -> None:
    back_up(path, backups)
    path.unlink()


def replace_with_backup(path: Path, content: Content, backups: Path) -> None:
    with _draft(path, content, durable=True) as draft:
        if path.exists() and not filecmp.cmp(path, draft, shallow=False):
            back_up(path, backups)
        draft.replace(path)


def zipped(files: Mapping[str, bytes]) -> bytes:
    """The same files always give the same bytes. Scripts are marked executable."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in sorted(files.items()):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if content.startswith(b"#!") else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
