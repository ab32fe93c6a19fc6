"""How often the blame holds the guilty line, on random slips in every kata's answers."""

import collections
import random
from collections.abc import Iterator

from benchmarks.slips import slips
from grader.course.course import Course
from grader.course.kata import Kata
from grader.grading.setup import MUTATION, open_grader

EACH = 12  # slips for each kata
HIT, LONG, INNOCENT, NONE = "among at most 3 lines", "in a longer stretch", "not blamed", "no blame"


def report(course: Course, katas: list[Kata], seed: int) -> Iterator[str]:
    chance, counts = random.Random(seed), collections.Counter[str]()
    with open_grader(course, MUTATION) as grader:
        for kata in katas:
            for slip in slips(kata.solution, chance)[:EACH]:
                examination = grader.examine(kata, {kata.name: slip.source.encode()})
                if not (task := examination.verdict.explained):
                    continue  # the edit changes nothing
                examination.blame(task)
                lines = [place.line for place in task.blame.places] if task.blame else []
                is_named = not set(lines).isdisjoint(slip.lines)
                outcome = (HIT if len(lines) <= 3 else LONG) if is_named else INNOCENT
                counts[outcome if lines else NONE] += 1
                counts["alone"] += is_named and len(lines) == 1
                if outcome != HIT:
                    yield f"{kata.id}, line {slip.lines[0]}: {slip.edit}. Blamed: {lines}"
    total = counts.total() - counts["alone"]
    yield f"The guilty line of {total} slips, at seed {seed}:"
    for outcome in "alone", HIT, LONG, INNOCENT, NONE:
        yield f"{counts[outcome]:5} {counts[outcome] / total:6.1%}  {outcome}"
