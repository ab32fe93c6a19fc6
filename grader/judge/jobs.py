"""Which code goes into a job: the learner's, and the reference's where it stands in."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from grader.course.katas import Course, Kata, Submission
from grader.course.readings import readings, trimmed
from grader.course.source import Source, parse
from grader.course.stubs import only_task
from grader.run.records import StandIns

# What takes the place of an earlier kata that is not right:
#   reference  the reference's whole file
#   mended     the learner's file, with the reference's version of each task that fails
#   own        the learner's file as it is
Earlier = Literal["reference", "mended", "own"]
# Without one of these words, or an import of a library, code can only reach torch's operators.
REACHES_FURTHER = """
    ._refs ._decomp ._inductor ._higher_order_ops .distributions .onnx .ao .testing .masked
    .flex_attention getattr vars eval exec sys builtins importlib pkgutil operator pickle
    __import__ __builtins__ .__dict__ .__getattribute__ .__globals__ .__subclasses__
"""


class Blocked(Exception):
    """A prerequisite is not right, and there is no reference to stand in for it."""

    def __init__(self, kata: Kata, earlier: Kata) -> None:
        super().__init__(f"Kata {kata.id} builds on kata {earlier.id}: finish that first.")


class Way(Struct, frozen=True):
    """One way to run a learner's work."""

    reading: int = 0
    trimmed: bool = False  # whether to leave out all that the tasks do not need
    earlier: Earlier = "reference"


class Standing(Struct):
    """How a kata did at best."""

    way: Way
    failing: list[str]  # tasks
    loads: bool = True


@dataclass
class Code:
    source: Source  # of the kata under test
    sources: dict[str, str] = field(default_factory=dict)
    stand_ins: dict[str, StandIns] = field(default_factory=dict)
    borrowed: list[Kata] = field(default_factory=list)
    may_use_libraries: bool = False


def read(
    kata: Kata, submission: Submission, way: Way, also: frozenset[str] = frozenset()
) -> Source:
    if way.trimmed:
        return trimmed(submission[kata.name], kata, also)
    options = readings(submission[kata.name], kata, also)
    return options[min(way.reading, len(options) - 1)]


def gather_code(
    course: Course,
    kata: Kata,
    submission: Submission,
    way: Way,
    standing: Callable[[Kata], Standing],
    mend: Sequence[str] = (),
    also: Sequence[Kata] = (),
) -> Code:
    """`mend` are tasks of this kata to stand in for, and `also` are katas that a demo imports."""
    code = Code(read(kata, submission, way))
    loaded = {kata.name: code.source}
    taken: dict[str, frozenset[str]] = {}  # the names that other files take from each

    def stand_in(owner: Kata, tasks: Sequence[str]) -> None:
        texts = {t: only_task(owner.solution, t, tuple(owner.points)) for t in tasks}
        code.stand_ins[owner.name] = StandIns(texts, list(owner.points))
        importers.extend(parse(text.encode()) for text in texts.values())

    def choose(name: str) -> Source | None:
        earlier = course.katas.get(name)
        if not (earlier and name < kata.name):  # nothing stands in for the learner's other files
            if name not in submission:
                return None
            whole = parse(submission[name])
            if way.trimmed and whole.imported_modules - {*sys.stdlib_module_names, *course.katas}:
                return trimmed(submission[name], earlier, taken[name])
            return whole
        found = standing(earlier)
        if found.failing and earlier.is_recorded:
            raise Blocked(kata, earlier)
        if found.failing and (way.earlier == "reference" or not found.loads):
            code.borrowed += [earlier] * (earlier not in code.borrowed)
            return earlier.reference
        if found.failing and way.earlier == "mended" and name not in code.stand_ins:
            code.borrowed.append(earlier)
            stand_in(earlier, found.failing)
        return read(earlier, submission, found.way, taken[name])

    needed = [*kata.imported.values(), *(other.name for other in also)]
    importers = [code.source, parse("".join(f"import {name}\n" for name in needed).encode())]
    if mend:
        stand_in(kata, mend)
    for importer in importers:  # it grows as we go
        for name in sorted(importer.imported_modules & {*course.katas, *submission} - {kata.name}):
            names = taken.get(name, frozenset()) | importer.taken_from(name)
            if taken.get(name) != names:
                taken[name] = names
                if (source := choose(name)) and source is not loaded.get(name):
                    loaded[name] = source
                    importers.append(source)

    code.sources = {name: loaded[name].text for name in reversed(loaded)}
    plain = {"torch", "numpy", *sys.stdlib_module_names, *loaded}
    references = [earlier.reference for earlier in code.borrowed]
    own = (source for source in loaded.values() if source not in references)
    code.may_use_libraries = any(
        source.imported_modules - plain or source.identifiers & {*REACHES_FURTHER.split()}
        for source in own
    )
    return code
