"""Finding one student's file for each kata, among all that they handed in."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field

from grader.classroom import tree
from grader.classroom.lms import LITTER, Owner
from grader.classroom.tree import Node, Refused
from grader.course.cells import MAX_NOTEBOOK_BYTES, read_notebook
from grader.course.katas import Course, Kata, Submission
from grader.course.source import MAX_BYTES, parse

MAX_FOLDER_DEPTH = 30
MAX_ARCHIVE_DEPTH = 3
MAX_CANDIDATES = 300
NOT_THEIR_WORK = {"__pycache__", "venv", "site-packages", "node_modules"}
# What comes with exercises/ in a workspace. A zipped clone must not be graded on its solutions/.
BESIDE_EXERCISES = {"solutions", "tests", "demos", "grader", "recorded", "scripts", "benchmarks"}
CODE = re.compile(r"\.(py|ipynb)(\.txt|\.json)?$")
OTHER_ARCHIVE = re.compile(r"\.(rar|7z|xz|bz2|gz|zst)$")
DEFINITION = re.compile(rb"(?:def|class) (\w{1,80})")
NOT_AN_EXERCISE = re.compile(r"^(test|demo)[_ -]|^conftest|^__|_test\.|-checkpoint\.")
KATA_NUMBER = re.compile(r"(?<![a-z])ex[ _-]?(\d{1,4})(?!\d)")


@dataclass
class Work:
    """All that grading needs of a student, as plain data."""

    submission: Submission = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # by kata id: where each was found
    problems: dict[str, tuple[str, str]] = field(default_factory=dict)  # cause and message
    note: str = ""
    status: str = "graded"


@dataclass
class Candidate:
    path: str
    order: int
    content: bytes
    defines: set[bytes]  # the functions and classes in the whole file
    damage: str = ""


def gather(course: Course, katas: list[Kata], owner: Owner, assignment: str | None = None) -> Work:
    """`assignment` narrows an nbgrader student's folder down to one of its sub-folders."""
    known = {int(k.id): k for k in course.katas.values()}
    candidates: dict[Kata, list[Candidate]] = {}
    walker = Walker(assignment)
    unplaced: list[str] = []  # files that may hold a kata
    others: list[str] = []
    defined: set[bytes] = set()  # the functions and classes in the unplaced files
    try:
        for upload in owner.uploads:
            for path, node in walker.files(upload.node, "", 0, 0):
                name = unicodedata.normalize("NFKC", node.name).lower()
                number = KATA_NUMBER.search(name)
                if NOT_AN_EXERCISE.search(name):
                    continue
                if not CODE.search(name):
                    (unplaced if number or OTHER_ARCHIVE.search(name) else others).append(path)
                elif not number or int(number[1]) not in known:
                    unplaced.append(path)
                    defined |= set(DEFINITION.findall(node.read(MAX_NOTEBOOK_BYTES)))
                elif (kata := known[int(number[1])]).name <= katas[-1].name:
                    candidates.setdefault(kata, []).append(_read(node, path, upload.order, kata))
                    if sum(map(len, candidates.values())) > MAX_CANDIDATES:
                        raise Refused(f"it holds over {MAX_CANDIDATES} exercise files")
    except Refused as reason:
        return _refusal(katas, str(reason))
    except tree.UNREADABLE as error:
        return _refusal(katas, f"{walker.place or 'it'} cannot be read ({str(error)[:100]})")

    work = Work()
    for kata, found in candidates.items():
        best = _settle(kata, found)
        if len(best) > 1:
            names = " and ".join(candidate.path for candidate in best[:4])
            work.problems[kata.name] = "ambiguous", f"{names} differ, and either could be meant."
        elif best[0].damage:
            work.problems[kata.name] = "unreadable", best[0].damage
        else:
            work.submission[kata.name], work.files[kata.id] = best[0].content, best[0].path
    if problems := [work.problems[kata.name] for kata in katas if kata.name in work.problems]:
        work.status, work.note = problems[0]
    elif unplaced and any(_may_be_elsewhere(kata, work.submission, defined) for kata in katas):
        work.status = "unrecognised"
        work.note = f"A kata is missing, and may be in: {_some(unplaced)}"
    elif hosts := [path for kata in katas for path in _hosts(kata, candidates)]:
        work.status = "unrecognised"
        work.note = f"{hosts[0]} seems to hold several katas. Move each into its own stub."
    elif not any(kata.name in work.submission for kata in katas):
        work.status, work.note = "missing", "No exercise file was handed in."
        work.note += f" There is only: {_some(others)}" if others else ""
    return work


