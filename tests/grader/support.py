"""Helpers shared by the grader's tests."""

import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import nbformat
import pytest

from grader.classroom.marking import mark
from grader.classroom.submissions.collect import gather
from grader.classroom.submissions.downloads import Submitter, Upload
from grader.classroom.submissions.tree import from_path
from grader.course.course import Course
from grader.course.submission import read_submission
from grader.files import zipped
from grader.sandbox.rules import why_not_confinable

ROOT = Path(__file__).resolve().parents[2]
COURSE = Course(ROOT)


def kata(choice):
    [found] = COURSE.select([choice])
    return found


def answer(choice, *edits, add=""):
    """The reference, with [old, new] edits to its code and further code at its end."""
    _, _, source = kata(choice).solution.partition('\n"""\n')
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    return source + "\n" + textwrap.dedent(add)


def solutions():
    return read_submission(ROOT / "solutions", COURSE.katas)


def environment(**extra):
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("KATA_", "PYTEST_", "MAKE"))}
    return kept | {"KATA_WARM": "0", "COLUMNS": "80"} | extra


def run(*command, cwd, stdin="", **env):
    return subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=environment(**env),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=300,
    )


def cli(*args, cwd, **options):
    return run(sys.executable, "-P", "-m", "grader", *args, cwd=cwd, **options)


def write(workspace, choice, source):
    path = workspace / "exercises" / f"{kata(choice).name}.py"
    path.write_text(source, encoding="utf-8")
    return path


def cause(verdict):
    """The first finding of the first task that fails."""
    return verdict.unfinished[0].findings[0]


def finding(verdict, kind):
    return next(f for task in verdict.tasks for f in task.findings if isinstance(f, kind))


def doubt(verdict):
    return verdict.doubt and verdict.doubt.kind


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def zip_of(files):
    return zipped({n: c.encode() if isinstance(c, str) else c for n, c in files.items()})


def lay_out(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def students_in(out):
    return {s["id"]: s for s in json.loads((out / "results.json").read_bytes())["students"]}


needs_confinement = pytest.mark.skipif(
    bool(why_not_confinable()), reason=f"no confinement: {why_not_confinable()}"
)


def notebook(*cells):
    """As Jupyter saves one. A cell that starts with `md:` is text."""
    made = [
        nbformat.v4.new_markdown_cell(cell[3:])
        if cell[:3] == "md:"
        else nbformat.v4.new_code_cell(cell)
        for cell in cells
    ]
    return nbformat.writes(nbformat.v4.new_notebook(cells=made)).encode()


def marked(grader, folder, choice, files):
    """One student's files, through all that a class run does with them."""
    owner = Submitter("student", uploads=[Upload(from_path(lay_out(folder, files)))])
    work = gather(COURSE, katas := COURSE.select([choice]), owner)
    return work, [mark(grader, one, work) for one in katas]


# Submitted code that reads all the text in its worker.
SPY = """
import gc, grader.protocol.jobs
[job] = [o.program for o in gc.get_objects() if type(o) is grader.protocol.jobs.ScoreJob]
texts = [*job.sources.values(), *(t for s in job.stand_ins.values() for t in s.sources.values())]
"""
