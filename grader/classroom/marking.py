"""Grading one student. This is the job that runs in a local process or on a Dask worker."""

import atexit
import io
import tempfile
import threading
import zipfile
from dataclasses import dataclass
from pathlib import Path

import msgspec

from grader.classroom.collect import Work
from grader.course.katas import Course, Kata
from grader.errors import GraderFault, KataError
from grader.files import digest
from grader.judge.grader import Grader, whole_kata
from grader.judge.keys import grader_digest
from grader.judge.results import KataResult
from grader.judge.store import Store
from grader.run.confine import Confinement, refusal, why_not_confinable
from grader.run.runner import Runner

Marks = dict[str, tuple[str, KataResult]]  # by kata: a digest of all that led to it, and the result


@dataclass(frozen=True)
class Exam:
    """Everything that a machine needs to grade, so that no folder has to be shared."""

    course: bytes  # a zip
    katas: tuple[str, ...]
    seed: int
    confined: bool
    time_limit: float
    grader: str  # a digest of the grader's code
    keys: Path | None  # where processes on one machine may share the answer keys


def mark(grader: Grader, kata: Kata, work: Work) -> KataResult:
    if kata.name in work.problems:
        return whole_kata(kata, "missing", *work.problems[kata.name])
    try:
        result = grader.grade(kata, work.submission)
    except Exception as error:  # a bug of ours must cost nobody a mark, nor stop the rest
        return whole_kata(kata, "grader_error", "grader_error", f"The grader failed: {error!r}")
    if result.status != "passed":
        result.held = result.held or work.doubts.get(kata.name, "")
    return result


def mark_student(exam: Exam, work: Work, earlier: Marks) -> Marks:
    """Grade the katas whose `earlier` marks no longer hold."""
    grader, marks = _grader(exam), {}
    for kata in map(grader.course.katas.__getitem__, exam.katas):
        found = work.problems.get(kata.name), work.doubts.get(kata.name)
        sealed = grader.course.has_private_tests
        inputs = grader.version(kata, work.submission)
        inputs += repr((exam.confined, sealed, found, kata.catalogue))
        version, result = earlier.get(kata.name, ("", None))
        # The digest covers the result too, so one that was damaged on the disk is not kept.
        if not result or version != _version(inputs, result) or result.held or result.score is None:
            result = mark(grader, kata, work)
        marks[kata.name] = _version(inputs, result), result
    return marks


def _version(inputs: str, result: KataResult) -> str:
    as_read = msgspec.json.decode(msgspec.json.encode(result), type=KataResult)  # 0 becomes 0.0
    return digest(inputs, repr(as_read))


_desks: dict[tuple[int, Exam], tuple[Grader, tempfile.TemporaryDirectory[str]]] = {}


def _grader(exam: Exam) -> Grader:
    """One for each thread, kept from student to student: it holds the nursery and the keys."""
    if (place := (threading.get_ident(), exam)) not in _desks:
        if exam.grader != grader_digest():
            raise GraderFault("A worker has another version of transformer-katas or of torch.")
        if exam.confined and (reason := why_not_confinable()):
            raise KataError(refusal(reason))
        folder = tempfile.TemporaryDirectory(prefix="kata-course-")
        zipfile.ZipFile(io.BytesIO(exam.course)).extractall(folder.name)
        course = Course(Path(folder.name), private=True)
        runner = Runner(course.root, Confinement() if exam.confined else None)
        grader = Grader(course, runner, Store(exam.keys), exam.seed, False, True, exam.time_limit)
        _desks[place] = grader, folder
    return _desks[place][0]


def clear_desks(exam: Exam | None = None) -> None:
    for place in [place for place in list(_desks) if exam in (None, place[1])]:
        grader, folder = _desks.pop(place)
        grader.runner.__exit__()
        folder.cleanup()


atexit.register(clear_desks)
