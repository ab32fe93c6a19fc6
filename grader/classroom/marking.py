"""Grading one student. This is the job that runs in a local process or on a Dask worker."""

import atexit
import io
import tempfile
import threading
import zipfile
from dataclasses import dataclass
from pathlib import Path

import msgspec

from grader.classroom.submissions.collect import Work
from grader.course.course import Course
from grader.course.kata import Kata
from grader.errors import GraderFault
from grader.files import digest
from grader.grading.grader import Grader, whole_kata
from grader.grading.setup import Purpose, open_grader
from grader.judge.keys import grader_digest
from grader.present.results import as_result
from grader.verdicts.findings import Fault
from grader.verdicts.results import KataResult
from grader.verdicts.verdict import Verdict

Marks = dict[str, tuple[str, KataResult]]  # by kata: a digest of all that led to it, and the result


@dataclass(frozen=True)
class Settings:
    """Everything that a machine needs to grade, so that no folder has to be shared."""

    course: bytes  # a zip
    katas: tuple[str, ...]
    seed: int
    purpose: Purpose
    time_limit: float
    grader: str  # a digest of the grader's code
    keys: Path | None  # where processes on one machine may share the answer keys


def mark(grader: Grader, kata: Kata, work: Work) -> Verdict:
    if kata.name in work.problems:
        return whole_kata(kata, "missing", work.problems[kata.name])
    try:
        verdict = grader.grade(kata, work.submission)
    except Exception as error:  # a bug of ours must cost nobody a mark, nor stop the rest
        grader.judge.runner.dismiss()
        return whole_kata(kata, "grader_error", Fault(f"The grader failed: {error!r}"))
    for task in verdict.unfinished:
        task.doubt = task.doubt or work.doubts.get(kata.name)
    return verdict


def mark_student(settings: Settings, work: Work, earlier: Marks) -> Marks:
    """Grade the katas whose `earlier` marks no longer hold."""
    grader, marks = shared_grader(settings), {}
    for kata in map(grader.course.katas.__getitem__, settings.katas):
        found = work.problems.get(kata.name), work.doubts.get(kata.name)
        inputs = grader.judge.version(kata, work.submission)
        inputs += repr((settings.purpose, grader.course.has_private_tests, found, kata.catalogue))
        version, result = earlier.get(kata.name, ("", None))
        # The digest covers the result too, so one that was damaged on the disk is not kept.
        if not result or version != _version(inputs, result) or result.held or result.score is None:
            result = as_result(mark(grader, kata, work))
        marks[kata.name] = _version(inputs, result), result
    return marks


def _version(inputs: str, result: KataResult) -> str:
    as_read = msgspec.json.decode(msgspec.json.encode(result), type=KataResult)  # 0 becomes 0.0
    return digest(inputs, repr(as_read))


_graders: dict[tuple[int, Settings], tuple[Grader, tempfile.TemporaryDirectory[str]]] = {}


def shared_grader(settings: Settings) -> Grader:
    """One for each thread, kept from student to student: it holds the fork server and the keys."""
    if (key := (threading.get_ident(), settings)) not in _graders:
        if settings.grader != grader_digest():
            raise GraderFault("A worker has another version of transformer-katas or of torch.")
        folder = tempfile.TemporaryDirectory(prefix="kata-course-")
        zipfile.ZipFile(io.BytesIO(settings.course)).extractall(folder.name)
        course, limit = Course(Path(folder.name), private=True), settings.time_limit
        grader = open_grader(
            course, settings.purpose, settings.seed, cache=settings.keys, time_limit=limit
        )
        _graders[key] = grader, folder
    return _graders[key][0]


def close_graders(settings: Settings | None = None) -> None:
    for key in [key for key in list(_graders) if settings in (None, key[1])]:
        grader, folder = _graders.pop(key)
        grader.close()
        folder.cleanup()


atexit.register(close_graders)
