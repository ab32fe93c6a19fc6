"""The ways to read what was handed in for a kata. An ordinary file has just one."""

import functools
import re

from grader.course.assembly import Rule, assemble
from grader.course.cells import has_cells, is_ordinary, split
from grader.course.katas import Kata
from grader.course.source import Source, parse
from grader.course.statements import Statement, statements

RUNNING = b"# ==== cell ["  # how a running notebook's history starts
RUNS_A_FILE = re.compile(r"%run |_magic\(.run.,|\bexec\(")


def readings(content: bytes, kata: Kata, also: frozenset[str] = frozenset()) -> list[Source]:
    """The likeliest first. `also` are the names that other files take from this one."""
    if not has_cells(whole := parse(content)):
        return [whole]
    rules: list[Rule] = ["last"] if content.startswith(RUNNING) else ["checked", "written"]
    found = [_assembled(content, kata.stub, tuple(kata.points), also, rule) for rule in rules]
    found += [whole] if is_ordinary(whole) and not whole.error else []
    return list({source.text: source for source in found}.values())


def trimmed(content: bytes, kata: Kata | None, also: frozenset[str] = frozenset()) -> Source:
    """Only what the tasks need, or what other files need from one that is no kata."""
    stub, tasks = (kata.stub, tuple(kata.points)) if kata else ("", ())
    return _assembled(content, stub, tasks, also, "written")


def is_started(content: bytes, kata: Kata) -> bool:
    return not all(map(readings(content, kata)[0].unwritten_line, kata.points))


def written_tasks(content: bytes, kata: Kata) -> list[str]:
    source = readings(content, kata)[0]
    return [task for task in kata.points if source.find(task) and not source.unwritten_line(task)]


def may_overlook(content: bytes, name: str) -> bool:
    """Whether a notebook may give this name a meaning in a way that its readings do not see."""
    if not has_cells(whole := parse(content)):
        return False
    name = re.escape(name)
    defining = rf"(?m)\b(?:def|class) +{name}\b|^{name} *=|^ *(?:from|import) .*\b{name}\b"
    seen = sum(
        name in s.binds for s in _statements(content) if s.kind not in ("check", "amendment")
    )
    return len(re.findall(defining, whole.text)) > seen or bool(RUNS_A_FILE.search(whole.text))


@functools.lru_cache(maxsize=256)
def _assembled(
    content: bytes, stub: str, tasks: tuple[str, ...], also: frozenset[str], rule: Rule
) -> Source:
    return assemble(_statements(content), stub, tasks, also, rule)


@functools.lru_cache(maxsize=64)
def _statements(content: bytes) -> list[Statement]:
    return [statement for cell in split(parse(content)) for statement in statements(cell)]
