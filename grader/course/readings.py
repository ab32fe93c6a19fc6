"""The ways to read what was handed in for a kata. An ordinary file has just one."""

import functools
import re

from grader.course.assembly import Definitions, Rule, assemble
from grader.course.cells import TEXT_CELL, has_cells, is_ordinary, split
from grader.course.kata import Kata
from grader.course.source import Source, parse
from grader.course.statements import Statement, statements

HISTORY = b"# ==== cell ["  # how a running notebook's history starts
RUNS_A_FILE = re.compile(r"%run |_magic\(.run.,|\bexec\(")


def readings(content: bytes, kata: Kata, also: frozenset[str] = frozenset()) -> list[Source]:
    """The likeliest first. `also` are the names that other files take from this one."""
    if not has_cells(whole := parse(content)):
        return [whole]
    tasks = tuple(kata.points)
    found = [_assembled(content, kata.stub, tasks, also, rule) for rule in _rules(content)]
    found += [whole] if is_ordinary(whole) else []
    return list({source.text: source for source in found}.values())


def likeliest(content: bytes, kata: Kata) -> Source:
    """The code of the first reading, without the work of making the others."""
    if not has_cells(whole := parse(content)):
        return whole
    return _assembled(content, kata.stub, tuple(kata.points), frozenset(), _rules(content)[0])


def trimmed(content: bytes, kata: Kata | None, also: frozenset[str] = frozenset()) -> Source:
    """Only what the tasks need, or what other files need from one that is no kata."""
    if not kata:
        return _assembled(content, "", (), also, Rule("written"))
    supplied = (getattr(node, "name", "") for node in parse(kata.stub.encode()).tree.body)
    stub = kata.stub if has_cells(parse(content)) else ""  # a file has to be whole by itself
    return _assembled(content, stub, tuple(kata.points), also.union(supplied), Rule("written"))


def is_started(content: bytes, kata: Kata) -> bool:
    return not all(map(likeliest(content, kata).unwritten_line, kata.points))


def written_tasks(content: bytes, kata: Kata) -> list[str]:
    source = likeliest(content, kata)
    return [task for task in kata.points if source.find(task) and not source.unwritten_line(task)]


def may_overlook(content: bytes, name: str) -> bool:
    """Whether a notebook may give this name a meaning in a way that its readings do not see."""
    if not has_cells(whole := parse(content)):
        return False
    start = rf"(?:{TEXT_CELL}| *(?:>>> )?)(?:def|class|global) +"
    start += r"|(?:[\w.]+\.)?(?=\w+ *=)| *(?:from|import) .*\b"
    defining = rf"(?m)^(?:{start}){re.escape(name)}\b"
    seen = sum(
        name in s.binds for s in _statements(content) if s.kind not in ("check", "amendment")
    )
    return len(re.findall(defining, whole.text)) > seen or bool(RUNS_A_FILE.search(whole.text))


def _rules(content: bytes) -> list[Rule]:
    kinds: list[Definitions] = ["last"] if content.startswith(HISTORY) else ["checked", "written"]
    return [Rule(kind, keeps_all) for keeps_all in (False, True) for kind in kinds]


@functools.lru_cache(maxsize=256)
def _assembled(
    content: bytes, stub: str, tasks: tuple[str, ...], also: frozenset[str], rule: Rule
) -> Source:
    return assemble(_statements(content), stub, tasks, also, rule)


@functools.lru_cache(maxsize=64)
def _statements(content: bytes) -> list[Statement]:
    return [statement for cell in split(parse(content)) for statement in statements(cell)]
