"""`kata demo`."""

import ast
import importlib.util
import io
import sys
import traceback
import warnings
from pathlib import Path
from typing import Any

from grader.cli.learn import one_kata
from grader.cli.screen import screen
from grader.course.katas import Course, Kata
from grader.course.source import parse
from grader.errors import KataError, needs_extra
from grader.files import write_atomically
from grader.judge.jobs import Blocked
from grader.judge.keys import PRACTICE_SEED, reference_job
from grader.judge.slips import explain_failure
from grader.practice import Practice
from grader.report.terminal import Terminal
from grader.run.records import Job
from grader.run.runner import Runner


def demo(choices: list[str], reference: bool, **options: Any) -> int:
    course, terminal = Course.here(), Terminal(*screen())
    kata = one_kata(course, choices)
    if not kata.demo_file.exists():
        raise KataError(f"Kata {kata.id} has no demo: there is no demos/{kata.demo_file.name}.")
    if not all(map(importlib.util.find_spec, ["matplotlib", "huggingface_hub", "tokenizers"])):
        raise needs_extra("A demo", "demo")
    options = {name: value for name, value in options.items() if value is not None}
    script = parse(kata.demo_file.read_bytes())
    accepted = {
        arg.arg for arg in ast.walk(script.find("demo") or ast.Pass()) if isinstance(arg, ast.arg)
    }
    for name in options.keys() - accepted:
        raise KataError(f"The demo of kata {kata.id} takes no --{name}.")
    text = options.get("text", "none")
    if not text.strip():
        raise KataError("The text is empty. Give some, or leave the option out for an example.")
    if text != text.encode(errors="replace").decode():
        raise KataError("The text is not valid UTF-8.")
    for name in script.imported_katas - course.katas.keys():
        raise KataError(f"This demo also needs {name}, which this workspace does not have.")
    also = course.imported_by(kata, script)
    if reference and not kata.solution_file.exists():
        raise KataError(f"This workspace comes without the solution to kata {kata.id}.")

    with Runner(course.root) as runner:
        grader = Practice(course.root, runner).grader()
        if reference:
            job = reference_job(course, kata, PRACTICE_SEED)
            others = {k.name: k.solution for one in also for k in [*course.prerequisites(one), one]}
            job.sources = dict(sorted((others | job.sources).items()))
            return _perform(kata, job, terminal, "the reference", options)
        submission = course.exercises()
        result = grader.grade(kata, submission)
        unfit = ("not_started", "unwritten", "syntax_error")
        if result.status not in ("passed", "failed") or any(t.cause in unfit for t in result.tasks):
            print(terminal.summary(result))
            print("The demo runs your code, so finish the kata first.")
            if kata.solution_file.exists():
                option = "ARGS=--reference" if terminal.make else "--reference"
                print(f"Or see the reference's: {terminal.command('demo', kata.id)} {option}")
            return 1
        try:
            job, borrowed = grader.job(kata, submission, also)
        except Blocked as reason:
            print(reason)
            return 1
    if result.status != "passed":
        print(f"Kata {kata.id} is not green yet, so what follows may be wrong.\n")
    whose = "your code" + (f", on the reference's {', '.join(borrowed)}" if borrowed else "")
    return _perform(kata, job, terminal, whose, options)


def _perform(kata: Kata, job: Job, terminal: Terminal, whose: str, options: dict[str, Any]) -> int:
    import torch
    from matplotlib.figure import Figure

    from grader.run import failures, loader, signals

    sys.path.insert(0, str(kata.root))
    figure = Figure(figsize=(10, 4), layout="constrained")
    print(terminal.paint(f"{kata.id} {kata.title}", "1") + f", computed by {whose}\n")
    torch.manual_seed(0)
    try:
        exercise = loader.load(
            job.sources, job.stand_ins, job.imported
        )  # first, since a demo may import earlier katas
        importlib.import_module(f"demos.{kata.demo_file.stem}").demo(exercise, figure, **options)
    except KataError:
        raise
    except (Exception, signals.Missing) as error:
        source, failure = parse(job.sources[kata.name].encode()), failures.describe(error, job)
        *_, message = explain_failure(failure, source, kata.name, 0, False)
        if failure.kind == "error" and not failure.kata:
            message = f"It was in its own code, and not the kata's. {failure.type}: {failure.text}"
            for frame in traceback.extract_tb(error.__traceback__):
                if (file := Path(frame.filename)).parent.name == "demos":
                    message += f"\ndemos/{file.name}:{frame.lineno}: {frame.line}"
        print("The demo stopped.", *terminal.wrap(message, "  "), sep="\n")
        return 1
    picture, path = io.BytesIO(), kata.root / "pictures" / f"{kata.name}.png"
    with warnings.catch_warnings(action="ignore"):  # of letters in the user's text that fonts lack
        figure.savefig(picture, format="png", dpi=110)
    write_atomically(path, picture.getvalue())
    print(f"\nThe picture is in {path.relative_to(kata.root)}")
    return 0