def _some(paths: list[str]) -> str:
    return ", ".join(paths[:5]) + (f" and {len(paths) - 5} more" if len(paths) > 5 else "")


def _may_be_elsewhere(kata: Kata, submission: Submission, defined: set[bytes]) -> bool:
    if kata.name not in submission:
        return True
    return not _is_work(kata, submission[kata.name]) and any(
        t.encode() in defined for t in kata.points
    )


def _hosts(kata: Kata, candidates: dict[Kata, list[Candidate]]) -> list[str]:
    """If there is no work on this kata, the other katas' files that define all of its tasks."""
    if any(_is_work(kata, own.content) for own in candidates.get(kata, [])):
        return []
    tasks = {task.encode() for task in kata.points}
    others = (one for other, found in candidates.items() if other != kata for one in found)
    return [other.path for other in others if tasks <= other.defines]


def _is_work(kata: Kata, content: bytes) -> bool:
    return not all(map(parse(content).unwritten_line, kata.points))


def _refusal(katas: list[Kata], reason: str) -> Work:
    note = f"This submission was not graded: {reason}."
    return Work(problems={k.name: ("refused", note) for k in katas}, note=note, status="refused")


def _read(node: Node, path: str, order: int, kata: Kata) -> Candidate:
    is_notebook = ".ipynb" in node.name.lower()
    limit = MAX_NOTEBOOK_BYTES if is_notebook else MAX_BYTES
    if node.size > limit:
        raise Refused(f"{path} is over the limit of {limit // 1000:,} kB")
    content = node.read(limit)
    defines = set(DEFINITION.findall(content))
    try:
        code = read_notebook(content, kata) if is_notebook else content
    except ValueError as error:
        damage = f"{path} is not a notebook: {error}"[:300]
        return Candidate(path, order, content[:1000], defines, damage)
    return Candidate(path, order, code, defines)


def _settle(kata: Kata, candidates: list[Candidate]) -> list[Candidate]:
    """Those that could be meant: the latest by the LMS's order, less copies and untouched stubs."""
    worked = [c for c in candidates if _is_work(kata, c.content)] or candidates[:1]
    latest = [c for c in worked if c.order == max(other.order for other in worked)]
    distinct: dict[str | bytes, Candidate] = {}
    for candidate in latest:
        distinct.setdefault(parse(candidate.content).text.strip() or candidate.content, candidate)
    return list(distinct.values())


@dataclass
class Walker:
    """Goes through folders and archives, within limits that hold for the student as a whole."""

    assignment: str | None
    entries: int = 0
    size: int = 0
    place: str = ""

    def files(self, node: Node, parent: str, depth: int, nested: int) -> Iterator[tuple[str, Node]]:
        self.place = path = f"{parent}/{node.name}".strip("/")
        self.entries, self.size = self.entries + 1, self.size + node.size
        is_archive = node.kind == "file" and bool(tree.ARCHIVE.search(node.name))
        if node.name == "..":
            raise Refused(f"{parent or 'it'} holds a path that leads out of its folder")
        if node.kind == "link":
            raise Refused(f"{path} is a link, and links are not followed")
        if self.entries > tree.MAX_ENTRIES or self.size > tree.MAX_UNPACKED_BYTES:
            limits = f"{tree.MAX_ENTRIES:,} files or {tree.MAX_UNPACKED_BYTES // 10**6} MB"
            raise Refused(f"it is over the limit of {limits}, unpacked")
        if depth > MAX_FOLDER_DEPTH or nested + is_archive > MAX_ARCHIVE_DEPTH:
            raise Refused("its folders or archives are nested too deeply")
        if node.kind == "file" and not is_archive:
            yield path, node
            return

        children = list((tree.unpack(node) if is_archive else node).list())
        names = {child.name.lower() for child in children}
        skipped = NOT_THEIR_WORK | (BESIDE_EXERCISES if "exercises" in names else set())
        for child in children:
            other = self.assignment and not depth and child.kind == "folder"
            if other and child.name != self.assignment:
                continue
            if not LITTER.fullmatch(child.name) and child.name.lower() not in skipped:
                yield from self.files(child, path, depth + 1, nested + is_archive)
