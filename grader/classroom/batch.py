"""Grading a class: a few students in flight at a time, each written down as soon as it is done."""

from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import dataclass

from tqdm import tqdm

from grader.classroom.collect import Work, gather
from grader.classroom.ledger import Ledger, Record, Student
from grader.classroom.lms import Owner
from grader.classroom.marking import Exam, Marks, mark_student
from grader.course.katas import Course
from grader.errors import GraderFault
from grader.judge.results import totals


@dataclass
class Batch:
    course: Course
    exam: Exam
    ledger: Ledger
    assignment: str | None
    regraded: int = 0  # students for whom anything had changed

    def run(self, owners: list[Owner], pool: Executor, width: int) -> None:
        katas = [self.course.katas[name] for name in self.exam.katas]
        self.ledger.ids = [owner.id for owner in owners]
        waiting = owners[::-1]
        running: dict[Future[Marks], tuple[Owner, Work, Marks]] = {}
        with tqdm(total=len(owners), unit="student", disable=None, leave=False) as bar:
            try:
                while waiting or running:
                    while waiting and len(running) < 3 * width:
                        work = gather(self.course, katas, owner := waiting.pop(), self.assignment)
                        old = self._earlier_marks(owner)
                        running[pool.submit(mark_student, self.exam, work, old)] = owner, work, old
                    for job in wait(running, return_when=FIRST_COMPLETED).done:
                        self._write_down(job.result(), *running.pop(job))
                        bar.update()
            except BrokenExecutor:
                raise GraderFault("A grading process died. Run this again to carry on.") from None

    def _earlier_marks(self, owner: Owner) -> Marks:
        if record := self.ledger.read(owner.id):
            return {k.name: (record.versions.get(k.name, ""), k) for k in record.student.katas}
        return {}

    def _write_down(self, marks: Marks, owner: Owner, work: Work, old: Marks) -> None:
        self.regraded += marks != old
        results = [result for _, result in marks.values()]
        faults = [result.message for result in results if result.status == "grader_error"]
        student = Student(
            id=owner.id,
            name=owner.name,
            lms=owner.lms,
            late=owner.late,
            status="grader_error" if faults else work.status,
            note=faults[0] if faults else work.note,
            files=work.files,
            katas=results,
            **totals(results),
        )
        self.ledger.write(Record(1, student, {name: marks[name][0] for name in marks}))
