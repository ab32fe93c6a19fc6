"""From a submission to a scored result, one kata at a time."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from grader import settings
from grader.course.katas import Course, Kata, Submission, mentioned
from grader.course.readings import is_started, readings
from grader.course.source import Source
from grader.errors import GraderFault
from grader.files import digest
from grader.judge import doubts
from grader.judge.attempts import Attempt, Attempts, standing, unfinished
from grader.judge.diagnose import Doctor
from grader.judge.jobs import Blocked, Code, Standing, Way, gather_code
from grader.judge.keys import PRACTICE_SEED, Key, LiveKey, RecordedKey
from grader.judge.results import KataResult, Status, TaskResult, totals
from grader.judge.sealing import Seal
from grader.judge.slips import explain_syntax
from grader.judge.store import Store
from grader.run.records import Job, Made
from grader.run.runner import Runner

GPU_START = 30.0  # extra seconds, since a GPU's first use is slow
WATCHED = 3  # times the limit, for code whose every call is looked at
# A kata takes the first of these that any task has.
GRAVEST: tuple[Status, ...] = ("grader_error", "timeout", "crashed", "failed", "blocked")


@dataclass
class Grader:
    course: Course
    runner: Runner
    store: Store
    seed: int = PRACTICE_SEED
    gpu: bool = True
    secret: bool = False  # whether the result must not carry the reference's or private tests' text
    time_limit: float = field(default_factory=settings.time_limit)

    def __post_init__(self) -> None:
        self._keys: dict[str, Key] = {}
        self._standings: dict[str, Standing] = {}  # within one grade

    def key(self, kata: Kata) -> Key:
        if kata.name not in self._keys:
            self._keys[kata.name] = (
                RecordedKey(kata)
                if kata.is_recorded
                else LiveKey(self.course, kata, self.seed, self.runner, self.store)
            )
        return self._keys[kata.name]

    def grade(self, kata: Kata, submission: Submission) -> KataResult:
        try:
            return _without_running(kata, submission) or self._grade(kata, submission)
        except Blocked as reason:
            return whole_kata(kata, "blocked", "blocked", str(reason))
        except GraderFault as fault:
            return whole_kata(kata, "grader_error", "grader_error", str(fault))
        finally:
            self._standings.clear()
            self.runner.dismiss()

    def job(
        self, kata: Kata, submission: Submission, also: Sequence[Kata] = ()
    ) -> tuple[Job, list[str]]:
        """The job for a file that parses, and the ids of the katas borrowed from the reference.

        `also` are earlier katas to load although the file does not import them.
        """
        known = self.store.find(f"{kata.name}.standing", self.version(kata, submission), Standing)
        code, job = self._prepare(kata, submission, known.way if known else Way(), (), also)
        self._standings.clear()
        return job, sorted(earlier.id for earlier in code.borrowed)

    def version(self, kata: Kata, submission: Submission) -> str:
        """A digest of everything that the kata's verdict depends on."""
        names, parts = [kata.name], [str(self.time_limit).encode()]
        for name in names:
            content = submission.get(name, b"")
            parts += [f"{name} {name in submission}".encode(), content]
            others = mentioned(content, {*self.course.katas, *submission})
            if (known := self.course.katas.get(name)) and name <= kata.name:
                parts.append(self.key(known).version.encode())
                others += [earlier.name for earlier in self.course.prerequisites(known)]
            names += [other for other in dict.fromkeys(others) if other not in names]
        return digest(*parts)

    def _prepare(
        self,
        kata: Kata,
        submission: Submission,
        way: Way,
        mend: Sequence[str],
        also: Sequence[Kata] = (),
    ) -> tuple[Code, Job]:
        earlier = functools.partial(self._standing, submission=submission)
        code = gather_code(self.course, kata, submission, way, earlier, mend, also)
        gpu = self.gpu and kata.uses_device and settings.may_use_gpu()
        return code, Job(
            test_files=[str(path) for path in kata.test_files],
            sources=code.sources,
            stand_ins=code.stand_ins,
            imported=kata.imported,
            may_use_libraries=code.may_use_libraries,
            seed=self.seed,
            time_limit=self.time_limit * (WATCHED if code.may_use_libraries else 1)
            + GPU_START * gpu,
            gpu=gpu,
        )

    def _standing(self, kata: Kata, submission: Submission) -> Standing:
        """How an earlier kata does."""
        if kata.name not in self._standings:
            slot, version = f"{kata.name}.standing", self.version(kata, submission)
            unusable = Standing(Way(), list(kata.points), loads=False)
            if _without_running(kata, submission):
                self._standings[kata.name] = unusable
            elif known := self.store.find(slot, version, Standing):
                self._standings[kata.name] = known
            else:
                try:
                    self._attempts(kata, submission)
                except Blocked:
                    self._standings[kata.name] = unusable
        return self._standings[kata.name]

    def _attempts(self, kata: Kata, submission: Submission) -> dict[str, Attempt]:
        """The best attempt at each task."""
        prepare = functools.partial(self._prepare, kata, submission)
        best = Attempts(kata, submission, self.key(kata).expected, self.runner, prepare).best()
        self._standings[kata.name] = found = standing(best)
        if not any(a.disturbed or any(f.machine for f in a.failures) for a in best.values()):
            self.store.put(f"{kata.name}.standing", self.version(kata, submission), found)
        return best

    def _grade(self, kata: Kata, submission: Submission) -> KataResult:
        best, content = self._attempts(kata, submission), submission[kata.name]
        passing = [task for task in kata.points if task not in unfinished(best)]
        tasks: list[TaskResult] = []
        for name, attempt in best.items():
            tasks.append(_task(kata, name, attempt, self._doctor(kata, attempt, passing), tasks))

        result, first = _kata(kata, tasks), next(iter(best.values()))
        result.borrowed = sorted({k.id for attempt in best.values() for k in attempt.code.borrowed})
        for task in (task for task in tasks if task.status != "passed" and not result.held):
            attempt = best[task.name]
            if task.status == "not_started":
                result.held = doubts.about_name(content, task.name)
            else:
                result.held = doubts.about_attempt(attempt, content, self._seal(kata, attempt))
        outcomes = (first.run if first.job.gpu else self.key(kata).expected).values()
        result.device = next((outcome.device[:80] for outcome in outcomes if outcome.device), "")
        return result

    def _seal(self, kata: Kata, attempt: Attempt) -> Seal | None:
        # A worker can reach the private tests of every kata that its nursery has collected.
        secrets = attempt.code.borrowed or attempt.stood_in or self.course.has_private_tests
        return Seal(attempt.code.source, kata.tests) if self.secret and secrets else None

    def _doctor(self, kata: Kata, attempt: Attempt, passing: list[str]) -> Doctor:
        traced = replace(attempt.job, trace=True, trusted=passing)

        def trace(test: str) -> list[Made]:
            return self.runner.run(replace(traced, only=[test]))[test].trace

        source, limit, seal = attempt.code.source, traced.time_limit, self._seal(kata, attempt)
        return Doctor(kata.name, source, self.key(kata), attempt.run, limit, trace, seal, passing)


