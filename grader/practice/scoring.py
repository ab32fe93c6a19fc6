"""Scoring one person's folder, on fresh inputs."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from grader.course.course import Course
from grader.course.submission import Submission, read_submission
from grader.errors import KataError
from grader.grading.setup import OWN_GRADE, open_grader
from grader.judge.keys import PRACTICE_SEED, new_seed
from grader.practice.testing import remember
from grader.verdicts.reports import Notice
from grader.verdicts.verdict import Verdict


class Scoring:
    def __init__(self, folder: Path | None, choice: str | None, seed: int | None) -> None:
        """With no folder, it is the learner's own exercises."""
        course = Course(Course.here(or_bundled=folder is not None).root, private=True)
        self.katas = course.select([choice]) if choice else course.assignment()
        self._is_own = folder is None
        self._submission = _read(folder, course) if folder else course.exercises()
        # A handout has no reference to run on fresh inputs.
        if any(kata.is_recorded for kata in course.katas.values()):
            if seed not in (None, PRACTICE_SEED):
                raise KataError(
                    f"A handout has only the practice inputs, which are --seed {PRACTICE_SEED}."
                )
            seed = PRACTICE_SEED
        self.seed = new_seed() if seed is None else seed
        self._grader = open_grader(course, OWN_GRADE, self.seed, katas=self.katas)
        is_risky = self._grader.obstacle and folder
        self.notices = [Notice("unconfined", obstacle=self._grader.obstacle)] if is_risky else []

    def verdicts(self, blame: bool) -> Iterator[Verdict]:
        with self._grader as grader:
            for kata in self.katas:
                verdict = grader.grade(kata, self._submission, blame)
                if self._is_own:
                    with contextlib.suppress(KataError):  # a grade never depends on progress
                        remember(kata, self._submission, verdict)
                yield verdict


def _read(folder: Path, course: Course) -> Submission:
    if not folder.is_dir():
        raise KataError(f"{folder} is not a folder.")
    if not (found := read_submission(folder, course.katas)) and (folder / "exercises").is_dir():
        return read_submission(folder / "exercises", course.katas)
    return found
