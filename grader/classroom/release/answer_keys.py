"""Recording a handout's answer keys, on all cores."""

import math
from concurrent.futures import BrokenExecutor
from functools import partial

from grader.classroom.marking import Settings, shared_grader
from grader.classroom.pools import cores, local_pool
from grader.course.course import Course
from grader.course.kata import Kata
from grader.course.workspace import packed
from grader.errors import GraderFault
from grader.files import zipped
from grader.grading.setup import RECORDING
from grader.judge.keys import PRACTICE_SEED, grader_digest
from grader.judge.recordings import record
from grader.settings import time_limit

KATAS_A_PROCESS = 4  # fewer take less time than it takes to import torch


def record_keys(course: Course, katas: list[Kata]) -> dict[Kata, bytes]:
    """`katas` must include their own prerequisites."""
    # The slowest go first, so that no core is left alone with one at the end.
    katas = sorted(katas, key=lambda kata: -len(course.prerequisites(kata)))
    files, names = zipped(packed(course, katas)), tuple(kata.name for kata in katas)
    settings = Settings(files, names, PRACTICE_SEED, RECORDING, time_limit(), grader_digest(), None)
    with local_pool(min(cores(), math.ceil(len(katas) / KATAS_A_PROCESS))) as (pool, _):
        try:
            return dict(zip(katas, pool.map(partial(_record, settings), names), strict=True))
        except BrokenExecutor:
            raise GraderFault("A process died while it recorded the keys. Try again.") from None


def _record(settings: Settings, name: str) -> bytes:
    grader = shared_grader(settings)
    return record(grader.judge.key(grader.course.katas[name]))
