"""Whose file is whose, in a folder of students or a Canvas, Moodle or Blackboard download."""

import collections
import os
import re
import unicodedata
from dataclasses import dataclass, field, replace
from pathlib import Path

from grader.classroom.submissions.tree import ARCHIVE, UNREADABLE, Node, from_path, from_zip
from grader.errors import KataError

# Students who are in no group share a "Default group", whose name is translated and has no id.
MOODLE = re.compile(
    r"((?P<name>.*?)_(?P<id>\d+)|(?P<default>[^_]+))_assignsubmission_[a-z]+_?(?P<file>.*)", re.S
)
BLACKBOARD = re.compile(r"(?P<stem>.+?)_attempt_(?P<time>\d{4}(-\d\d){5})(_(?P<file>.+)|\.txt)")
CANVAS_ANONYMOUS = re.compile(r"(?P<late>LATE_|late_)?anon_([A-Za-z0-9]{5})_(\d+)_(.+)")
CANVAS_TEXT = re.compile(r"(.*?)_(?:LATE_|late_)?(\d+|anon_\w{5})_(text|link)\.html")
CANVAS_IDS = re.compile(r"(?=_(\d{1,20})_(\d{1,20})_(.+))")  # the user's and the attachment's
LITTER = re.compile(r"__MACOSX|\.(?!\.$).*|Thumbs\.db|desktop\.ini", re.I)


@dataclass
class Upload:
    node: Node
    order: int = 0  # the LMS's own: higher is later


@dataclass
class Submitter:
    id: str
    name: str = ""
    lms: str = ""
    late: bool = False
    uploads: list[Upload] = field(default_factory=list)


def find_students(path: Path, skip: Path) -> tuple[list[Submitter], list[str]]:
    """The students, and the names of files that belong to none. `skip` is the output folder."""
    if not path.exists():
        raise KataError(f"{path} does not exist.")
    try:
        path, skip = path.resolve(), skip.resolve()
        root = from_path(path) if path.is_dir() else from_zip(path.name, path)
        if path in skip.parents:
            others = [node for node in root.list() if node.name != skip.relative_to(path).parts[0]]
            root = replace(root, list=others.copy)
        nodes = _top_level(root)
    except UNREADABLE as error:
        raise KataError(f"{path} cannot be read as a folder or a zip: {error}") from None

    canvas, usernames = _canvas_files(nodes), _blackboard_usernames(nodes)
    owners: dict[tuple[str, str], Submitter] = {}
    strays = []
    # Normalising undoes macOS's decomposed accents, but it also makes some distinct kanji one.
    normal = {node.name: unicodedata.normalize("NFC", node.name) for node in nodes}
    spellings = collections.Counter(normal.values())
    for node in nodes:
        name = normal[node.name] if spellings[normal[node.name]] == 1 else node.name
        if found := _identify(node, name, canvas, usernames):
            owner = owners.setdefault((found.id, found.lms), replace(found, uploads=[]))
            owner.uploads += found.uploads
            owner.late |= found.late
        else:
            strays.append(node.name)
    if not owners:
        raise KataError(
            f"There are no students in {path}. It should hold a folder for each, or an LMS's "
            "download. To grade one person's files, use: kata grade DIR"
        )
    repeats = collections.Counter(student for student, _ in owners)
    for owner in owners.values():
        if repeats[owner.id] > 1 and not owner.lms:
            owner.id += " (folder)"
    return sorted(owners.values(), key=lambda owner: (owner.name or owner.id).casefold()), strays


def _top_level(root: Node) -> list[Node]:
    """Look through a folder or zip that only wraps the class."""
    nodes = [node for node in root.list() if not LITTER.fullmatch(node.name)]
    names = {node.name: node for node in nodes}
    if "submitted" in names and names.keys() & {"source", "gradebook.db", "nbgrader_config.py"}:
        return _top_level(names["submitted"])
    if len(nodes) == 1 and not _is_from_lms(only := nodes[0]):
        stem = ARCHIVE.sub("", only.name).lower()
        wraps = stem in ("submissions", "submitted", ARCHIVE.sub("", root.name).lower())
        if only.kind == "file" and only.name.lower().endswith(".zip") and (file := only.open()):
            only = from_zip(only.name, file)
        if only.kind == "folder" and (wraps or any(map(_is_from_lms, only.list()))):
            return _top_level(only)
    return nodes


