"""Finding one student's file for each kata, among all that they handed in."""

import ast
import functools
from dataclasses import dataclass, field
from posixpath import dirname
from typing import Any

from grader.classroom.submissions import tree
from grader.classroom.submissions.downloads import Submitter
from grader.classroom.submissions.student_files import NOT_AN_EXERCISE, File, Walker
from grader.classroom.submissions.tree import UnsafeUpload
from grader.course.course import Course
from grader.course.kata import Kata
from grader.course.readings import is_started, likeliest, trimmed, written_tasks
from grader.course.source import KATA_NAME, parse
from grader.course.stubs import MARKER
from grader.course.submission import Submission, with_modules
from grader.verdicts.findings import Doubt, UploadProblem

MAX_CODE_FILES = 300
# Stands for a kata's file that was renamed, and that the student's other files import by that name.
ALIAS = "import sys, exercises.{0}\nsys.modules[__name__] = exercises.{0}\n"


@dataclass
class Work:
    """All that grading needs of a student, as plain data."""

    submission: Submission = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # by kata id: where each was found
    started: set[str] = field(default_factory=set)  # the ids of the katas with work in them
    problems: dict[str, UploadProblem] = field(default_factory=dict)  # why a kata cannot be graded
    doubts: dict[str, Doubt] = field(default_factory=dict)  # why to hold anything but full marks
    problem: UploadProblem | None = None  # with the submission as a whole

    @property
    def status(self) -> str:
        return self.problem.cause if self.problem else "graded"


def gather(
    course: Course, katas: list[Kata], owner: Submitter, assignment: str | None = None
) -> Work:
    """`assignment` narrows an nbgrader student's folder down to one of its sub-folders."""
    walker = Walker(assignment)
    try:
        files = []
        for file in walker.uploads(owner):
            _ = file.kind  # now, while the walker knows where an error would be
            files.append(file)
        if sum(file.kind == "code" for file in files) > MAX_CODE_FILES:
            raise UnsafeUpload(f"it holds over {MAX_CODE_FILES} files of code")
        walker.place = ""
        return _place(course, katas, files)
    except UnsafeUpload as reason:
        return _refusal(katas, str(reason))
    except tree.UNREADABLE as error:
        return _refusal(katas, f"{walker.place or 'it'} cannot be read ({str(error)[:100]})")


def _place(course: Course, katas: list[Kata], files: list[File]) -> Work:
    work, chosen = Work(), dict[Kata, File]()
    numbers = {int(kata.id): kata for kata in course.katas.values()}
    aside = [f for f in files if f.is_aside and f.kind == "code" and not _is_published(f)]
    files = [file for file in files if not file.is_aside]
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
        for file in (f for f in named if named[f] != kata and f.defines >= kata.points.keys()):
            # Students also paste an earlier kata's answers into a later one's file.
            if not (own and _may_hold(own, kata) and _may_hold(file, named[file])):
                elsewhere.append(file)
        has_gaps = own and any(map(likeliest(own.code, kata).unwritten_line, kata.points))
        documents = [
            f for f in loose if f.kind == "document" and (has_gaps or f.number == int(kata.id))
        ]
        versions = [f for f in documents if not own or _stem(f) != _stem(own)]  # and no export
        if elsewhere or versions:
            work.doubts[kata.name] = Doubt("elsewhere", [*_paths(elsewhere + versions)])
        if kata.id not in work.started:
            whole = [f for f in elsewhere if written_tasks(f.code, kata) == list(kata.points)]
            if len(_distinct(kata, whole)) == 1:
                _choose(kata, whole, work, chosen)
            else:
                unfound += elsewhere or _unreadable(loose, not own or not work.started)
                unfound += [file for file in aside if _may_hold(file, kata)]
    _add_modules(work, files, chosen)

    if problems := [work.problems[kata.name] for kata in katas if kata.name in work.problems]:
        work.problem = problems[0]
    elif unfound:
        work.problem = UploadProblem("unrecognised", _paths(unfound))
    elif not any(kata.name in work.submission for kata in katas):
        work.problem = UploadProblem("missing", _paths(files))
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
        work.problems[kata.name] = UploadProblem("ambiguous", _paths([best, *others]))
    elif best.damage:
        cause: Any = "refused" if best.is_too_large else "unreadable"
        work.problems[kata.name] = UploadProblem(cause, [best.path], best.damage)
    else:
        chosen[kata], work.submission[kata.name], work.files[kata.id] = best, best.code, best.path
        if len({likeliest(file.code, kata).text.strip() for file in latest}) > 1:
            work.doubts[kata.name] = Doubt("versions", [*_paths(latest)])


def _distinct(kata: Kata, files: list[File]) -> list[File]:
    """One for each different set of answers. A notebook and its export have the same."""

    def answers(file: File) -> object:
        if len(files) == 1 or file.damage or not written_tasks(file.code, kata):
            return file.code.strip() or file.damage
        needed = trimmed(file.code, kata).tree.body
        return frozenset(
            ast.dump(n) for n in needed if not isinstance(n, ast.Import | ast.ImportFrom)
        )

    return list({answers(file): file for file in reversed(files)}.values())[::-1]


def _may_hold(file: File, kata: Kata) -> bool:
    if file.defines.isdisjoint(kata.points):
        return False
    return bool(file.damage) or is_started(file.code, kata)


def _is_published(file: File) -> bool:
    return bool(MARKER.search(parse(file.code).text))


def _stem(file: File) -> str:
    return file.name.partition(".")[0]


def _unreadable(loose: list[File], any_kind: bool) -> list[File]:
    """The files that could hold work which we would not see."""
    kinds = ["document", *["code", "link", "picture"] * any_kind]
    empty = [file for file in loose if any_kind and file.name and not file.node.size]
    damaged = [file for file in loose if file.kind == "code" and file.damage]
    suspects = [*(file for file in loose if file.kind in kinds or file.number), *empty, *damaged]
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


def _paths(files: list[File]) -> list[str]:
    return list(dict.fromkeys(file.path for file in files))


def _refusal(katas: list[Kata], reason: str) -> Work:
    problem = UploadProblem("refused", [], reason)
    return Work(problems={kata.name: problem for kata in katas}, problem=problem)
