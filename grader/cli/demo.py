"""`kata demo`."""

import importlib.util
import io
import sys

from grader.cli.learn import one_kata
from grader.cli.screen import screen
from grader.course.katas import Course, Kata
from grader.course.source import parse
from grader.errors import KataError
from grader.files import write_atomically
from grader.judge.keys import PRACTICE_SEED, reference_job
from grader.judge.slips import explain_failure
from grader.practice import Practice
from grader.report.terminal import Terminal
from grader.run.records import Job
from grader.run.runner import Runner


def demo(choices: list[str], reference: bool) -> int:
    course, terminal = Course.here(), Terminal(*screen())
    kata = one_kata(course, choices)
    if not kata.demo_file.exists():
        raise KataError(f"Kata {kata.id} has no demo.")
    if importlib.util.find_spec("matplotlib") is None:
        raise KataError("Demos need matplotlib. Install this package again with its [demo] extra.")
    if reference and not kata.solution_file.exists():
        raise KataError(f"This workspace comes without the solution to kata {kata.id}.")

    with Runner(course.root) as runner:
        grader = Practice(course.root, runner).grader()
        if reference:
            return _perform(
                kata, reference_job(course, kata, PRACTICE_SEED), terminal, "the reference"
            )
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
        job, borrowed = grader.job(kata, submission)
    if result.status != "passed":
        print(f"Kata {kata.id} is not green yet, so what follows may be wrong.\n")
    whose = "your code" + (f", on the reference's {', '.join(borrowed)}" if borrowed else "")
    return _perform(kata, job, terminal, whose)


def _perform(kata: Kata, job: Job, terminal: Terminal, whose: str) -> int:
    import torch
    from matplotlib.figure import Figure

    from grader.run import failures, loader, signals

    sys.path.insert(0, str(kata.root))
    script = importlib.import_module(f"demos.{kata.demo_file.stem}")
    figure = Figure(figsize=(10, 4), layout="constrained")
    print(terminal.paint(f"{kata.id} {kata.title}", "1") + f", computed by {whose}\n")
    torch.manual_seed(0)
    try:
        script.demo(loader.load(job.sources), figure)
    except KataError:
        raise
    except (Exception, signals.Missing) as error:
        source = parse(job.sources[kata.name].encode())
        *_, message = explain_failure(failures.describe(error, job), source, kata.name, 0, False)
        print("The demo stopped.", *terminal.wrap(message, "  "), sep="\n")
        return 1
    picture, path = io.BytesIO(), kata.root / "pictures" / f"{kata.name}.png"
    figure.savefig(picture, format="png", dpi=110)
    write_atomically(path, picture.getvalue())
    print(f"\nThe picture is in {path.relative_to(kata.root)}")
    return 0