def _is_from_lms(node: Node) -> bool:
    canvas = node.kind == "file" and CANVAS_IDS.search(node.name)
    return bool(canvas or MOODLE.fullmatch(node.name) or BLACKBOARD.fullmatch(node.name))


def _identify(
    node: Node, name: str, canvas: dict[str, Submitter], usernames: dict[str, Submitter]
) -> Submitter | None:
    if match := MOODLE.fullmatch(name):
        upload = Upload(replace(node, name=match["file"]))
        return Submitter(
            match["id"] or match["default"], match["name"] or "", "moodle", uploads=[upload]
        )
    if match := BLACKBOARD.fullmatch(node.name):
        upload = Upload(
            replace(node, name=match["file"] or ""), int(match["time"].replace("-", ""))
        )
        return replace(usernames[match["stem"]], uploads=[upload])
    if node.name in canvas:
        return canvas[node.name]
    if name != ".." and (node.kind != "file" or ARCHIVE.search(name)):
        student = ARCHIVE.sub("", name) if node.kind == "file" else name
        return Submitter(
            student, uploads=[Upload(node if node.kind != "folder" else replace(node, name=""))]
        )
    return None


def _canvas_files(nodes: list[Node]) -> dict[str, Submitter]:
    others = MOODLE, BLACKBOARD
    nodes = [
        n for n in nodes if n.kind != "folder" and not any(p.fullmatch(n.name) for p in others)
    ]
    readings = {node.name: list(CANVAS_IDS.finditer(node.name)) for node in nodes}
    # A name or a file's name can hold numbers too. Attachment ids are alike across a download.
    sure = [len(found[0][2]) for found in readings.values() if len(found) == 1]
    usual = max(sure, key=collections.Counter(sure).__getitem__, default=0)

    def oddness(ids: re.Match[str]) -> tuple[int, int]:
        return abs(len(ids[2]) - usual) if usual else 0, -min(len(ids[1]), len(ids[2]))

    owners = {}
    for node in nodes:
        if match := CANVAS_ANONYMOUS.fullmatch(node.name):
            upload = Upload(replace(node, name=match[4]), int(match[3]))
            owners[node.name] = Submitter(
                f"anon_{match[2]}", "", "canvas", bool(match["late"]), [upload]
            )
        elif match := CANVAS_TEXT.fullmatch(node.name):
            late = "_late_" in node.name.lower()
            upload = Upload(replace(node, name=f"their {match[3]} entry"))
            owners[node.name] = Submitter(match[2], match[1], "canvas", late, [upload])
        elif match := min(readings[node.name], key=oddness, default=None):
            name, marks = re.subn("_(LATE|late)$", "", node.name[: match.start()])
            upload = Upload(replace(node, name=match[3]), int(match[2]))
            owners[node.name] = Submitter(match[1], name, "canvas", bool(marks), [upload])
    # One id under two names is no Canvas id, but a date or the like in people's own file names.
    # A text or link entry has no attachment id, and so no order and no say in this.
    names = collections.Counter(
        id for id, _ in {(o.id, o.name) for o in owners.values() if o.uploads[0].order}
    )
    return {file: owner for file, owner in owners.items() if names[owner.id] <= 1}


def _blackboard_usernames(nodes: list[Node]) -> dict[str, Submitter]:
    """By `title_username`. Both can hold underscores, so an attempt's receipt is asked first."""
    found = [(node, match) for node in nodes if (match := BLACKBOARD.fullmatch(node.name))]
    stems = [match["stem"] for _, match in found]
    title = os.path.commonprefix(stems).rpartition("_")[0]  # noqa: RUF071
    owners = {stem: Submitter(stem.removeprefix(f"{title}_"), lms="blackboard") for stem in stems}
    for node, match in found:
        if not match["file"]:
            receipt = node.read(1000).decode("utf-8-sig", errors="replace")
            who = re.match(r"[^:\n]*: (.*) \((\S+)\)\s*$", receipt, re.M)
            if who and match["stem"].endswith(f"_{who[2]}"):
                owners[match["stem"]] = Submitter(who[2], who[1], "blackboard")
    return owners
