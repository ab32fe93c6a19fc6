"""What a class run keeps in its output folder, so that it can resume and repeat."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import filelock
import msgspec

from grader.errors import KataError
from grader.files import digest, write_atomically
from grader.judge.keys import new_seed
from grader.verdicts.results import Student


class SavedStudent(msgspec.Struct):
    format: Literal[1]
    student: Student
    versions: dict[str, str]  # by kata name


class Seeded(msgspec.Struct):
    seed: int


def file_stem(student_id: str) -> str:
    """Safe as a file's name, and different for ids that differ only in case or punctuation."""
    plain = re.sub(r"[^\w-]", "_", student_id)[:40]
    is_safe = plain == student_id == student_id.lower() and plain.isascii()
    return plain if is_safe else f"{plain}.{digest(student_id)[:8]}"


class ClassState:
    """One file for each student, so that memory does not grow with the class."""

    def __init__(self, out: Path) -> None:
        self._out, self._folder = out, out / ".state"
        self.ids: list[str] = []  # this run's students, in order

    def lock(self) -> contextlib.AbstractContextManager[object]:
        """Keeps other runs out of the folder. The system lets go of it if this process dies."""
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            return filelock.FileLock(self._folder / "lock").acquire(timeout=0)
        except filelock.Timeout:
            raise KataError(
                f"Another run is grading into {self._out}. "
                "Wait for it to end, or give this one an output folder of its own."
            ) from None

    def seed(self, chosen: int | None) -> int:
        stored = [p for p in (self._folder / "seed.json", self._out / "results.json") if p.exists()]
        for path in stored:
            if chosen is None:
                with contextlib.suppress(ValueError, OSError):
                    chosen = msgspec.json.decode(path.read_bytes(), type=Seeded).seed
        if chosen is None and stored:
            raise KataError(f"The seed in {stored[0]} is unreadable. Give one with --seed.")
        chosen = new_seed() if chosen is None else chosen
        write_atomically(self._folder / "seed.json", msgspec.json.encode(Seeded(chosen)))
        return chosen

    def read(self, student_id: str) -> SavedStudent | None:
        try:
            return msgspec.json.decode(self._path(student_id).read_bytes(), type=SavedStudent)
        except (FileNotFoundError, ValueError):
            return None  # so the student is graded again

    def write(self, record: SavedStudent) -> None:
        write_atomically(self._path(record.student.id), msgspec.json.encode(record), durable=False)

    def __iter__(self) -> Iterator[Student]:
        for student_id in self.ids:
            yield msgspec.json.decode(
                self._path(student_id).read_bytes(), type=SavedStudent
            ).student

    def _path(self, student_id: str) -> Path:
        return self._folder / "students" / f"{file_stem(student_id)}.json"
