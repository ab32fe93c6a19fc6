"""Which code goes into a program: the learner's, and the reference's where it stands in."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from grader.course.cells import has_cells, is_ordinary
from grader.course.course import Course
from grader.course.kata import Kata
from grader.course.readings import readings, trimmed
from grader.course.source import Source, parse
from grader.course.stubs import only_task
from grader.course.submission import Submission
from grader.protocol.jobs import Program, StandIns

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


class NeedsEarlier(Exception):
    """A prerequisite is not right, and there is no reference to stand in for it."""

    def __init__(self, earlier: Kata) -> None:
        self.earlier = earlier


class Approach(Struct, frozen=True):
    """One way to run a learner's work."""

    reading: int = 0
    trimmed: bool = False  # whether to leave out all that the tasks do not need
    earlier: Earlier = "reference"


class BestResult(Struct):
    """How a kata did at best."""

    approach: Approach
    failing: list[str]  # tasks
    loads: bool = True


@dataclass
class Selection:
    source: Source  # of the kata under test
    program: Program
    borrowed: list[Kata] = field(default_factory=list)


def read(
    kata: Kata, submission: Submission, approach: Approach, also: frozenset[str] = frozenset()
) -> Source:
    if approach.trimmed:
        return trimmed(submission[kata.name], kata, also)
    options = readings(submission[kata.name], kata, also)
    return options[min(approach.reading, len(options) - 1)]


def select_code(
    course: Course,
    kata: Kata,
    submission: Submission,
    approach: Approach,
    best_of: Callable[[Kata], BestResult],
    mend: Sequence[str] = (),
    also: Sequence[Kata] = (),
) -> Selection:
    """`mend` are tasks of this kata to stand in for, and `also` are katas that a demo imports."""
    code = Selection(read(kata, submission, approach), program := Program({}, kata.imported))
    loaded = {kata.name: code.source}
    taken: dict[str, frozenset[str]] = {}  # the names that other files take from each

    def stand_in(owner: Kata, tasks: Sequence[str]) -> None:
        texts = {t: only_task(owner.solution, t, tuple(owner.points)) for t in tasks}
        program.stand_ins[owner.name] = StandIns(texts, list(owner.points))
        importers.extend(parse(text.encode()) for text in texts.values())

    def choose(name: str) -> Source | None:
        earlier = course.katas.get(name)
        if not (earlier and name < kata.name):  # nothing stands in for the learner's other files
            if name not in submission:
                return None
            whole = parse(submission[name])
            others = whole.imported_modules - {*sys.stdlib_module_names, *course.katas}
            if (approach.trimmed and others) or (has_cells(whole) and not is_ordinary(whole)):
                return trimmed(submission[name], earlier, taken[name])
            return whole
        found = best_of(earlier)
        if found.failing and earlier.is_recorded:
            raise NeedsEarlier(earlier)
        if found.failing and (approach.earlier == "reference" or not found.loads):
            code.borrowed += [earlier] * (earlier not in code.borrowed)
            return earlier.reference
        if found.failing and approach.earlier == "mended" and name not in program.stand_ins:
            code.borrowed.append(earlier)
            stand_in(earlier, found.failing)
        return read(earlier, submission, found.approach, taken[name])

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

    program.sources = {name: loaded[name].text for name in reversed(loaded)}
    plain = {"torch", "numpy", *sys.stdlib_module_names, *loaded}
    references = [earlier.reference for earlier in code.borrowed]
    own = (source for source in loaded.values() if source not in references)
    program.may_use_libraries = any(
        source.imported_modules - plain or source.identifiers & {*REACHES_FURTHER.split()}
        for source in own
    )
    program.tests_libraries = kata.tests_libraries if program.may_use_libraries else []
    return code
