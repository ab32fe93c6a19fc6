"""The judge's side of a run: hand a worker a job, and hold it to its time."""

import collections
import contextlib
import re
import signal
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from grader.errors import Cancelled, GraderFault
from grader.processes.clock import Clock
from grader.processes.connection import Connection
from grader.processes.launcher import Launcher
from grader.processes.supply import MAX_KILLS, Supply
from grader.protocol.frames import LOADED
from grader.protocol.jobs import EditsJob, Job, VariantsJob
from grader.protocol.outcomes import Failure, Outcome, Run
from grader.sandbox.rules import OVER_LIMIT, Confinement

LOADING = 3  # loading a file, with all that it imports, gets this many times a test's limit
GRACE = 1.0  # seconds that an interrupted worker gets to say where it was
# An accident ends its worker, and counts once it has happened this often in one test. Code can
# hardly cause a kill, so that is tried until only a very unsteady machine could explain it.
ACCIDENTS = {"timeout": 2, "stalled": 2, "died": 2, "over_limit": 2, "exit": 2, "killed": MAX_KILLS}
FROM_OUTSIDE = re.compile("SIG(KILL|TERM|INT|HUP|QUIT|USR.|XCPU)")
KILLS = [number for number in signal.Signals if FROM_OUTSIDE.fullmatch(number.name)]
FROM_A_DRIVER = re.compile(r"CUDA|CUBLAS|CUDNN|cuDNN|HIP|MPS|Metal|out of memory")
Accidents = collections.Counter[tuple[str, str]]  # by test and kind


