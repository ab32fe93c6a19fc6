"""Writing that loses nothing."""

import hashlib
import itertools
import os
import time
from pathlib import Path


def digest(*parts: bytes | str) -> str:
    total = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="replace") if isinstance(part, str) else part
        total.update(b"%d:%b" % (len(data), data))
    return total.hexdigest()[:32]


def write_atomically(path: Path, content: bytes | str, durable: bool = True) -> None:
    """Leave either the old file or the whole new one, whenever the process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def back_up(path: Path, folder: Path) -> Path:
    """Copy `path` into `folder`, under a dated name that no earlier backup has."""
    stem = f"{path.stem}.{time.strftime('%Y%m%d-%H%M%S')}"
    names = (f"{stem}{f'-{n}' if n else ''}{path.suffix}" for n in itertools.count())
    backup = next(folder / name for name in names if not (folder / name).exists())
    write_atomically(backup, path.read_bytes())
    return backup
