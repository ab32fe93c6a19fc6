"""Running a kata in each way that could help, so that how we run it never costs a mark."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from grader.course.kata import Kata
from grader.course.readings import readings
from grader.course.source import Source
from grader.course.submission import Submission
from grader.errors import GraderFault
from grader.judge.compare import Problem, first_problem
from grader.judge.programs import Approach, BestResult, Selection, read
from grader.processes.runner import ACCIDENTS, Runner
from grader.protocol.jobs import REFERENCE, ScoreJob
from grader.protocol.outcomes import Failure, Run
from grader.verdicts.places import Place


@dataclass
class Attempt:
    """One task's tests, from one run."""

    approach: Approach
    code: Selection
    job: ScoreJob
    run: Run
    problems: dict[str, Problem | None]  # by test
    share: float  # of the task's points
    disturbed: bool = False  # whether the machine may have spoilt this or another run of the task
    stopped_at: Place | None = None  # if it was trimmed: the line that made that necessary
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
        whole = {kata.name for kata in self.code.borrowed} - self.job.program.stand_ins.keys()
        names = (n for n in failure.lacking if n in whole or n.startswith(REFERENCE))
        known = {*self.job.program.sources}
        return [name for n in names if (name := n.removeprefix(REFERENCE)) in known]

    @property
    def stood_in(self) -> list[str]:
        """The other tasks of this kata for which the reference stood in."""
        stand_ins = self.job.program.stand_ins.get(self.job.program.kata)
        return list(stand_ins.sources) if stand_ins else []


