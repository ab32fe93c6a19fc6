"""Finding one student's file for each kata, among all that they handed in."""

import ast
import functools
from dataclasses import dataclass, field
from posixpath import dirname

from grader.classroom import tree
from grader.classroom.lms import Owner
from grader.classroom.tree import Refused
from grader.classroom.uploads import NOT_AN_EXERCISE, TOO_LARGE, File, Walker
from grader.course.katas import Course, Kata, Submission, with_modules
from grader.course.readings import is_started, readings, trimmed, written_tasks
from grader.course.source import KATA_NAME

MAX_CODE_FILES = 300
# Stands for a kata's file that was renamed, and that the student's other files import by that name.
ALIAS = "import sys, exercises.{0}\nsys.modules[__name__] = exercises.{0}\n"


@dataclass
class Work:
    """All that grading needs of a student, as plain data."""

    submission: Submission = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # by kata id: where each was found
    started: set[str] = field(default_factory=set)  # the ids of the katas with work in them
    problems: dict[str, tuple[str, str]] = field(default_factory=dict)  # cause and message
    doubts: dict[str, str] = field(default_factory=dict)  # why to hold anything but full marks
    note: str = ""
    status: str = "graded"


def gather(course: Course, katas: list[Kata], owner: Owner, assignment: str | None = None) -> Work:
    """`assignment` narrows an nbgrader student's folder down to one of its sub-folders."""
    walker = Walker(assignment)
    try:
        files = []
        for file in walker.uploads(owner):
            _ = file.kind  # now, while the walker knows where an error would be
            files.append(file)
        if sum(file.kind == "code" for file in files) > MAX_CODE_FILES:
            raise Refused(f"it holds over {MAX_CODE_FILES} files of code")
        walker.place = ""
        return _place(course, katas, files)
    except Refused as reason:
        return _refusal(katas, str(reason))
    except tree.UNREADABLE as error:
        return _refusal(katas, f"{walker.place or 'it'} cannot be read ({str(error)[:100]})")


def _place(course: Course, katas: list[Kata], files: list[File]) -> Work:
    work, chosen = Work(), dict[Kata, File]()
    numbers = {int(kata.id): kata for kata in course.katas.values()}
    named = {f: numbers[f.number] for f in files if f.number in numbers and f.kind == "code"}
    for kata in (kata for kata in course.katas.values() if kata.name <= katas[-1].name):
        if candidates := [file for file in named if named[file] == kata]:
            _choose(kata, candidates, work, chosen)
    _add_modules(work, files, chosen)
    loose = [f for f in files if f not in named and f.module not in work.submission]

    unfound: list[File] = []
    for kata in (kata for kata in katas if kata.name not in work.problems):
        own = chosen.get(kata)
        elsewhere = [file for file in loose if _may_hold(file, kata)]
        if not (own and _may_hold(own, kata)):
            others = (file for file in named if named[file] != kata)
            elsewhere += [file for file in others if file.defines >= kata.points.keys()]
        if elsewhere:
            where = _some(elsewhere)
            work.doubts[kata.name] = f"Work on it may also be in a file of another name: {where}."
        if kata.id not in work.started:
            whole = [f for f in elsewhere if written_tasks(f.code, kata) == list(kata.points)]
            if len(_distinct(kata, whole)) == 1:
                _choose(kata, whole, work, chosen)
            else:
                unfound += elsewhere or _unreadable(loose, not own or not work.started)
    _add_modules(work, files, chosen)

    if problems := [work.problems[kata.name] for kata in katas if kata.name in work.problems]:
        work.status, work.note = problems[0]
    elif unfound:
        work.status, work.note = (
            "unrecognised",
            f"A kata is missing, and may be in: {_some(unfound)}",
        )
    elif not any(kata.name in work.submission for kata in katas):
        work.status, work.note = "missing", "No exercise file was handed in."
        work.note += f" There is only: {_some(files)}" if files else ""
    return work


def _choose(kata: Kata, candidates: list[File], work: Work, chosen: dict[Kata, File]) -> None:
    """The latest by the LMS's order, less copies and untouched stubs."""
    worked = [f for f in candidates if f.node.size and (f.damage or is_started(f.code, kata))]
    if worked:
        work.started.add(kata.id)
    worked = worked or sorted(candidates, key=lambda file: not file.damage)[:1]
    latest = [file for file in worked if file.order == max(other.order for other in worked)]
    [best, *others] = _distinct(kata, latest)
    if others:
        names = " and ".join(file.path for file in [best, *others][:4])
        work.problems[kata.name] = "ambiguous", f"{names} differ, and either could be meant."
    elif best.damage:
        cause = "refused" if best.damage.startswith(TOO_LARGE) else "unreadable"
        work.problems[kata.name] = cause, f"{best.path} {best.damage}."
    else:
        chosen[kata], work.submission[kata.name], work.files[kata.id] = best, best.code, best.path
        if len({readings(file.code, kata)[0].text.strip() for file in latest}) > 1:
            work.doubts[kata.name] = f"It has several versions: {_some(latest)}."


def _distinct(kata: Kata, files: list[File]) -> list[File]:
    """One for each different set of answers. A notebook and its export have the same."""

    def answers(file: File) -> object:
        if len(files) == 1 or file.damage or not written_tasks(file.code, kata):
            return file.code.strip() or file.damage
        return frozenset(map(ast.dump, trimmed(file.code, kata).tree.body))

    return list({answers(file): file for file in reversed(files)}.values())[::-1]


def _may_hold(file: File, kata: Kata) -> bool:
    if file.defines.isdisjoint(kata.points):
        return False
    return bool(file.damage) or is_started(file.code, kata)


def _unreadable(loose: list[File], any_kind: bool) -> list[File]:
    """The files that could hold work which we would not see."""
    kinds = ["document", *["code", "link", "picture"] * any_kind]
    suspects = (f for f in loose if f.kind in kinds or f.number or (f.kind == "code" and f.damage))
    return [file for file in suspects if not NOT_AN_EXERCISE.search(file.name)]


def _add_modules(work: Work, files: list[File], chosen: dict[Kata, File]) -> None:
    """The student's own modules. Of two with one name, that beside the katas, or the later."""
    folders = {dirname(file.path) for file in chosen.values()}
    modules = [file for file in files if file.module and not file.damage]
    modules.sort(key=lambda file: (dirname(file.path) in folders, file.order))
    codes = {file.module: file.code for file in modules if not KATA_NAME.fullmatch(file.module)}
    codes |= {f.module: ALIAS.format(k.name).encode() for k, f in chosen.items() if f.number}
    others = {name: functools.partial(bytes, code) for name, code in codes.items()}
    work.submission = with_modules(work.submission, others)


def _some(files: list[File]) -> str:
    paths = list(dict.fromkeys(file.path for file in files))
    return ", ".join(paths[:5]) + (f" and {len(paths) - 5} more" if len(paths) > 5 else "")


def _refusal(katas: list[Kata], reason: str) -> Work:
    note = f"This submission was not graded: {reason}."
    return Work(problems={k.name: ("refused", note) for k in katas}, note=note, status="refused")
