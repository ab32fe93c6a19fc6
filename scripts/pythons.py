"""Finding a Python that torch runs on. Any Python from 3.6 may run this."""

import glob
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from typing import NamedTuple

OLDEST = (3, 11)
NEWEST_USUAL = (3, 14)  # the last with a wheel of the torch that is tested here
REMEMBERED = "made-by-make"  # in .venv. It holds the path of the Python that made it.
ADVICE = "Install Python 3.13, and run this again. To name one that you have, set PYTHON to it."
# Where installers put Pythons that may not be on the PATH.
PLACES = """
    /opt/homebrew/bin/python3.?? /usr/local/bin/python3.??
    /Library/Frameworks/Python.framework/Versions/3.*/bin/python3
    ~/.pyenv/versions/3.*/bin/python3 ~/.local/share/uv/python/cpython-3.*/bin/python3
    ~/AppData/Local/Programs/Python/Python3*/python.exe
    ~/AppData/Roaming/uv/python/cpython-3.*/python.exe
    ~/*conda3/bin/python3 ~/miniforge3/bin/python3 ~/*conda3/python.exe ~/miniforge3/python.exe
"""
# Even Python 2 can answer this.
QUESTION = """
import json, os, platform, sys, sysconfig
def has(name):
    return any(os.path.isdir(os.path.join(folder, name)) for folder in sys.path if folder)
try:
    from importlib.metadata import version
    torch = version("torch")
except Exception:
    torch = ""
system = sysconfig.get_platform()
if sys.platform == "darwin":
    system = "macosx-" + platform.machine()
facts = sys.executable, sys.prefix, sys.version_info[:2], system, torch
print(json.dumps(facts + (has("ensurepip") or has("pip"),)))
"""


class NoPython(Exception):
    pass


class Python(NamedTuple):
    path: str
    prefix: str
    version: "tuple[int, ...]"
    system: str
    torch: str  # the version that it already has, or ""
    can_install: bool


def is_accepted(torch: str) -> bool:
    """Whether a version of torch is new enough, as pyproject.toml has it."""
    return tuple(int(part) for part in torch.split(".")[:2] if part.isdigit()) >= (2, 11)


def reuses_torch(torch: str) -> bool:
    return is_accepted(torch) and os.environ.get("TORCH") != "fresh"


def ask(command: "list[str]") -> "Python | None":
    try:
        answer = subprocess.check_output(
            [*command, "-c", QUESTION],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=30,
        )
        path, prefix, version, *rest = json.loads(answer.splitlines()[-1])
    except (OSError, ValueError, IndexError, subprocess.SubprocessError):
        return None
    return Python(path, prefix, tuple(version), *rest)


def objection(python: Python) -> str:
    """Why the katas cannot use it, or ""."""
    if python.version < OLDEST:
        return "is too old, since the katas need 3.11 or later"
    if not python.can_install:
        return "cannot install packages (on Debian or Ubuntu: apt install python3-venv)"
    if reuses_torch(python.torch):
        return ""
    if python.system == "macosx-x86_64":
        return "is for Intel Macs, and torch 2.11 or later is not built for those"
    if python.system in ("win32", "win-arm64"):
        return "is not the 64-bit x86 build, which is the one that torch needs on Windows"
    return ""


def candidates() -> "Iterator[list[str]]":
    minors = range(NEWEST_USUAL[1], OLDEST[1] - 1, -1)
    usual = ["python", "python3"] if os.name == "nt" else ["python3", "python"]
    for name in [*usual, *(f"python3.{minor}" for minor in minors)]:
        path = shutil.which(name)
        yield from [[path]] if path else []
    if shutil.which("py"):
        yield from (["py", f"-3.{minor}"] for minor in minors)
    for pattern in PLACES.split():
        yield from ([path] for path in sorted(glob.glob(os.path.expanduser(pattern)), reverse=True))
    yield [sys.executable]


def best(pythons: "Iterator[Python]") -> Python:
    """The first that can have the usual torch, or else the first that is newer."""
    passed_over = {}
    for python in pythons:
        is_usual = python.version <= NEWEST_USUAL or reuses_torch(python.torch)
        if is_usual and not objection(python):
            return python
        passed_over[os.path.realpath(python.path)] = python
    for python in passed_over.values():
        if not objection(python):
            return python
    lines = ["No suitable Python was found.", *map(_complaint, passed_over.values())]
    if any(python.system == "macosx-x86_64" for python in passed_over.values()):
        lines.append("On an Intel Mac, work in a Linux container, or in notebooks on Colab.")
        lines.append("On a Mac with Apple silicon, install Python 3.13 for arm64.")
    else:
        lines.append(ADVICE)
    raise NoPython("\n".join(lines))


def choose(venv: str) -> str:
    """The one that PYTHON names, or the one chosen before, or the best that can be found."""
    named = os.environ.get("PYTHON")
    if named:
        python = ask([os.path.expanduser(named)])
        if not python:
            raise NoPython(f"PYTHON is {named}, which does not run. Give the path of a Python.")
        if objection(python):
            raise NoPython(f"PYTHON names one that is not suitable.\n{_complaint(python)}")
        return python.path
    before = ask([remembered(venv)])
    if before and before.version >= OLDEST:
        return before.path
    found = (python for python in map(ask, candidates()) if python)
    # Our own .venv may be about to be replaced.
    ours = os.path.realpath(venv) if os.path.exists(os.path.join(venv, REMEMBERED)) else None
    return best(python for python in found if os.path.realpath(python.prefix) != ours).path


def remembered(venv: str) -> str:
    try:
        with open(os.path.join(venv, REMEMBERED), "rb") as file:
            path = os.fsdecode(file.read())
    except FileNotFoundError:  # so if there is a .venv, the user made it
        return os.path.join(venv, "Scripts\\python.exe" if os.name == "nt" else "bin/python")
    # An earlier version left the file empty.
    return path or getattr(sys, "_base_executable", sys.executable)


def _complaint(python: Python) -> str:
    version = ".".join(map(str, python.version))
    return f"  Python {version}, at {python.path}, {objection(python)}."
