"""Class grading: against nbgrader, and from 100 students to 1,000. Also a notebook's check cell."""

import contextlib
import csv
import json
import random
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import nbformat
import psutil
from nbclient import NotebookClient

from grader.course.course import Course
from grader.course.kata import Kata
from grader.course.source import parse

BIN = Path(sys.executable).parent


def run(cwd: Path, program: str, *args: str) -> tuple[float, float]:
    """The seconds that a command takes, and the peak megabytes of all its processes."""
    started, peak = time.perf_counter(), 0
    with (cwd / "bench.log").open("w") as log:
        process = psutil.Popen([BIN / program, *args], cwd=cwd, stdout=log, stderr=log)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(1 if time.perf_counter() - started > 1 else 0.02)
    elapsed = time.perf_counter() - started
    if process.returncode:
        sys.exit((cwd / "bench.log").read_text())
    return elapsed, peak / 2**20


def attempt(kata: Kata, student: int, right: float = 0.6) -> str:
    """Some are right, and the rest are known mistakes. No two students' files are the same."""
    chance = random.Random(f"{kata.id} {student}")
    variants = [m for m in kata.catalogue.mistake if not m.code]
    source = (
        kata.solution if chance.random() < right else chance.choice(variants).apply(kata.solution)
    )
    return source.replace("### BEGIN SOLUTION", f"_student = {student}").replace("### END", "#")


def fill_in(path: Path, source: str) -> nbformat.NotebookNode:
    notebook, parsed = nbformat.read(path, 4), parse(source.encode())
    imports = [line for line in parsed.lines if re.match(r"(import|from) \w+( import|$|\.)", line)]
    for cell in notebook.cells:
        if cell.id.startswith("answer-") and (found := parsed.find(cell.id.partition("-")[2])):
            code = parsed.lines[found.lineno - 1 : found.end_lineno]
            cell.source = "\n".join([*imports, *code])
    return notebook


def core(course: Course) -> list[Kata]:
    return course.select(["01-07"])


def against_nbgrader(course: Course, size: int) -> Iterator[str]:
    """Both graders on the same notebooks, with nothing cached."""
    root, katas = course.root, core(course)
    run(root, "kata", "class", "release", "--ex", "01-07", "--format", "nbgrader", "--out", "nb")
    run(root / "nb", "nbgrader", "generate_assignment", "katas")
    for student in range(size):
        folder = root / f"nb/submitted/s{student}/katas"
        shutil.copytree(root / "nb/release/katas", folder)
        for kata in katas:
            path = folder / f"{kata.name}.ipynb"
            nbformat.write(fill_in(path, attempt(kata, student)), path)

    theirs, _ = run(root / "nb", "nbgrader", "autograde", "katas")
    run(root / "nb", "nbgrader", "export")
    exported = csv.DictReader((root / "nb/grades.csv").read_text().splitlines())
    their_scores = {row["student_id"]: round(float(row["score"]), 2) for row in exported}
    seed = (root / "nb/katas/katas/seed").read_text()
    grade = "class", "grade", "nb/submitted", "--ex", "01-07", "--seed", seed, "--out", "out"
    ours, _ = run(root, "kata", *grade)
    students = json.loads((root / "out/results.json").read_text())["students"]
    same = sum(their_scores.get(s["id"]) == round(s["score"], 2) for s in students)
    yield f"{size} students, with {len(katas)} notebooks each. Both write gradebook.db."
    yield f"nbgrader autograde {theirs:7.1f} s"
    yield f"kata class grade   {ours:7.1f} s  {theirs / ours:.0f}x  same score for {same} of {size}"


def scale(course: Course, katas: list[Kata]) -> Iterator[str]:
    root, katas = course.root, core(course)
    yield "students  right  seconds  ms a student and kata  peak MB  rerun, seconds"
    for size, right in (100, 0.6), (200, 0.1), (1000, 0.6):
        for student in range(size):
            (folder := root / f"class{size}/s{student}").mkdir(parents=True)
            for kata in katas:
                (folder / f"{kata.name}.py").write_text(attempt(kata, student, right))
        grade = "class", "grade", f"class{size}", "--ex", "01-07", "--out", f"out{size}"
        (seconds, peak), (again, _) = run(root, "kata", *grade), run(root, "kata", *grade)
        each = 1000 * seconds / size / len(katas)
        yield f"{size:8}  {right:5.0%}  {seconds:7.1f}  {each:21.1f}  {peak:7.0f}  {again:14.1f}"


def notebook(course: Course, katas: list[Kata]) -> Iterator[str]:
    """The check cell after an edit, from the request to the kernel until its reply."""
    root, chosen = course.root, ",".join(kata.id for kata in katas)
    options = "--ex", chosen, "--earlier", "given", "--format", "notebooks", "--out", "nb"
    run(root, "kata", "class", "release", *options)
    times = []
    for kata in katas:
        path = root / "nb" / f"{kata.name}.ipynb"
        nbformat.write(book := fill_in(path, kata.solution), path)
        client = NotebookClient(book, resources={"metadata": {"path": path.parent}})
        last = max(i for i, cell in enumerate(book.cells) if cell.id.startswith("test-"))
        samples = []
        with client.setup_kernel(stderr=subprocess.DEVNULL):
            for index, cell in enumerate(book.cells):
                client.execute_cell(cell, index)
            for edit in range(9):
                answer = book.cells[last - 1]
                answer.source = answer.source.replace('"""', f'"""{edit}', 1)
                client.execute_cell(answer, last - 1)
                time.sleep(0.1)
                started = time.perf_counter()
                client.execute_cell(book.cells[last], last)
                samples.append(1000 * (time.perf_counter() - started))
                assert "passed" in book.cells[last].outputs[0].text, kata.name
        times.append(f"{kata.id}: {statistics.median(samples):.0f}")
    yield "A notebook's check cell after an edit, median ms. " + ", ".join(times)


def whole_course(course: Course, katas: list[Kata]) -> Iterator[str]:
    """The commands that go through every kata."""
    root = course.root
    (root / "wrong").mkdir()
    for kata in course.katas.values():
        (root / "wrong" / f"{kata.name}.py").write_text(attempt(kata, 0, right=0))
    yield f"Commands on all {len(course.katas)} katas, seconds."
    for command in [
        "--help",
        "list",
        "hint",
        "grade exercises",
        "grade solutions",
        "grade wrong",
        "class release --ex 01-07 --out seven",
        "class release --out all",
    ]:
        yield f"{run(root, 'kata', *command.split())[0]:6.2f}  kata {command}"
