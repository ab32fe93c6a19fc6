"""Which katas a class worked on, to check the instructor's choice against."""

import collections
from collections.abc import Iterable, Iterator

from grader.classroom.submissions.collect import gather
from grader.classroom.submissions.downloads import Submitter
from grader.course.course import Course
from grader.course.kata import Kata


def started_by_each(
    course: Course, katas: list[Kata], owners: list[Submitter], folder: str | None
) -> Iterator[set[str]]:
    """For each student, the ids of the katas that have work in them."""
    return (gather(course, katas, owner, folder).started for owner in owners)


def by_nobody(katas: list[Kata], started: Iterable[set[str]]) -> list[str]:
    unseen = {kata.id for kata in katas}
    for ids in started:
        if not (unseen := unseen - ids):
            break  # so that a usual class is not read twice
    return sorted(unseen)


def by_most(started: list[set[str]]) -> list[str]:
    """By at least half of those who did any: one student who works ahead sets no assignment."""
    counts = collections.Counter(kata for ids in started for kata in ids)
    active = sum(map(bool, started))
    return sorted(kata for kata, count in counts.items() if 2 * count >= active)
