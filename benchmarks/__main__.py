"""Runs the benchmarks in a scratch copy of the course."""

import argparse
import os
import pkgutil
import shutil
import sys
import tempfile
from pathlib import Path

from grader.course.course import Course
from grader.course.workspace import copy_course


def scratch_course(root: Path) -> Course:
    """A workspace with the real Makefile, whose .venv leads to the running one."""
    source = Course.bundled()
    list(copy_course(source, root))
    for name in "Makefile", "pyproject.toml":
        shutil.copy(source.root / name, root)
    if sys.platform == "win32":  # which has no make
        return Course(root)
    (root / ".venv").mkdir()
    (root / ".venv/made-for").symlink_to(root / "pyproject.toml")
    for name in "bin", "lib", "pyvenv.cfg":
        (root / ".venv" / name).symlink_to(Path(sys.prefix, name))
    (root / ".venv/has-core").write_text(str(root))
    return Course(root)


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks")
    suites = {
        "verdicts": "verdicts:report",
        "blame": "blame:report",
        "course": "classes:whole_course",
        "notebook": "classes:notebook",
        "nbgrader": "classes:against_nbgrader",
        "scale": "classes:scale",
        "generation": "generation:report",
    }
    parser.add_argument("--only", choices=suites)
    parser.add_argument("--ex", default="all", help="the katas for verdicts, blame and notebook")
    parser.add_argument("--seed", type=int, default=0, help="which slips to draw, for blame")
    parser.add_argument("--students", type=int, default=30, help="the class's size for nbgrader")
    parser.add_argument("--no-fork", action="store_true", help="start workers as Windows does")
    options: argparse.Namespace = parser.parse_args()
    if options.no_fork:
        os.environ["KATA_FORK"] = "0"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # cached bytecode is the usual case, for all
    for name in "MAKEFLAGS", "MAKELEVEL", "ARGS":  # or `make test` would get our own arguments
        os.environ.pop(name, None)
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    print(f"{os.cpu_count()} cores, Python {sys.version.split()[0]}")
    for name in [options.only] if options.only else suites:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            course = scratch_course(Path(folder).resolve())
            print()
            # Imported only now, since most parts need more than a learner's packages.
            suite, katas = (
                pkgutil.resolve_name(f"benchmarks.{suites[name]}"),
                course.select([options.ex]),
            )
            arguments = {"blame": [katas, options.seed], "nbgrader": [options.students]}
            for line in suite(course, *arguments.get(name, [katas])):
                print(line, flush=True)


if __name__ == "__main__":
    main()