@dataclass
class Attempts:
    kata: Kata
    submission: Submission
    expected: Run
    runner: Runner
    prepare: Callable[
        [Approach, Sequence[str]], tuple[Selection, ScoreJob]
    ]  # given the tasks to stand in for
    _tried: list[tuple[str, Attempt]] = field(default_factory=list)  # each with its task

    def best(self) -> tuple[dict[str, Attempt], BestResult]:
        """The attempt that counts for each task, and the one reading that later katas build on."""
        options = []
        for reading in range(len(readings(self.submission[self.kata.name], self.kata))):
            options.append(self._with_stand_ins(Approach(reading)))
            if not unfinished(options[-1]):
                break
        if self._trimming_may_help(whole := max(options, key=self._score)):
            trimmed = self._with_stand_ins(Approach(trimmed=True))
            for task, attempt in trimmed.items():
                lines = (failure.top_line for failure in whole[task].failures if failure.loading)
                attempt.stopped_at = whole[task].code.source.place(next(lines, 0))
            options.insert(0 if all(a.loads for a in trimmed.values()) else len(options), trimmed)
        whole = max(options, key=self._score)
        best = {
            task: max((option[task] for option in [whole, *options]), key=lambda a: a.share)
            for task in whole
        }
        for task, counted in best.items():
            tried = [attempt for its_task, attempt in self._tried if its_task == task]
            kinds = {failure.kind for attempt in tried for failure in attempt.failures}
            counted.disturbed = bool(kinds & {"stalled", "killed"})
            counted.relies_on = _relied_on(tried)
        return best, best_result(whole)

    def _trimming_may_help(self, attempts: dict[str, Attempt]) -> bool:
        """Whether an experiment at the top level, which no task needs, may be what goes wrong."""
        whole = next(iter(attempts.values())).code.source
        stops = [f for a in attempts.values() for f in a.failures if f.loading]
        stops = [f for f in stops if f.kind in ("error", "unwritten") and f.machine != "denied"]
        if not (stops or any(map(whole.rebinds, unfinished(attempts)))):
            return False
        kept = read(self.kata, self.submission, Approach(trimmed=True))
        lines = {place[:2] for place in kept.places or ()}
        is_needed = (not f.machine and whole.place(f.top_line)[:2] in lines for f in stops)
        has_work = any(kept.find(task) and not kept.unwritten_line(task) for task in attempts)
        if not stops:
            return has_work and any(whole.rebinds(t) and not kept.rebinds(t) for t in attempts)
        return has_work and not all(is_needed)

    def _score(self, attempts: dict[str, Attempt]) -> float:
        return sum(self.kata.points[task] * attempts[task].share for task in attempts)

    def _with_stand_ins(self, approach: Approach) -> dict[str, Attempt]:
        best = self._attempt(approach, list(self.kata.points))
        [first, *_] = best.values()
        source = first.code.source
        written = [task for task in best if not source.unwritten_line(task)]

        for other in replace(approach, earlier="mended"), replace(approach, earlier="own"):
            tasks = [task for task in unfinished(best) if task in written or not first.loads]
            if other.earlier == "mended":  # it only adds names, whose absence raises
                tasks = [task for task in tasks if best[task].failures]
            if tasks and first.code.borrowed and self.prepare(other, ())[1] != first.job:
                for task, attempt in self._attempt(other, tasks).items():
                    best[task] = max(best[task], attempt, key=_merit)

        if not self.kata.is_recorded:
            self._mend_earlier_tasks(best, source)
        return best

    def _mend_earlier_tasks(self, best: dict[str, Attempt], source: Source) -> None:
        """Only earlier tasks stand in, or two could each be written in terms of the other."""
        waiting = [
            task
            for task in unfinished(best)
            if not source.unwritten_line(task)
            and not any(f.loading and f.kind in ACCIDENTS for f in best[task].failures)
        ]
        ready: dict[str, Attempt] = {}
        for index, task in enumerate(waiting):
            wrong = list(itertools.takewhile(task.__ne__, unfinished(best)))
            if not wrong:
                continue
            approach, attempt = best[task].approach, ready.get(task)
            if not attempt or (attempt.approach, attempt.stood_in) != (approach, wrong):
                # The later tasks run too, since one stand-in is often all that they need.
                ready = self._attempt(approach, waiting[index:], wrong)
            # At a tie it still tells more, if the task's own fault lay behind another's.
            tells_more = ready[task].loads and source.names_used_by(task) & set(wrong)
            rivals = (ready[task], best[task]) if tells_more else (best[task], ready[task])
            best[task] = max(rivals, key=lambda rival: rival.share)

    def _attempt(
        self, approach: Approach, tasks: list[str], mend: Sequence[str] = ()
    ) -> dict[str, Attempt]:
        code, job = self.prepare(approach, mend)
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
            # Private tests do not repeat the bans, so one refusal has to count for them all.
            failures = (run[test].failure for test in own)
            earned &= not any(f and f.kind in ("refused", "library") for f in failures)
            attempt = attempts[task] = Attempt(
                approach, code, job, run, problems, len(passed) / len(own) * earned
            )
            self._tried.append((task, attempt))
        return attempts


def unfinished(attempts: dict[str, Attempt]) -> list[str]:
    return [task for task, attempt in attempts.items() if attempt.share < 1]


def best_result(attempts: dict[str, Attempt]) -> BestResult:
    approach = max(
        (attempt.approach for attempt in attempts.values()), key=lambda w: w.earlier != "reference"
    )
    return BestResult(approach, unfinished(attempts), any(a.loads for a in attempts.values()))


def _merit(attempt: Attempt) -> tuple[float, bool, bool]:
    return attempt.share, attempt.loads, not any(map(attempt.borrowed_lacks, attempt.failures))


def _relied_on(tried: list[Attempt]) -> list[str]:
    """Where the reference lacked something, and no run shows that the student's file does too."""
    if any(attempt.approach.earlier == "mended" and attempt.loads for attempt in tried):
        tried = [attempt for attempt in tried if attempt.approach.earlier != "reference"]
    errors = [
        (p.text, a.borrowed_lacks(p))
        for a in tried
        for p in a.problems.values()
        if isinstance(p, Failure)
    ]
    own = {text for text, katas in errors if not katas}
    return sorted({kata for text, katas in errors if text not in own for kata in katas})
