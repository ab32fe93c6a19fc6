"""The wait after an edit: `make test` and watch mode, against cold pytest."""

import itertools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from grader.course.course import Course
from grader.course.kata import Kata
from grader.files import write_atomically

RUNS = 5
edits = itertools.count()


def versions(kata: Kata) -> dict[str, str]:
    """Right, a known mistake, and a mistake that is in no catalogue."""
    last = list(kata.points)[-1]
    is_class = f"class {last}" in kata.solution
    target = f"{last}.forward" if is_class else last
    spoil = f"""
def spoil(function):
    def spoilt(*args, **kwargs):
        result = function(*args, **kwargs)
        return (result[0] + 0.37, *result[1:]) if isinstance(result, tuple) else result + 0.37
    return spoilt
{target} = spoil({target})
"""
    known = kata.catalogue.mistake[0].apply(kata.solution)
    return {"green": kata.solution, "known": known, "unknown": kata.solution + spoil}


def save(kata: Kata, source: str) -> None:
    # In one step, or watch mode could give a verdict on the emptied file and be timed for that.
    write_atomically(kata.exercise_file, f"{source}\n# edit {next(edits)}\n", durable=False)


def median_ms(
    kata: Kata, source: str, wait: Callable[[], object], runs: int, first: int = 1
) -> float:
    """From the save to the end of `wait`. The `first` runs are not timed; they fill the caches."""
    times = []
    for _ in range(first + runs):
        time.sleep(0.1)
        started = time.perf_counter()
        save(kata, source)
        wait()
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times[first:])


def command(root: Path, *args: str, green: bool) -> Callable[[], None]:
    def run() -> None:
        done = subprocess.run(args, cwd=root, capture_output=True, text=True)
        if (done.returncode == 0) != green or ("passed" if green else "failed") not in done.stdout:
            sys.exit(f"Unexpected result from {args}:\n{done.stdout}{done.stderr}")

    return run


def watch_ms(kata: Kata, sources: list[str]) -> list[float]:
    args = [sys.executable, "-m", "grader", "watch", kata.id]
    pipe = subprocess.PIPE
    with subprocess.Popen(args, cwd=kata.root, stdin=pipe, stdout=pipe, text=True) as watch:

        def wait() -> None:
            assert watch.stdout
            next(line for line in watch.stdout if line.startswith("Watching"))

        wait()
        elapsed = [median_ms(kata, source, wait, RUNS) for source in sources]
        watch.communicate("q")
    return elapsed


def report(course: Course, katas: list[Kata]) -> Iterator[str]:
    root = course.root
    for kata in course.katas.values():
        save(kata, kata.solution)
    yield "Save to verdict, median ms. The ratio is cold pytest, green, to the slowest warm run."
    yield "          cold             warm make test               watch"
    yield "kata  pytest  make test  green  known  unknown  ratio  green  unknown"
    ratios = []
    for kata in katas:
        sources, make = versions(kata), ["make", "test", f"EX={kata.id}"]
        green, known, unknown = (
            median_ms(kata, source, command(root, *make, green=name == "green"), RUNS)
            for name, source in sources.items()
        )
        watched = watch_ms(kata, [sources["green"], sources["unknown"]])
        pytest, cold = (
            median_ms(kata, kata.solution, command(root, *args, green=True), runs=1, first=0)
            for args in (
                [sys.executable, "-m", "pytest", str(kata.test_file)],
                [*make, "KATA_WARM=0"],
            )
        )
        ratios.append(pytest / max(green, known, unknown))
        warm = f"{green:6.0f} {known:6.0f} {unknown:8.0f} {ratios[-1]:5.1f}x"
        yield f"{kata.id:4} {pytest:7.0f} {cold:10.0f} {warm} {watched[0]:6.0f} {watched[1]:8.0f}"
    yield f"Ratios: median {statistics.median(ratios):.1f}x, lowest {min(ratios):.1f}x."
