"""Grading a class: a few students in flight at a time, each written down as soon as it is done."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import dataclass

from tqdm import tqdm

from grader.classroom.collect import Work, gather
from grader.classroom.ledger import SETTLED, Ledger, Record, Student
from grader.classroom.lms import Owner
from grader.classroom.marking import Exam, Marks, mark_student
from grader.course.katas import Course
from grader.errors import GraderFault
from grader.judge.results import totals
from grader.run.runner import MAX_KILLS

Pool = contextlib.AbstractContextManager[tuple[Executor, int]]


@dataclass
class Batch:
    course: Course
    exam: Exam
    ledger: Ledger
    assignment: str | None
    regraded: int = 0  # students for whom anything had changed

    def run(self, owners: list[Owner], new_pool: Callable[[], Pool]) -> None:
        """If a grading process is killed, a new pool carries on."""
        self.ledger.ids = [owner.id for owner in owners]
        left, fruitless = {owner.id: owner for owner in owners}, 0
        with tqdm(total=len(owners), unit="student", disable=None, leave=False) as bar:
            while count := len(left):
                with contextlib.suppress(BrokenExecutor), new_pool() as (pool, width):
                    for owner in self._grade(list(left.values()), pool, width):
                        del left[owner.id]
                        bar.update()
                fruitless = fruitless + 1 if len(left) == count else 0
                if fruitless == MAX_KILLS:
                    raise GraderFault(
                        "The grading processes keep dying. Run this again to carry on."
                    )

    def _grade(self, owners: list[Owner], pool: Executor, width: int) -> Iterator[Owner]:
        katas = [self.course.katas[name] for name in self.exam.katas]
        waiting = owners[::-1]
        running: dict[Future[Marks], tuple[Owner, Work, Marks]] = {}
        while waiting or running:
            while waiting and len(running) < 3 * width:
                work = gather(self.course, katas, owner := waiting.pop(), self.assignment)
                old = self._earlier_marks(owner)
                running[pool.submit(mark_student, self.exam, work, old)] = owner, work, old
            for job in wait(running, return_when=FIRST_COMPLETED).done:
                owner, work, old = running.pop(job)
                self._write_down(job.result(), owner, work, old)
                yield owner

    def _earlier_marks(self, owner: Owner) -> Marks:
        if record := self.ledger.read(owner.id):
            return {k.name: (record.versions.get(k.name, ""), k) for k in record.student.katas}
        return {}

    def _write_down(self, marks: Marks, owner: Owner, work: Work, old: Marks) -> None:
        self.regraded += marks != old
        results = [result for _, result in marks.values()]
        faults = [result.message for result in results if result.status == "grader_error"]
        held = [f"Kata {result.id}: {result.held}" for result in results if result.held]
        status, note = work.status, work.note
        if faults:
            status, note = "grader_error", faults[0]
        elif held and status in SETTLED:
            status, note = "held", " ".join(held[:3])
        student = Student(
            id=owner.id,
            name=owner.name,
            lms=owner.lms,
            late=owner.late,
            status=status,
            note=note,
            files=work.files,
            katas=results,
            **totals(results),
        )
        self.ledger.write(Record(1, student, {name: marks[name][0] for name in marks}))
