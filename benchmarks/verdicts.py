"""The wait after an edit: `make test` and watch mode, against cold pytest."""

import itertools
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from benchmarks.slips import slips
from grader.course.course import Course
from grader.course.kata import Kata
from grader.files import write_atomically
from grader.grading.grader import Grader
from grader.grading.setup import MUTATION, PRACTICE, open_grader
from grader.settings import can_fork

RUNS = 5
KATA = sys.executable, "-m", "grader"
edits = itertools.count()
Wait = Callable[[], Iterator[None]]


def versions(kata: Kata, grader: Grader) -> dict[str, str]:
    """Right, a known mistake, and the first of some random slips that is in no catalogue."""

    def is_unknown(source: str) -> bool:
        task = grader.grade(kata, {kata.name: source.encode()}, blame=False).explained
        return bool(task and task.cause in ("step", "values", "shape"))

    sources = (slip.source for slip in slips(kata.solution, random.Random(0)))
    known = kata.catalogue.mistake[0].apply(kata.solution)
    return {"green": kata.solution, "known": known, "unknown": next(filter(is_unknown, sources))}


def save(kata: Kata, source: str) -> None:
    # In one step, or watch mode could give a verdict on the emptied file and be timed for that.
    write_atomically(kata.exercise_file, f"{source}\n# edit {next(edits)}\n", durable=False)


def read_the_verdict() -> None:
    """Meanwhile the warm process gets ready for the next attempt, once for each kata."""
    deadline = time.monotonic() + 30
    while psutil.cpu_percent(0.15) > 40 / (os.cpu_count() or 1) and time.monotonic() < deadline:
        pass


def median_ms(kata: Kata, source: str, wait: Wait, runs: int, first: int = 1) -> list[float]:
    """From the save to each moment that `wait` marks. The `first` runs only fill the caches."""
    times = []
    for run in range(first + runs):
        time.sleep(0.1)
        if run == first:
            read_the_verdict()
        started = time.perf_counter()
        save(kata, source)
        times.append([1000 * (time.perf_counter() - started) for _ in wait()])
    return [statistics.median(moment) for moment in zip(*times[first:], strict=True)]


def command(root: Path, *args: str, green: bool, warm: bool = True) -> Wait:
    env = os.environ | {"KATA_WARM": str(int(warm))}

    def run() -> Iterator[None]:
        """Marks its first line, which comes with the verdict, and its end."""
        pipe = subprocess.PIPE
        with subprocess.Popen(
            args, cwd=root, env=env, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, text=True
        ) as process:
            assert process.stdout
            shown = process.stdout.readline()
            yield
            shown += process.stdout.read()
        yield
        if (process.returncode == 0) != green or ("passed" if green else "failed") not in shown:
            sys.exit(f"Unexpected result from {args}:\n{shown}")

    return run


def watch_ms(kata: Kata, sources: list[str]) -> list[float]:
    args = [*KATA, "watch", kata.id]
    pipe = subprocess.PIPE
    with subprocess.Popen(args, cwd=kata.root, stdin=pipe, stdout=pipe, text=True) as watch:

        def wait() -> Iterator[None]:
            assert watch.stdout
            for start in f"{kata.id} ", "Watching":
                next(line for line in watch.stdout if line.startswith(start))
                yield

        list(wait())
        elapsed = [median_ms(kata, source, wait, RUNS)[0] for source in sources]
        watch.communicate("q")
    return elapsed


def report(course: Course, katas: list[Kata]) -> Iterator[str]:
    root = course.root
    with open_grader(course, MUTATION if can_fork() else PRACTICE) as grader:
        chosen = {kata: versions(kata, grader) for kata in katas}
    for kata in course.katas.values():
        save(kata, kata.solution)
    yield "Save to verdict, median ms. The ratio is cold pytest, green, to the slowest warm run."
    yield "          cold             warm make test               watch       unknown, with"
    yield "kata  pytest  make test  green  known  unknown  ratio  green  unknown   its blame"
    ratios, shares = [], []
    for kata, sources in chosen.items():
        is_windows = sys.platform == "win32"
        make = [*KATA, "test", kata.id] if is_windows else ["make", "test", f"EX={kata.id}"]
        (green, _), (known, _), (unknown, blamed) = (
            median_ms(kata, source, command(root, *make, green=name == "green"), RUNS)
            for name, source in sources.items()
        )
        watched = watch_ms(kata, [sources["green"], sources["unknown"]])
        pytest, cold = (
            median_ms(
                kata, kata.solution, command(root, *args, green=True, warm=False), runs=1, first=0
            )[-1]
            for args in ([sys.executable, "-m", "pytest", str(kata.test_file)], make)
        )
        ratios.append(pytest / max(green, known, unknown))
        shares.append(blamed / pytest)
        warm = f"{green:6.0f} {known:6.0f} {unknown:8.0f} {ratios[-1]:5.1f}x"
        rest = f"{watched[0]:6.0f} {watched[1]:8.0f} {blamed:11.0f}"
        yield f"{kata.id:4} {pytest:7.0f} {cold:10.0f} {warm} {rest}"
    subprocess.run([*KATA, "stop"], cwd=root, check=True)
    yield f"Ratios: median {statistics.median(ratios):.1f}x, lowest {min(ratios):.1f}x."
    yield f"With its blame: median {statistics.median(shares):.2f} of cold pytest's time."
