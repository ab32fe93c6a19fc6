"""From a submission to a scored result, one kata at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from grader import settings
from grader.course.katas import Course, Kata, Submission
from grader.course.source import Source, parse
from grader.errors import GraderFault
from grader.files import digest
from grader.judge.compare import Problem, first_problem
from grader.judge.diagnose import Doctor
from grader.judge.keys import PRACTICE_SEED, Key, LiveKey, RecordedKey
from grader.judge.results import KataResult, Status, TaskResult, totals
from grader.judge.sealing import Seal
from grader.judge.slips import explain_syntax
from grader.judge.store import Store
from grader.run.records import Failure, Job, Made, Run
from grader.run.runner import Runner

GPU_START = 30.0  # extra seconds, since a GPU's first use is slow
# A kata takes the first of these that any task has.
GRAVEST: tuple[Status, ...] = ("grader_error", "timeout", "crashed", "failed", "blocked")


class Blocked(Exception):
    """A prerequisite is not right, and there is no reference to stand in for it."""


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
            return self._grade(kata, submission)
        except Blocked as reason:
            return whole_kata(kata, "blocked", "blocked", str(reason))
        except GraderFault as fault:
            return whole_kata(kata, "grader_error", "grader_error", str(fault))
        finally:
            self.runner.dismiss()

    def job(
        self, kata: Kata, submission: Submission, also: Sequence[Kata] = ()
    ) -> tuple[Job, list[str]]:
        """The job for a file that parses, and the ids of the katas borrowed from the reference.

        `also` are earlier katas to load although the file does not import them.
        """
        own = parse(submission[kata.name])
        sources, borrowed = {kata.name: own}, []
        for later in reversed(self.course.katas.values()):
            if later.name not in sources:
                continue
            imported = self.course.imported_by(later, sources[later.name])
            for earlier in [*imported, *also]:
                if earlier.name in sources:
                    continue
                if self._passes(earlier, submission):
                    sources[earlier.name] = parse(submission[earlier.name])
                elif not earlier.is_recorded:
                    sources[earlier.name] = parse(earlier.solution.encode())
                    borrowed.append(earlier.id)
                else:
                    raise Blocked(f"Kata {kata.id} builds on kata {earlier.id}: finish that first.")
        job = Job(
            test_files=[str(path) for path in kata.test_files],
            sources={name: sources[name].text for name in sorted(sources)},
            seed=self.seed,
            time_limit=self.time_limit,
            gpu=self.gpu and kata.uses_device and settings.may_use_gpu(),
        )
        job.time_limit += GPU_START * job.gpu
        return job, sorted(borrowed)

    def _passes(self, kata: Kata, submission: Submission) -> bool:
        if _without_running(kata, submission):
            return False

        def run() -> bool:
            try:
                job, _ = self.job(kata, submission)
            except Blocked:
                return False
            return not any(self._problems(kata, self.runner.run(job)).values())

        return self.store.get(f"{kata.name}.passes", self.version(kata, submission), bool, run)

    def version(self, kata: Kata, submission: Submission) -> str:
        """A digest of everything that the kata's verdict depends on."""
        parts: list[str | bytes] = [self.key(kata).version, submission.get(kata.name, b"")]
        imported = self.course.imported_by(kata, parse(submission.get(kata.name, b"")))
        seen = {kata.name}
        while imported:
            if (earlier := imported.pop()).name not in seen:
                seen.add(earlier.name)
                content = submission.get(earlier.name, b"")
                parts += [self.key(earlier).version, content]
                imported += self.course.imported_by(earlier, parse(content))
                imported += self.course.prerequisites(earlier)
        return digest(str(self.time_limit), *parts)

    def _problems(self, kata: Kata, run: Run) -> dict[str, Problem | None]:
        expected = self.key(kata).expected
        if run.keys() != expected.keys():
            raise GraderFault(f"The tests of kata {kata.id} do not match its answer key.")
        return {test: first_problem(outcome, run[test]) for test, outcome in expected.items()}

    def _grade(self, kata: Kata, submission: Submission) -> KataResult:
        if verdict := _without_running(kata, submission):
            return verdict
        key, source = self.key(kata), parse(submission[kata.name])
        job, borrowed = self.job(kata, submission)
        run = self.runner.run(job)
        problems = self._problems(kata, run)
        passed = not any(problems.values())
        self.store.put(f"{kata.name}.passes", self.version(kata, submission), passed)

        failing = {key.expected[test].task for test, problem in problems.items() if problem}
        passing = [task for task in kata.points if task not in failing]
        traced = msgspec.structs.replace(job, trace=True, trusted=passing)

        def trace(test: str) -> list[Made]:
            return self.runner.run(msgspec.structs.replace(traced, only=[test]))[test].trace

        has_secrets = self.secret and (borrowed or len(kata.test_files) > 1)
        seal = Seal(source.text, kata.tests.text) if has_secrets else None
        doctor = Doctor(kata.name, source, key, run, job.time_limit, trace, seal, passing)
        tasks: list[TaskResult] = []
        for name in kata.points:
            own = {test: problems[test] for test in problems if key.expected[test].task == name}
            tasks.append(_task(kata, name, own, doctor, tasks))

        result = _kata(kata, tasks)
        result.borrowed = borrowed
        outcomes = (run if job.gpu else key.expected).values()
        result.device = next((outcome.device[:80] for outcome in outcomes if outcome.device), "")
        return result


def _task(
    kata: Kata,
    name: str,
    problems: dict[str, Problem | None],
    doctor: Doctor,
    earlier: list[TaskResult],
) -> TaskResult:
    points, source = kata.points[name], doctor.source
    loads = not any(isinstance(p, Failure) and p.loading for p in problems.values())
    if loads and source.unwritten_line(name):
        return _not_started(kata, name, source)

    passed = [test for test, problem in problems.items() if not problem]
    # A submission can fake a yes-or-no fact from inside its worker, but not a seeded number.
    earned = any(o.array for test in passed for o in doctor.key.expected[test].observations)
    score = round(points * len(passed) / len(problems), 4) if earned else 0
    result = TaskResult(name=name, status="passed", score=score, max_score=points)
    result.tests_passed, result.tests = len(passed), len(problems)
    shown = next((test for test in problems if doctor.run[test].printed), next(iter(problems)))
    if len(passed) < len(problems):
        used = source.names_used_by(name)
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
    source = parse(submission[kata.name])
    if source.error:
        return whole_kata(kata, "failed", "syntax_error", explain_syntax(source, file))
    if all(source.unwritten_line(task) for task in kata.points):
        return _kata(kata, [_not_started(kata, task, source) for task in kata.points])
    return None


def _not_started(kata: Kata, task: str, source: Source) -> TaskResult:
    message = f"Write {task} in exercises/{kata.name}.py:{source.unwritten_line(task)}"
    points = kata.points[task]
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
