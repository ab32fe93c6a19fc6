"""Running a submission's kata against its answer key, to find what each task earns."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from grader import settings
from grader.course.course import Course
from grader.course.kata import Kata
from grader.course.readings import is_started, readings
from grader.course.submission import Submission, mentioned
from grader.files import digest
from grader.judge.attempts import Attempt, Attempts
from grader.judge.cache import Cache
from grader.judge.keys import AnswerKey, LiveKey
from grader.judge.programs import Approach, BestResult, NeedsEarlier, Selection, select_code
from grader.judge.recordings import RecordedKey
from grader.processes.runner import Runner
from grader.protocol.jobs import ScoreJob, Tests

WATCHED = 3  # times the limit, for code whose every call is looked at


@dataclass
class Judge:
    course: Course
    runner: Runner
    cache: Cache
    seed: int
    gpu: bool
    time_limit: float
    _keys: dict[str, AnswerKey] = field(default_factory=dict, init=False)

    def key(self, kata: Kata) -> AnswerKey:
        if kata.name not in self._keys:
            self._keys[kata.name] = (
                RecordedKey(kata)
                if kata.is_recorded
                else LiveKey(self.course, kata, self.seed, self.runner, self.cache)
            )
        return self._keys[kata.name]

    def attempts(self, kata: Kata, submission: Submission) -> dict[str, Attempt]:
        """The attempt that counts for each task, of a kata that `can_run`."""
        return self._attempts(kata, submission, {})

    def job(
        self, kata: Kata, submission: Submission, also: Sequence[Kata] = ()
    ) -> tuple[Selection, ScoreJob]:
        """For running a kata elsewhere. `also` are earlier katas that it does not itself import."""
        known = self.cache.find(f"{kata.name}.best", self.version(kata, submission), BestResult)
        return self._prepare(
            kata, submission, {}, known.approach if known else Approach(), (), also
        )

    def warm_up(self, kata: Kata) -> None:
        self.runner.warm_up(list(map(str, kata.test_files)), self._wants_gpu(kata))

    def _wants_gpu(self, kata: Kata) -> bool:
        return self.gpu and kata.uses_device and settings.may_use_gpu()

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

    def _attempts(
        self, kata: Kata, submission: Submission, found: dict[str, BestResult]
    ) -> dict[str, Attempt]:
        """`found` remembers how the submission's katas did, even where the cache may not."""
        prepare = partial(self._prepare, kata, submission, found)
        attempts = Attempts(kata, submission, self.key(kata).expected, self.runner, prepare)
        best, found[kata.name] = attempts.best()
        if not any(a.disturbed or any(f.machine for f in a.failures) for a in best.values()):
            self.cache.put(f"{kata.name}.best", self.version(kata, submission), found[kata.name])
        return best

    def _prepare(
        self,
        kata: Kata,
        submission: Submission,
        found: dict[str, BestResult],
        approach: Approach,
        mend: Sequence[str],
        also: Sequence[Kata] = (),
    ) -> tuple[Selection, ScoreJob]:
        best_of = partial(self._best_of, submission, found)
        code = select_code(self.course, kata, submission, approach, best_of, mend, also)
        limit = self.time_limit * (WATCHED if code.program.may_use_libraries else 1)
        tests = Tests(list(map(str, kata.test_files)), self.seed, limit, self._wants_gpu(kata))
        return code, ScoreJob(code.program, tests, None)

    def _best_of(
        self, submission: Submission, found: dict[str, BestResult], kata: Kata
    ) -> BestResult:
        """How an earlier kata does."""
        if kata.name not in found:
            found[kata.name] = BestResult(Approach(), list(kata.points), loads=False)
            if can_run(kata, submission):
                slot, version = f"{kata.name}.best", self.version(kata, submission)
                if known := self.cache.find(slot, version, BestResult):
                    found[kata.name] = known
                else:
                    with contextlib.suppress(NeedsEarlier):
                        self._attempts(kata, submission, found)
        return found[kata.name]


def can_run(kata: Kata, submission: Submission) -> bool:
    """Whether its file is there, parses, and is more than the stub."""
    content = submission.get(kata.name)
    return (
        content is not None and not readings(content, kata)[0].error and is_started(content, kata)
    )