class Runner:
    """Runs one job at a time. With `trusting`, as for a learner's own code, its workers stay."""

    def __init__(self, root: Path, confinement: Confinement | None, trusting: bool) -> None:
        self.cancelled: Callable[[], bool] = lambda: False
        self._cpu, self._gpu = (
            Supply(Launcher(root, confinement, gpu), trusting, lambda: self.cancelled())
            for gpu in (False, True)
        )
        self._no_gpu = ""  # why no operation runs on it

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def close(self) -> None:
        self._cpu.close()
        self._gpu.close()

    def warm_up(self, test_files: list[str], gpu: bool = False) -> None:
        """Have workers get ready for these tests, without waiting for new ones."""
        self._cpu.prepare(test_files)
        if gpu and not self._no_gpu:
            self._gpu.prepare(test_files)

    def settle(self) -> None:
        """Wait until nothing of the code that has run is left, in case it would never end."""
        self._cpu.settle()
        self._gpu.settle()

    def dismiss(self) -> None:
        """Be done with the code that has run, and with whatever it has left running."""
        self._cpu.release()
        self._gpu.release()

    def run(self, job: Job) -> Run:
        """Every test's outcome. An accident that repeats in a fresh worker ends its task."""
        run: Run = {}
        accidents = Accidents()
        try:
            no_gpu = self._run_on_gpu(job, run, accidents) if job.tests.gpu else None
            if no_gpu != "":
                job, run = replace(job, tests=replace(job.tests, gpu=False)), {}
                while left := self._run_until_accident(self._cpu, job, run, accidents):
                    job = replace(job, only=left)
        except Cancelled:
            self.dismiss()
            raise
        except BaseException:
            self._cpu.discard()
            self._gpu.discard()
            raise
        return {test: replace(outcome, no_gpu=no_gpu or "") for test, outcome in run.items()}

    def _run_on_gpu(self, job: Job, run: Run, accidents: Accidents) -> str:
        """Returns why the simulated device must decide, unless the GPU has."""
        try:
            self._no_gpu = self._no_gpu or self._gpu.connect(job).plan.no_gpu
        except GraderFault:
            self._no_gpu = "a worker that opens it does not start"
        if self._no_gpu:
            self._gpu.close()
            return self._no_gpu
        self._run_until_accident(self._gpu, job, run, accidents)
        if any(kind in ACCIDENTS for _, kind in accidents):
            return "a test did not end on it"
        texts = (outcome.failure.text for outcome in run.values() if outcome.failure)
        if text := next(filter(FROM_A_DRIVER.search, texts), ""):
            self._gpu.discard()  # after some errors, nothing more runs in that process
        return text.partition("\n")[0]

    def run_variants(self, job: VariantsJob | EditsJob) -> list[Run]:
        """A run for each variant. They share a worker, for speed, so no score may rest on them."""
        runs: list[Run] = [{} for _ in job.variants]
        for name, outcome in self.run(job).items() if runs else ():
            number, _, test = name.partition("/")
            runs[int(number)][test] = replace(outcome, test=test)
        return runs

    def _run_until_accident(
        self, supply: Supply, job: Job, run: Run, accidents: Accidents
    ) -> list[str]:
        """Add outcomes to `run`, and return the tests that are still to do."""
        connection = supply.connect(job)
        variants = job.variants if isinstance(job, VariantsJob | EditsJob) else []
        prefixes = [f"{number}/" for number in range(len(variants))] or [""]
        plan = {
            prefix + test: (prefix, task)
            for prefix in prefixes
            for test, task in connection.plan.tasks.items()
            if job.only is None or prefix + test in job.only
        }
        connection.job, connection.is_loading = job, not isinstance(job, VariantsJob)
        connection.send(replace(job, only=list(plan)))
        connection.is_busy = True
        for test, (prefix, task) in plan.items():
            outcome = replace(
                self._outcome(supply, connection, test, job.tests.time_limit), task=task
            )
            if not (failure := outcome.failure) or not (
                failure.kind in ACCIDENTS or failure.loading
            ):
                run[test] = outcome
                continue
            if failure.kind in ACCIDENTS:
                supply.discard()
            else:
                supply.release()
            accidents[test, failure.kind] += 1
            if accidents[test, failure.kind] >= ACCIDENTS.get(failure.kind, 1):
                run[test] = outcome
                for other, (its_prefix, its_task) in plan.items():
                    if its_prefix == prefix and (failure.loading or its_task == task):
                        same = replace(outcome, test=other, task=its_task, observations=[])
                        run.setdefault(other, same)
            break
        else:
            connection.is_busy = False
        return [test for test in plan if test not in run]

    def _outcome(self, supply: Supply, connection: Connection, test: str, limit: float) -> Outcome:
        clock = Clock(connection.plan.pid, limit * LOADING if connection.is_loading else limit)
        frame = connection.receive(clock.overdue, self.cancelled)
        if frame == msgspec.msgpack.encode(LOADED) and connection.is_loading:
            connection.is_loading = False
            return self._outcome(supply, connection, test, limit)
        if frame is None:
            kind = clock.overdue() or "stalled"
            connection.interrupt()
            frame = connection.receive(Clock(connection.plan.pid, GRACE).overdue, self.cancelled)
            outcome = _decoded(frame, test) or Outcome(test=test)
            place = outcome.failure or Failure(kind=kind, loading=connection.is_loading)
            return replace(outcome, failure=replace(place, kind=kind))
        return _decoded(frame, test) or Outcome(
            test=test, failure=self._death(supply, connection, frame)
        )

    def _death(self, supply: Supply, connection: Connection, frame: bytes) -> Failure:
        status = supply.launcher.reap()
        loading = connection.is_loading
        if status == OVER_LIMIT:
            return Failure(kind="over_limit", loading=loading)
        killed = -status in KILLS and not frame  # if it sent rubbish, the kill was ours
        return Failure(kind="killed" if killed else "died", status=status, loading=loading)


def _decoded(frame: bytes | None, test: str) -> Outcome | None:
    with contextlib.suppress(ValueError, RecursionError):
        if (outcome := msgspec.msgpack.decode(frame or b"", type=Outcome)).test == test:
            return outcome
    return None
