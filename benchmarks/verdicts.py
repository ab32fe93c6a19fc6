"""The wait after an edit: `make test` and watch mode, against cold pytest."""

import itertools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from grader.course.katas import Course, Kata

RUNS = 9
edits = itertools.count()


def versions(kata: Kata) -> dict[str, str]:
    """Right, a known mistake, and a mistake that only the step trace can explain."""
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
    return {"green": kata.solution, "known": known, "traced": kata.solution + spoil}


def save(kata: Kata, source: str) -> None:
    kata.exercise_file.write_text(f"{source}\n# edit {next(edits)}\n")


def median_ms(kata: Kata, source: str, wait: Callable[[], object], runs: int) -> float:
    """From the save to the end of `wait`. A first, untimed run fills the caches."""
    times = []
    for _ in range(runs + 1):
        time.sleep(0.1)
        started = time.perf_counter()
        save(kata, source)
        wait()
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times[1:])


def command(root: Path, *args: str, green: bool) -> Callable[[], None]:
    def run() -> None:
        done = subprocess.run(args, cwd=root, capture_output=True, text=True)
        if (done.returncode == 0) != green or ("passed" if green else "failed") not in done.stdout:
            sys.exit(f"Unexpected result from {args}:\n{done.stdout}{done.stderr}")

    return run


def watch_ms(kata: Kata, source: str) -> float:
    args = [sys.executable, "-m", "grader", "watch", kata.id]
    pipe = subprocess.PIPE
    with subprocess.Popen(args, cwd=kata.root, stdin=pipe, stdout=pipe, text=True) as watch:

        def wait() -> None:
            assert watch.stdout
            next(line for line in watch.stdout if line.startswith("Watching"))

        wait()
        elapsed = median_ms(kata, source, wait, RUNS)
        watch.communicate("q")
    return elapsed


def report(course: Course, katas: list[Kata]) -> Iterator[str]:
    root = course.root
    for kata in course.katas.values():
        save(kata, kata.solution)
    yield "Save to verdict, median ms. Each ratio is against cold pytest on the green file."
    yield f"{'':19}{'make test':^48}{'watch':>19}"
    yield f"kata  cold pytest   {'green':>16}{'known':>16}{'traced':>16}{'green':>15}{'traced':>8}"
    for kata in katas:
        sources = versions(kata)
        pytest = command(root, sys.executable, "-m", "pytest", str(kata.test_file), green=True)
        cold = median_ms(kata, kata.solution, pytest, 3)
        row = f"{kata.id:4}  {cold:11.0f}   "
        for name, source in sources.items():
            make = command(root, "make", "test", f"EX={kata.id}", green=name == "green")
            warm = median_ms(kata, source, make, RUNS)
            row += f"{warm:8.0f} ({cold / warm:4.1f}x)"
        yield (
            row
            + f"{watch_ms(kata, sources['green']):15.0f}{watch_ms(kata, sources['traced']):8.0f}"
        )
        save(kata, kata.solution)
