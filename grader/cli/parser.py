"""The commands and their arguments. Each command's module is imported only when it is run."""

import argparse
import pkgutil
from pathlib import Path

CHOICES = "03, 3, softmax, 01-07 or all"


def run(args: list[str]) -> int:
    parser = _parser()
    options = vars(parser.parse_args(args or ["--help"]))
    return pkgutil.resolve_name(f"grader.cli.{options.pop('command')}")(**options) or 0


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

    add_for_kata("watch:watch", "run the tests each time you save")
    add("learn:list_", "show where you are")
    add_for_kata("learn:hint", "show one more hint for the task that is failing")
    solution = add_for_kata("learn:solution", "show the reference beside your code")
    solution.add_argument("--yes", action="store_true", help="even if the kata is not green")
    add_for_kata("learn:reset", "start a kata again, keeping a backup of your file")
    demo = add_for_kata("demo:demo", "see your code at work, with a picture")
    demo.add_argument("--reference", action="store_true", help="run the reference instead")

    grade = add("grade:grade", "score a folder of exercise files, on fresh inputs")
    grade.add_argument("folder", nargs="?", type=Path, metavar="DIR", help="default: exercises/")
    grade.add_argument("--ex", default="all", metavar="KATAS", help=CHOICES)
    grade.add_argument("--json", action="store_true", help="print the result as JSON")
    grade.add_argument("--seed", type=int, help="repeat an earlier run")

    add("workspace:init", "make a workspace, or update one and keep your work").add_argument(
        "folder", type=Path, metavar="DIR"
    )
    add("test:stop", "end the background process that keeps torch loaded")
    add("workspace:stubs", "regenerate the unedited stubs from solutions/ (for authors)")
    verify = add_for_kata("verify:verify", "prove that katas are sound (for authors)")
    verify.add_argument("--seeds", type=int, default=1, help="how many seeds to try (default: 1)")
    return parser
