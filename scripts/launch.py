"""What `kata` and `kata.cmd` run: the command, after setting up .venv if that is needed.

Usage: launch.py LAUNCHER [ARGUMENT ...]

Once .venv is ready, its Python runs the command in this very process, so this file imports nothing
slow. Before that, any Python from 3.6 may run it.
"""

import os
import sys

SCRIPTS = os.path.dirname(os.path.realpath(__file__))
ROOT = os.path.dirname(SCRIPTS)
VENV = os.path.join(ROOT, ".venv")
PYTHON = os.path.join(VENV, "Scripts\\python.exe" if os.name == "nt" else "bin/python")
START_OUTSIDE = 103  # kata.cmd then runs this again, with a Python from outside .venv


def extras_for(args: "list[str]") -> "list[str]":
    if args[:1] == ["setup"]:
        return args[1:]
    if args[:1] != ["class"]:
        return ["demo"] if args[:1] == ["demo"] else []
    words = [part for arg in args for part in arg.split("=", 1)]
    books = [os.path.join(word, up, "gradebook.db") for word in words[2:] for up in (".", "..")]
    has_book = any(map(os.path.isfile, books)) or any(word.endswith(".db") for word in words)
    wanted = {
        "demo": args[1:2] == ["grade"],  # students have those packages, and may import them
        "nbgrader": "nbgrader" in words or has_book,
        "cluster": "--scheduler" in words,
    }
    return [extra for extra in wanted if wanted[extra]]


def is_installed(extra: str) -> bool:
    """By the same stamps as the Makefile. A .venv that was moved still points at its old place."""
    stamp, project = os.path.join(VENV, "has-" + extra), os.path.join(ROOT, "pyproject.toml")
    try:
        with open(stamp, "rb") as file:
            is_here = file.read() == ROOT.encode("utf-8", "surrogateescape")
        return is_here and os.path.getmtime(stamp) >= os.path.getmtime(project)
    except OSError:
        return False


def run_here() -> int:
    if sys.path[0] == SCRIPTS:
        del sys.path[0]
    del sys.argv[0]  # so that messages name the launcher
    from grader.cli import main

    return main()


def set_up(extras: "list[str]") -> int:
    sys.path.insert(0, ROOT)
    from scripts.pythons import NoPython, choose

    try:
        python = choose(VENV)
    except NoPython as error:
        print(error, file=sys.stderr)
        return 2
    return 2 if call([python, os.path.join(SCRIPTS, "bootstrap.py"), "core", *extras]) else 0


def call(command: "list[str]") -> int:
    import contextlib
    import subprocess

    process = subprocess.Popen(command)
    while process.returncode is None:
        with contextlib.suppress(KeyboardInterrupt):  # it gets Ctrl-C too, and has the last word
            process.wait()
    return process.returncode


def main(launcher: str, args: "list[str]") -> int:
    extras, only_set_up = extras_for(args), args[:1] == ["setup"]
    is_inside = os.path.isdir(VENV) and os.path.samefile(sys.prefix, VENV)
    if is_inside and not only_set_up and all(map(is_installed, ["core", *extras])):
        return run_here()
    if is_inside and os.name == "nt" and not is_installed("core"):
        return START_OUTSIDE  # Windows cannot replace a Python that is running
    status = set_up(extras)
    if status or only_set_up:
        return status
    # Not through the stamps again, since a clock that is wrong would make that a loop.
    code = "import sys; del sys.argv[0]; from grader.cli import main; sys.exit(main())"
    command = [PYTHON, "-P", "-c", code, launcher, *args]
    if os.name != "nt":
        os.execv(PYTHON, command)
    return call(command)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