def _task(
    kata: Kata, name: str, attempt: Attempt, doctor: Doctor, earlier: list[TaskResult]
) -> TaskResult:
    points, source, problems = kata.points[name], doctor.source, attempt.problems
    if attempt.loads and source.unwritten_line(name):
        return _not_started(kata, name, source)

    score = round(points * attempt.share, 4)
    result = TaskResult(name=name, status="passed", score=score, max_score=points)
    result.tests_passed, result.tests = list(problems.values()).count(None), len(problems)
    result.borrowed = attempt.stood_in
    shown = next((test for test in problems if doctor.run[test].printed), next(iter(problems)))
    if attempt.share < 1:
        used = source.names_used_by(name) - set(attempt.stood_in)
        failing = [task for task in earlier if task.status != "passed" and task.name in used]
        found = doctor.diagnose(problems, failing[0].name if failing else "")
        result.status, result.cause, result.message = found.status, found.cause, found.message
        if found.cause == "unwritten" and any(task.status == "not_started" for task in failing):
            result.status = "blocked"
        shown = found.test
    if not doctor.seal:
        outcome = doctor.run[shown]
        cut = outcome.unprinted
        result.printed = outcome.printed + (f"\n[and {cut:,} more bytes]" if cut > 0 else "")
    return result


def _without_running(kata: Kata, submission: Submission) -> KataResult | None:
    """The verdict on a file that is absent, does not parse, or is still the stub."""
    file = f"{kata.name}.py"
    if kata.name not in submission:
        return whole_kata(kata, "missing", "missing_file", f"There is no file {file}.")
    source = readings(submission[kata.name], kata)[0]
    if source.error:
        result = whole_kata(kata, "failed", "syntax_error", explain_syntax(source, file))
        result.held = doubts.about_syntax(source, source.error.lineno or 0)
        return result
    if not is_started(submission[kata.name], kata):
        result = _kata(kata, [_not_started(kata, task, source) for task in kata.points])
        result.held = max(doubts.about_name(submission[kata.name], task) for task in kata.points)
        return result
    return None


def _not_started(kata: Kata, task: str, source: Source) -> TaskResult:
    where = source.where(source.unwritten_line(task) or 0, f"exercises/{kata.name}.py")
    points, message = kata.points[task], f"Write {task} in {where}"
    return TaskResult(
        name=task, status="not_started", max_score=points, message=message, cause="not_started"
    )


def whole_kata(kata: Kata, status: Status, cause: str, message: str) -> KataResult:
    """A result with one reason for every task."""
    score = None if status == "grader_error" else 0
    tasks = [
        TaskResult(
            name=name, status=status, score=score, max_score=points, message=message, cause=cause
        )
        for name, points in kata.points.items()
    ]
    return _kata(kata, tasks)


def _kata(kata: Kata, tasks: list[TaskResult]) -> KataResult:
    statuses = {task.status for task in tasks}
    status: Status = next((status for status in GRAVEST if status in statuses), "failed")
    unfinished = [task for task in tasks if task.status != "passed"]
    return KataResult(
        id=kata.id,
        name=kata.name,
        title=kata.title,
        status=statuses.pop() if len(statuses) == 1 else status,
        message=unfinished[0].message.partition("\n")[0] if unfinished else "",
        tasks=tasks,
        **totals(tasks),
    )
