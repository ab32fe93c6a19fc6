"""Grading a class: a few students in flight at a time, each written down as soon as it is done."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import dataclass

from grader.classroom.marking import Marks, Settings, mark_student
from grader.classroom.state import ClassState, SavedStudent
from grader.classroom.submissions.collect import Work, gather
from grader.classroom.submissions.downloads import Submitter
from grader.course.course import Course
from grader.errors import GraderFault
from grader.present.results import note_on
from grader.processes.runner import MAX_KILLS
from grader.verdicts.results import SETTLED, Student
from grader.verdicts.verdict import totals

Pool = contextlib.AbstractContextManager[tuple[Executor, int]]


@dataclass
class Batch:
    course: Course
    settings: Settings
    state: ClassState
    assignment: str | None
    regraded: int = 0  # students for whom anything had changed

    def run(
        self,
        owners: list[Submitter],
        new_pool: Callable[[], Pool],
        on_student: Callable[[], object],
    ) -> None:
        """If a grading process is killed, a new pool carries on."""
        self.state.ids = [owner.id for owner in owners]
        left, fruitless = {owner.id: owner for owner in owners}, 0
        while count := len(left):
            with contextlib.suppress(BrokenExecutor), new_pool() as (pool, width):
                for owner in self._grade(list(left.values()), pool, width):
                    del left[owner.id]
                    on_student()
            fruitless = fruitless + 1 if len(left) == count else 0
            if fruitless == MAX_KILLS:
                raise GraderFault("The grading processes keep dying. Run this again to carry on.")

    def _grade(self, owners: list[Submitter], pool: Executor, width: int) -> Iterator[Submitter]:
        katas = [self.course.katas[name] for name in self.settings.katas]
        waiting = owners[::-1]
        running: dict[Future[Marks], tuple[Submitter, Work, Marks]] = {}
        while waiting or running:
            while waiting and len(running) < 3 * width:
                work = gather(self.course, katas, owner := waiting.pop(), self.assignment)
                old = self._earlier_marks(owner)
                running[pool.submit(mark_student, self.settings, work, old)] = owner, work, old
            for job in wait(running, return_when=FIRST_COMPLETED).done:
                owner, work, old = running.pop(job)
                self._write_down(job.result(), owner, work, old)
                yield owner

    def _earlier_marks(self, owner: Submitter) -> Marks:
        if saved := self.state.read(owner.id):
            return {k.name: (saved.versions.get(k.name, ""), k) for k in saved.student.katas}
        return {}

    def _write_down(self, marks: Marks, owner: Submitter, work: Work, old: Marks) -> None:
        self.regraded += marks != old
        results = [result for _, result in marks.values()]
        status = work.status
        if any(result.score is None for result in results):
            status = "grader_error"
        elif status in SETTLED and any(result.held for result in results):
            status = "held"
        student = Student(
            id=owner.id,
            name=owner.name,
            lms=owner.lms,
            late=owner.late,
            status=status,
            note=note_on(results, work.problem),
            files=work.files,
            katas=results,
            **totals(results),
        )
        self.state.write(SavedStudent(1, student, {name: marks[name][0] for name in marks}))
