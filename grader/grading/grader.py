"""From a submission to a verdict, one kata at a time."""

from dataclasses import dataclass
from functools import partial

from grader.course.course import Course
from grader.course.kata import Kata
from grader.course.readings import readings
from grader.course.source import Source
from grader.course.submission import Submission
from grader.diagnosis import doubts
from grader.diagnosis.failures import KataFile, of_syntax
from grader.diagnosis.tasks import FailingTask
from grader.errors import GraderFault
from grader.grading.examination import Examination
from grader.judge.judge import Judge, can_run
from grader.judge.programs import NeedsEarlier
from grader.protocol.jobs import ScoreJob, TraceJob
from grader.protocol.outcomes import TracedTensor
from grader.verdicts.findings import (
    Blocked,
    Doubt,
    Ended,
    Fault,
    Finding,
    NoFile,
    NotStarted,
    OutOfTime,
    Untrusted,
    Unwritten,
    WaitsForKeys,
)
from grader.verdicts.verdict import Status, TaskVerdict, Verdict


@dataclass
class Grader:
    """`grading.setup` makes one. Close it, or use it in a `with`, to end its processes."""

    judge: Judge
    keeps_secrets: bool  # whether the reference's and the private tests' text must stay hidden
    obstacle: str = ""  # why its workers are not confined, if they were meant to be
    is_hasty: bool = False  # whether the search for a guilty line is a short one

    def __enter__(self) -> "Grader":
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def close(self) -> None:
        self.judge.runner.close()

    @property
    def course(self) -> Course:
        return self.judge.course

    def grade(self, kata: Kata, submission: Submission, blame: bool = True) -> Verdict:
        examination = self.examine(kata, submission)
        for task in examination.verdict.unfinished if blame else ():
            examination.blame(task)
        self.judge.runner.dismiss()
        return examination.verdict

    def examine(self, kata: Kata, submission: Submission) -> Examination:
        """For showing a verdict before its blame. The worker stays, until the next is needed."""
        try:
            if can_run(kata, submission):
                return self._run(kata, submission)
            verdict = _without_running(kata, submission)
        except NeedsEarlier as need:
            verdict = whole_kata(kata, "blocked", Blocked(kata.id, need.earlier.id))
        except GraderFault as fault:
            verdict = whole_kata(kata, "grader_error", Fault(str(fault)))
        return Examination(verdict, kata, self.judge.runner)

    def _run(self, kata: Kata, submission: Submission) -> Examination:
        attempts = self.judge.attempts(kata, submission)
        verdict = Verdict(id=kata.id, name=kata.name, title=kata.title, tasks=[])
        found = Examination(verdict, kata, self.judge.runner, self.is_hasty, attempts)
        for name in attempts:
            verdict.tasks.append(self._task(kata, name, found, submission[kata.name]))
        verdict.borrowed = sorted({k.id for a in attempts.values() for k in a.code.borrowed})
        verdict.trimmed_at = next((a.stopped_at for a in attempts.values() if a.stopped_at), None)
        [first, *_] = attempts.values()
        outcomes = (first.run if first.job.tests.gpu else self.judge.key(kata).expected).values()
        verdict.device = next((outcome.device[:80] for outcome in outcomes if outcome.device), "")
        verdict.no_gpu = next(iter(first.run.values())).no_gpu
        return found

    def _task(self, kata: Kata, name: str, so_far: Examination, content: bytes) -> TaskVerdict:
        attempts = so_far.attempts
        attempt, points = attempts[name], kata.points[name]
        source, problems = attempt.code.source, attempt.problems
        if attempt.loads and source.unwritten_line(name):
            return _not_started(kata, name, source, content)

        score = round(points * attempt.share, 4)
        task = TaskVerdict(name=name, status="passed", score=score, max_score=points)
        task.tests_passed, task.tests = list(problems.values()).count(None), len(problems)
        task.borrowed = attempt.stood_in
        # A worker can reach the private tests of every kata that its fork server has collected.
        holds_secrets = attempt.code.borrowed or task.borrowed or self.course.has_private_tests
        if self.keeps_secrets and holds_secrets:
            task.known_words = source.words | kata.tests.words
        shown = next((test for test in problems if attempt.run[test].printed), next(iter(problems)))
        if attempt.share < 1:
            used = source.names_used_by(name) - set(task.borrowed)
            called = [other for other in so_far.verdict.unfinished if other.name in used]
            passing = [other for other in attempts if attempts[other].share == 1]
            trace = partial(self._trace, attempt.job, passing)
            file, key = KataFile(kata.name, source), self.judge.key(kata)
            failing = FailingTask(
                attempt, file, key, trace, passing, called[0].name if called else ""
            )
            task.findings, (shown, _) = failing.findings(), failing.first_problem
            so_far.failing[name] = failing
            task.status = _status(task.findings[0], called)
            task.doubt = doubts.about_attempt(attempt, content)
        outcome = attempt.run[shown]
        task.printed, task.unprinted = Untrusted(outcome.printed), outcome.unprinted
        return task

    def _trace(self, job: ScoreJob, passing: list[str], test: str) -> list[TracedTensor]:
        return self.judge.runner.run(TraceJob(job.program, job.tests, [test], passing))[test].trace


def _status(cause: Finding, called: list[TaskVerdict]) -> Status:
    if isinstance(cause, OutOfTime):
        return "timeout"
    if isinstance(cause, Ended | WaitsForKeys):
        return "crashed"
    waits = isinstance(cause, Unwritten) and any(task.status == "not_started" for task in called)
    return "blocked" if waits else "failed"


def _without_running(kata: Kata, submission: Submission) -> Verdict:
    if (content := submission.get(kata.name)) is None:
        return whole_kata(kata, "missing", NoFile(f"{kata.name}.py"))
    source = readings(content, kata)[0]
    if error := source.error:
        place = KataFile(kata.name, source).always_place(error.lineno)
        return whole_kata(
            kata, "failed", of_syntax(error, place), doubts.about_syntax(error, place)
        )
    tasks = [_not_started(kata, task, source, content) for task in kata.points]
    return Verdict(id=kata.id, name=kata.name, title=kata.title, tasks=tasks)


def _not_started(kata: Kata, task: str, source: Source, content: bytes) -> TaskVerdict:
    place = KataFile(kata.name, source).always_place(source.unwritten_line(task))
    return TaskVerdict(
        name=task,
        status="not_started",
        max_score=kata.points[task],
        findings=[NotStarted(task, place)],
        doubt=doubts.about_name(content, task),
    )


def whole_kata(kata: Kata, status: Status, finding: Finding, doubt: Doubt | None = None) -> Verdict:
    """A verdict with one reason for every task."""
    score = None if status == "grader_error" else 0
    tasks = [
        TaskVerdict(
            name=name, status=status, score=score, max_score=points, findings=[finding], doubt=doubt
        )
        for name, points in kata.points.items()
    ]
    return Verdict(id=kata.id, name=kata.name, title=kata.title, tasks=tasks)
