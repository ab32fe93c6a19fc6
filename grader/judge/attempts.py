"""Running a kata in each way that could help, so that how we run it never costs a mark."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from grader.course.katas import Kata, Submission
from grader.course.readings import readings
from grader.errors import GraderFault
from grader.judge.compare import Problem, first_problem
from grader.judge.jobs import Code, Standing, Way, read
from grader.run.records import REFERENCE, Failure, Job, Run
from grader.run.runner import ACCIDENTS, Runner


@dataclass
class Attempt:
    """One task's tests, from one run."""

    way: Way
    code: Code
    job: Job
    run: Run
    problems: dict[str, Problem | None]  # by test
    share: float  # of the task's points
    disturbed: bool = False  # whether the machine may have spoilt this or another run of the task
    relies_on: list[str] = field(default_factory=list)  # katas of the student's that did not serve

    @property
    def failures(self) -> list[Failure]:
        """Every test that was cut short, whether or not it had gone wrong before."""
        return [failure for test in self.problems if (failure := self.run[test].failure)]

    @property
    def loads(self) -> bool:
        return not any(failure.loading for failure in self.failures)

    def borrowed_lacks(self, failure: Failure) -> list[str]:
        """The katas whose reference lacks something that the student's own file may have."""
        whole = {kata.name for kata in self.code.borrowed} - self.code.stand_ins.keys()
        names = (n for n in failure.lacking if n in whole or n.startswith(REFERENCE))
        known = {*self.code.sources}
        return [name for n in names if (name := n.removeprefix(REFERENCE)) in known]

    @property
    def stood_in(self) -> list[str]:
        """The other tasks of this kata for which the reference stood in."""
        stand_ins = self.code.stand_ins.get(self.job.kata)
        return list(stand_ins.sources) if stand_ins else []


@dataclass
class Attempts:
    kata: Kata
    submission: Submission
    expected: Run
    runner: Runner
    prepare: Callable[[Way, Sequence[str]], tuple[Code, Job]]  # given the tasks to stand in for
    _tried: list[tuple[str, Attempt]] = field(default_factory=list)  # each with its task

    def best(self) -> dict[str, Attempt]:
        """The attempt that counts, for each task."""
        options = []
        for reading in range(len(readings(self.submission[self.kata.name], self.kata))):
            options.append(self._with_stand_ins(Way(reading)))
            if not unfinished(options[-1]):
                break
        if _needs_what_is_absent(best := max(options, key=self._score)):
            source = read(self.kata, self.submission, way := Way(trimmed=True))
            if not all(map(source.unwritten_line, self.kata.points)):
                best = max(self._with_stand_ins(way), best, key=self._score)
        for task, counted in best.items():
            tried = [attempt for its_task, attempt in self._tried if its_task == task]
            kinds = {failure.kind for attempt in tried for failure in attempt.failures}
            counted.disturbed = bool(kinds & {"stalled", "killed"})
            counted.relies_on = _relied_on(tried)
        return best

    def _score(self, attempts: dict[str, Attempt]) -> float:
        return sum(self.kata.points[task] * attempts[task].share for task in attempts)

    def _with_stand_ins(self, way: Way) -> dict[str, Attempt]:
        best = self._attempt(way, list(self.kata.points))
        [first, *_] = best.values()
        source = first.code.source
        written = [task for task in best if not source.unwritten_line(task)]

        for other in replace(way, earlier="mended"), replace(way, earlier="own"):
            tasks = [task for task in unfinished(best) if task in written or not first.loads]
            if other.earlier == "mended":  # it only adds names, whose absence raises
                tasks = [task for task in tasks if best[task].failures]
            if tasks and first.code.borrowed and self.prepare(other, ())[1] != first.job:
                for task, attempt in self._attempt(other, tasks).items():
                    best[task] = max(best[task], attempt, key=_merit)

        # Only earlier tasks stand in, or two tasks could each be written in terms of the other.
        for index, task in enumerate(self.kata.points):
            wrong = unfinished(dict(list(best.items())[:index]))
            hangs = any(f.loading and f.kind in ACCIDENTS for f in best[task].failures)
            can_help = wrong and task in written and not (hangs or self.kata.is_recorded)
            if can_help and best[task].share < 1:
                attempt = self._attempt(best[task].way, [task], wrong)[task]
                # At a tie it still tells more, if the task's own fault lay behind another's.
                tells_more = attempt.loads and source.names_used_by(task) & set(wrong)
                rivals = (attempt, best[task]) if tells_more else (best[task], attempt)
                best[task] = max(rivals, key=lambda rival: rival.share)
        return best

    def _attempt(self, way: Way, tasks: list[str], mend: Sequence[str] = ()) -> dict[str, Attempt]:
        code, job = self.prepare(way, mend)
        tests = [test for test, outcome in self.expected.items() if outcome.task in tasks]
        run = self.runner.run(
            replace(job, only=None if len(tests) == len(self.expected) else tests)
        )
        if run.keys() != set(tests):
            raise GraderFault(f"The tests of kata {self.kata.id} do not match its answer key.")
        attempts = {}
        for task in tasks:
            own = {test: self.expected[test] for test in tests if self.expected[test].task == task}
            problems = {test: first_problem(own[test], run[test]) for test in own}
            passed = [own[test] for test in own if not problems[test]]
            # Code can fake a yes-or-no fact from inside its worker, but not a seeded number.
            earned = any(seen.array for outcome in passed for seen in outcome.observations)
            attempt = attempts[task] = Attempt(
                way, code, job, run, problems, len(passed) / len(own) * earned
            )
            self._tried.append((task, attempt))
        return attempts


def unfinished(attempts: dict[str, Attempt]) -> list[str]:
    return [task for task, attempt in attempts.items() if attempt.share < 1]


def standing(attempts: dict[str, Attempt]) -> Standing:
    way = max(
        (attempt.way for attempt in attempts.values()), key=lambda w: w.earlier != "reference"
    )
    return Standing(way, unfinished(attempts), any(a.loads for a in attempts.values()))


def _merit(attempt: Attempt) -> tuple[float, bool, bool]:
    return attempt.share, attempt.loads, not any(map(attempt.borrowed_lacks, attempt.failures))


def _relied_on(tried: list[Attempt]) -> list[str]:
    """Where the reference lacked something, and no run shows that the student's file does too."""
    if any(attempt.way.earlier == "mended" and attempt.loads for attempt in tried):
        tried = [attempt for attempt in tried if attempt.way.earlier != "reference"]
    errors = [
        (p.text, a.borrowed_lacks(p))
        for a in tried
        for p in a.problems.values()
        if isinstance(p, Failure)
    ]
    own = {text for text, katas in errors if not katas}
    return sorted({kata for text, katas in errors if text not in own for kata in katas})


def _needs_what_is_absent(attempts: dict[str, Attempt]) -> bool:
    failures = (failure for attempt in attempts.values() for failure in attempt.failures)
    return any(failure.loading and failure.machine == "absent" for failure in failures)
