"""The saved work in a notebook's folder."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

from grader.course.cells import notebook_as_script
from grader.course.kata import Kata
from grader.course.readings import is_started
from grader.course.submission import Submission, number_in, with_modules

# Functions, classes and constants: what a learner may import for their own experiments.
DEFINED = re.compile(r"(?m)^(?:def |class |(?=[A-Z_]{2,} = ))(\w+)")


@dataclass
class Saved:
    name: str
    code: bytes
    damage: str = ""


def saved(folder: Path, kata: Kata) -> list[Saved]:
    """The files with work on this kata, whatever a browser added to their names. Newest first."""
    files = map(_read, _named_for(folder, kata, ".py", ".ipynb"))
    return [file for file in files if not file.damage and is_started(file.code, kata)]


def this_notebook(folder: Path, kata: Kata, name: str) -> Saved | None:
    """`name` is the front end's word for it, which may be missing or out of date."""
    told = [folder / name] if name.endswith(".ipynb") and (folder / name).is_file() else []
    return next(map(_read, told or _named_for(folder, kata, ".ipynb")), None)


def with_modules_in(folder: Path, work: Submission) -> Submission:
    return with_modules(work, {path.stem: path.read_bytes for path in folder.glob("*.py")})


def _named_for(folder: Path, kata: Kata, *suffixes: str) -> list[Path]:
    paths = (p for p in folder.glob("[!.]*") if p.suffix.lower() in suffixes and p.is_file())
    own = [p for p in paths if number_in(p.name) == int(kata.id) and not p.name.startswith("test")]
    return sorted(own, key=lambda path: path.stat().st_mtime, reverse=True)


def _read(path: Path) -> Saved:
    try:
        content = path.read_bytes()
        return Saved(path.name, _script(content) if path.suffix.lower() == ".ipynb" else content)
    except (OSError, ValueError) as error:
        return Saved(path.name, b"", str(error))


_script = functools.lru_cache(maxsize=32)(notebook_as_script)
