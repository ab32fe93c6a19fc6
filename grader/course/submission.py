"""What a learner hands in: a file for each kata, and any modules of their own."""

import functools
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from pathlib import Path

from grader.course.source import MAX_BYTES

Submission = dict[str, bytes]  # a kata's name -> its file. The learner's own modules go by theirs
IMPORT = re.compile(rb"\b(?:from|import)\s(?:\\\r?\n|\([^()]*|[^\n(])*")


def number_in(file_name: str) -> int | None:
    """The kata's number in a name such as `Copy of EX 03 (1).ipynb`."""
    found = re.search(r"(?<![a-z])ex[ _-]?(\d{1,4})(?!\d)", file_name.lower())
    return int(found[1]) if found else None


def with_modules(work: Submission, others: Mapping[str, Callable[[], bytes]]) -> Submission:
    """With those of the learner's other files that it may import, directly or not."""
    work, contents = dict(work), list(work.values())
    for content in contents:
        for name in mentioned(content, others.keys() - work.keys()):
            work[name] = others[name]()
            contents.append(work[name])
    return work


def mentioned(content: bytes, names: Iterable[str]) -> list[str]:
    """The modules that it may import. This errs towards too many, and needs no parsing."""
    words = _words_of_imports(content)
    return [name for name in sorted(names) if name.isidentifier() and name.encode() in words]


@functools.lru_cache(maxsize=64)
def _words_of_imports(content: bytes) -> set[bytes]:
    return set(re.split(rb"[\s.,;()]+", b" ".join(IMPORT.findall(content))))


def read_submission(folder: Path, katas: Collection[str]) -> Submission:
    def read(path: Path) -> bytes:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)

    paths = sorted(folder.iterdir(), key=lambda path: path.name.islower())
    paths = [path for path in paths if path.suffix.lower() == ".py" and path.is_file()]
    work = {path.stem.lower(): read(path) for path in paths if path.stem.lower() in katas}
    return with_modules(work, {path.stem: partial(read, path) for path in paths})
