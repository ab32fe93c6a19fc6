"""The commands and their arguments. Each command's module is imported only when it is run."""

import argparse
import pkgutil
from pathlib import Path

CHOICES = "03, 3, softmax, 01-07 or all"


def run(args: list[str]) -> int:
    parser = _parser()
    options = vars(parser.parse_args(args or ["--help"]))
    return pkgutil.resolve_name(f"grader.cli.{options.pop('command')}")(**options) or 0


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**63:
        raise ValueError
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kata", description="Learn the Transformer by building it."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(target: str, text: str) -> argparse.ArgumentParser:
        command = commands.add_parser(
            target.partition(":")[2].strip("_"), help=text, description=text
        )
        command.set_defaults(command=target)
        return command

    def add_for_kata(target: str, text: str) -> argparse.ArgumentParser:
        command = add(target, text)
        command.add_argument("choices", nargs="*", metavar="KATA", help="03, 3 or softmax")
        return command

    add("test:test", "run a kata's tests; with no KATA, the first unfinished one").add_argument(
        "choices", nargs="*", metavar="KATA", help=CHOICES
    )

    add_for_kata("test:explain", "show your code with each line's shapes, and where it goes wrong")
    add_for_kata("watch:watch", "run the tests each time you save")
    add("learn:list_", "show where you are")
    add_for_kata("learn:hint", "show one more hint for the task that is failing")
    solution = add_for_kata("learn:solution", "show the reference beside your code")
    solution.add_argument("--yes", action="store_true", help="even if the kata is not green")
    add_for_kata("learn:reset", "start a kata again, keeping a backup of your file")
    demo = add_for_kata("demo:demo", "see your code at work, with a picture")
    demo.add_argument("--reference", action="store_true", help="run the reference instead")
    demo.add_argument("--text", help="your own prompt or sentence, where a demo takes one")
    demo.add_argument("--file", type=Path, help="your own picture, or text to train on")
    demo.add_argument("--model", type=Path, metavar="DIR", help="a local copy of the checkpoint")

    grade = add("grade:grade", "score a folder of exercise files, on fresh inputs")
    grade.add_argument("folder", nargs="?", type=Path, metavar="DIR", help="default: exercises/")
    grade.add_argument("--ex", metavar="KATAS", help=CHOICES)
    grade.add_argument("--json", action="store_true", help="print the result as JSON")
    grade.add_argument("--seed", type=seed, help="repeat an earlier run")

    add("learn:pack", "put your exercises in submission.zip, to hand in")
    _class_commands(commands.add_parser("class", help="hand katas out, and grade a class"))
    add("learn:init", "make a workspace, or update one and keep your work").add_argument(
        "folder", type=Path, metavar="DIR"
    )
    add("test:stop", "end the background process that keeps torch loaded")
    add("author:stubs", "regenerate the unedited stubs from solutions/ (for authors)")
    verify = add_for_kata("author:verify", "prove that katas are sound (for authors)")
    verify.add_argument("--seeds", type=int, default=1, help="how many seeds to try (default: 1)")
    add_for_kata(
        "author:mutate", "look for holes in the tests, by editing the answers (for authors)"
    )
    return parser


def _class_commands(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    release = commands.add_parser("release", help="write a handout with no solutions")
    grade = commands.add_parser("grade", help="grade everyone's submissions")
    for command, name in (release, "release"), (grade, "grade"):
        command.set_defaults(command=f"classroom:{name}")
        default = "all" if command is release else None
        command.add_argument("--ex", default=default, metavar="KATAS", help=CHOICES)
        command.add_argument("--out", type=Path, required=True, metavar="DIR")
        command.add_argument("--assignment", metavar="NAME", help="its name in nbgrader")

    formats = ["folder", "notebooks", "nbgrader", "gradescope"]
    release.add_argument("--format", dest="kind", choices=formats, default="folder")
    release.add_argument(
        "--earlier",
        choices=["own", "given"],
        default="own",
        help="katas that these build on: students bring their own (default), or get them solved",
    )

    option = grade.add_argument
    option("submissions", type=Path, metavar="SUBMISSIONS", help="a folder, or an LMS's zip")
    option("--gradebook", type=Path, metavar="FILE", help="a CSV to fill in, or gradebook.db")
    option("--column", metavar="TITLE", help="the CSV's column for this assignment")
    option("--replace-marks", action="store_true", help="even those that a person set in the CSV")
    option("--seed", type=seed, help="default: a secret one, kept in the output folder")
    option("--jobs", type=int, metavar="N", help="processes to use (default: one for each core)")
    option("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    option("--unconfined", action="store_true", help="let submitted code do all that you can")

    gradescope = commands.add_parser("gradescope", help="what run_autograder calls")
    gradescope.set_defaults(command="classroom:gradescope")
    gradescope.add_argument("folder", type=Path, metavar="DIR", help="usually /autograder")
