"""Every file that one student handed in, and what kind of file it is."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from grader.classroom.submissions import tree
from grader.classroom.submissions.downloads import LITTER, Submitter
from grader.classroom.submissions.tree import Node, UnsafeUpload
from grader.course.cells import MAX_NOTEBOOK_BYTES, notebook_as_script
from grader.course.source import MAX_BYTES
from grader.course.submission import number_in

MAX_FOLDER_DEPTH = 30
MAX_ARCHIVE_DEPTH = 3
NOT_THEIR_WORK = {"__pycache__", "venv", "site-packages", "node_modules"}
# What comes with exercises/ in a workspace.
BESIDE_EXERCISES = {"tests", "demos", "grader", "recorded", "benchmarks", "docs", "pictures"}
ASIDE = "solutions", "scripts"
CHECKPOINTS = ".ipynb_checkpoints"
MAY_HOLD_WORK = CHECKPOINTS, ".icloud"  # though hidden. The second is a file that was never fetched
CODE = re.compile(r"\.(py|ipynb)(\.txt|\.json)?$")
PICTURE = re.compile(r"\.(png|jpe?g|gif|svg|heic|webp)$")
DOCUMENT = re.compile(r"\.(pdf|docx?|rtf|html?|url|webloc|gdoc|rar|7z|xz|bz2|gz|zst)$| entry$")
NOT_AN_EXERCISE = re.compile(r"^(test|demo)[_ -]|^conftest|^__|_test\.|-checkpoint\.")
DEFINITION = re.compile(rb"(?:def|class) +(\w{1,80})")
NOTEBOOK = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"(cells|metadata|nbformat\w*)"')
ANOTHER_FORMAT = re.compile(
    rb"(\xef\xbb\xbf)?\s*(\{\\rtf|<[!?a-zA-Z]|PK\x03|%PDF|(version )?https?:)"
)


@dataclass(eq=False)
class File:
    path: str
    order: int  # the LMS's own: higher is later
    node: Node
    is_aside: bool = False  # never graded, as a clone's solutions/ must not be, but worth a look
    is_too_large: bool = False  # known once it has been read

    @cached_property
    def name(self) -> str:
        return unicodedata.normalize("NFKC", self.node.name).lower()

    @property
    def number(self) -> int | None:
        """Of the kata that it is named for."""
        return None if NOT_AN_EXERCISE.search(self.name) else number_in(self.name)

    @property
    def module(self) -> str:
        """What an import would call it, before a browser or an LMS added to its name."""
        stem = re.fullmatch(r"(\w+)(-[\da-f-]+| ?\(\d+\))?\.py", self.node.name, re.I)
        return stem[1] if stem else ""

    @cached_property
    def _start(self) -> bytes:
        return self.node.read(MAX_BYTES + 1)

    @cached_property
    def kind(self) -> Literal["code", "text", "link", "picture", "document"]:
        """We can tell that a text holds no work, but not that a picture or a document does not."""
        if CODE.search(self.name):
            return "code"
        if PICTURE.search(self.name):
            return "picture"
        if NOTEBOOK.match(self._start):
            return "code"
        unreadable = b"\0" in self._start or len(self._start) > MAX_BYTES
        if unreadable or DOCUMENT.search(self.name) or ANOTHER_FORMAT.match(self._start):
            return "document"
        return "link" if re.search(rb"https?://|www\.|\.com/", self._start) else "text"

    @cached_property
    def _read(self) -> tuple[bytes, str]:
        if ".ipynb" in self.name or NOTEBOOK.match(self._start):
            if self.node.size > MAX_NOTEBOOK_BYTES:
                self.is_too_large = True
                return b"", f"is over the limit of {MAX_NOTEBOOK_BYTES // 10**6} MB"
            try:
                code = notebook_as_script(self.node.read(MAX_NOTEBOOK_BYTES))
            except ValueError as error:
                return b"", f"is not a notebook: {error}"[:200]
        elif ANOTHER_FORMAT.match(code := self._start):
            return b"", "is not Python, but a document or a link"
        if len(code) > MAX_BYTES:
            self.is_too_large = True
            return b"", f"is over the limit of {MAX_BYTES // 1000} kB of code"
        return code, "" if code.strip() else "is empty, so its upload may have failed"

    @property
    def code(self) -> bytes:
        return self._read[0]

    @property
    def damage(self) -> str:
        """Why it cannot be read as code."""
        return self._read[1]

    @cached_property
    def defines(self) -> set[str]:
        """Whatever looks like a function or a class, even where the file does not parse."""
        text = b"" if self.kind == "picture" else self.code or self._start
        return {name.decode() for name in DEFINITION.findall(text.replace(b"\0", b""))}


@dataclass
class Walker:
    """Goes through folders and archives, within limits that hold for the student as a whole."""

    assignment: str | None
    entries: int = 0
    size: int = 0
    place: str = ""

    def uploads(self, owner: Submitter) -> Iterator[File]:
        for upload in owner.uploads:
            yield from self.files(upload.node, upload.order, "", 0, 0)

    def files(self, node: Node, order: int, parent: str, depth: int, nested: int) -> Iterator[File]:
        self.place = path = f"{parent}/{node.name}".strip("/")
        self.entries, self.size = self.entries + 1, self.size + node.size
        is_archive = node.kind == "file" and bool(tree.ARCHIVE.search(node.name))
        if node.name == "..":
            raise UnsafeUpload(f"{parent or 'it'} holds a path that leads out of its folder")
        if node.kind == "link":
            raise UnsafeUpload(f"{path} is a link, and links are not followed")
        if self.entries > tree.MAX_ENTRIES or self.size > tree.MAX_UNPACKED_BYTES:
            limits = f"{tree.MAX_ENTRIES:,} files or {tree.MAX_UNPACKED_BYTES // 10**6} MB"
            raise UnsafeUpload(f"it is over the limit of {limits}, unpacked")
        if depth > MAX_FOLDER_DEPTH or nested + is_archive > MAX_ARCHIVE_DEPTH:
            raise UnsafeUpload("its folders or archives are nested too deeply")
        if node.kind == "file" and not is_archive:
            yield File(path, order, node)
            return

        children = list((tree.unpack(node) if is_archive else node).list())
        names = {child.name.lower() for child in children}
        has_exercises = "exercises" in names
        for child in children:
            other = self.assignment and not depth and child.kind == "folder"
            if other and child.name != self.assignment:
                continue
            name = child.name.lower()
            is_litter = LITTER.fullmatch(name) and not name.endswith(MAY_HOLD_WORK)
            if is_litter or name in NOT_THEIR_WORK or (has_exercises and name in BESIDE_EXERCISES):
                continue
            for file in self.files(child, order, path, depth + 1, nested + is_archive):
                file.is_aside |= name == CHECKPOINTS or (has_exercises and name in ASIDE)
                yield file
