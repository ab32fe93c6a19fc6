"""Finding a course and its katas, by file name alone."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from grader.course.catalogue import Catalogue, read_catalogue
from grader.course.source import KATA_NAME, MAX_BYTES, Source, parse
from grader.course.stubs import make_stub
from grader.errors import GraderFault, KataError
from grader.location import PACKAGE, find_workspace

Submission = dict[str, bytes]  # a kata's name -> its file. The learner's own modules go by theirs
IMPORT = re.compile(rb"\b(?:from|import)\s(?:\\\r?\n|\([^()]*|[^\n(])*")
ASSIGNMENT = "recorded/assignment.json"


class Assignment(msgspec.Struct):
    format: Literal[1]
    katas: list[str]


@dataclass(frozen=True)
class Kata:
    root: Path
    name: str  # such as ex03_softmax
    private: bool = False  # whether the instructor's private tests count too

    @property
    def id(self) -> str:
        return self.name[2:].partition("_")[0]

    @property
    def topic(self) -> str:
        return self.name.partition("_")[2]

    @property
    def exercise_file(self) -> Path:
        return self.root / "exercises" / f"{self.name}.py"

    @property
    def solution_file(self) -> Path:
        return self.root / "solutions" / f"{self.name}.py"

    @property
    def catalogue_file(self) -> Path:
        return self.root / "solutions" / "catalogue" / f"{self.id}_{self.topic}.toml"

    @property
    def test_file(self) -> Path:
        return self.root / "tests" / f"test_{self.name}.py"

    @property
    def test_files(self) -> list[Path]:
        extra = self.root / "tests" / "private" / self.test_file.name
        return [self.test_file, extra] if self.private and extra.exists() else [self.test_file]

    @property
    def recording(self) -> Path:
        """In a handout, the answer key that stands in for the solution. The stub is beside it."""
        return self.root / "recorded" / f"{self.name}.key"

    @cached_property
    def is_recorded(self) -> bool:
        return self.recording.exists() and not self.solution_file.exists()

    @property
    def demo_file(self) -> Path:
        return self.root / "demos" / f"demo_{self.name}.py"

    @cached_property
    def reference(self) -> Source:
        return self._parsed(self.solution_file)

    @property
    def solution(self) -> str:
        return self.reference.text

    @cached_property
    def stub(self) -> str:
        if self.is_recorded:
            return self._parsed(self.recording.with_suffix(".stub")).text
        try:
            return make_stub(self.solution)
        except ValueError as error:
            raise GraderFault(f"solutions/{self.name}.py gives no stub: {error}.") from None

    @cached_property
    def catalogue(self) -> Catalogue:
        content = self.catalogue_file.read_bytes() if self.catalogue_file.exists() else b""
        return read_catalogue(content, self.name)

    @cached_property
    def title(self) -> str:
        lesson = ast.get_docstring(parse(self.stub.encode()).tree) or self.topic
        return lesson.partition("\n")[0].rstrip(".")

    @cached_property
    def tests(self) -> Source:
        return self._parsed(self.test_file)

    @cached_property
    def points(self) -> dict[str, float]:
        """The tasks, in order, with what each is worth."""
        return self._constant("POINTS", dict[str, Annotated[float, msgspec.Meta(ge=0, le=1e6)]])

    @cached_property
    def hints(self) -> dict[str, list[str]]:
        return self._constant("HINTS", dict[str, list[str]] | None) or {}

    @cached_property
    def uses_device(self) -> bool:
        nodes = (node for path in self.test_files for node in self._parsed(path).tree.body)
        tests = (node for node in nodes if isinstance(node, ast.FunctionDef))
        return any(arg.arg == "device" for test in tests for arg in test.args.args)

    @cached_property
    def helpers(self) -> list[Path]:
        """The modules in tests/ that this kata's tests import, directly or not."""
        found = list(self.test_files)
        folders = [self.root / "tests", *[self.root / "tests" / "private"] * self.private]
        for path in found:
            names = sorted(parse(path.read_bytes()).imported_modules)
            modules = (folder / f"{name}.py" for name in names for folder in folders)
            found += [module for module in modules if module.is_file() and module not in found]
        return found[len(self.test_files) :]

    @cached_property
    def imported(self) -> dict[str, str]:
        """The names that the tests may take from the stub's imports, and the kata of each."""
        tests = "".join(self._parsed(path).text for path in (*self.test_files, *self.helpers))
        used = set(re.findall(r"\bex\.(\w+)", tests))
        imports = (n for n in parse(self.stub.encode()).imports if isinstance(n, ast.ImportFrom))
        return {
            alias.name: node.module
            for node in imports
            for alias in node.names
            if node.level and node.module and alias.name in used
        }

    def _constant(self, name: str, kind: Any) -> Any:
        try:
            return msgspec.convert(self.tests.constant(name), kind)
        except ValueError as error:
            raise GraderFault(f"{name} in {self.test_file.name} is not usable: {error}") from None

    def _parsed(self, path: Path) -> Source:
        if not path.is_file():
            raise GraderFault(f"Kata {self.id} needs {path.relative_to(self.root)}.")
        source = parse(path.read_bytes())
        if error := source.error:
            line = f":{error.lineno}" if error.lineno else ""
            raise GraderFault(f"{path.relative_to(self.root)}{line} cannot be read: {error.msg}")
        return source


class Course:
    """A snapshot: each file is read at most once, so make a new one to see edits."""

    def __init__(self, root: Path, private: bool = False) -> None:
        self.root = root
        names = sorted(path.stem.removeprefix("test_") for path in root.glob("tests/test_ex*.py"))
        self.katas = {n: Kata(root, n, private) for n in names if KATA_NAME.fullmatch(n)}
        for path in root.glob("tests/private/[!._]*.py") if private else ():
            has_tests = path.name.startswith("test") or b"def test_" in path.read_bytes()
            if (root / "tests" / path.name).exists() and not has_tests:
                raise KataError(f"tests/ and tests/private/ both have a {path.name}. Rename one.")
            if has_tests and path.name not in {k.test_file.name for k in self.katas.values()}:
                raise KataError(
                    f"tests/private/{path.name} would never run. "
                    "Give it the same name as the kata's file in tests/."
                )

    @classmethod
    def bundled(cls) -> "Course":
        """The course that came with this package: inside a wheel, or around a checkout."""
        inside = Path(PACKAGE, "bundled")
        return cls(inside if inside.is_dir() else Path(PACKAGE).parent)

    @classmethod
    def here(cls, or_bundled: bool = False) -> "Course":
        if root := find_workspace():
            return cls(Path(root))
        if or_bundled:
            return cls.bundled()
        raise KataError("There are no katas here. Go to their folder, or make one: kata init DIR")

    @cached_property
    def has_private_tests(self) -> bool:
        return any(len(kata.test_files) > 1 for kata in self.katas.values())

    def assignment(self) -> list[Kata]:
        """The katas that count: in a handout, not those that are only there to build on."""
        if not (path := self.root / ASSIGNMENT).exists():
            return list(self.katas.values())
        try:
            found = msgspec.json.decode(path.read_bytes(), type=Assignment)
        except ValueError as error:
            raise KataError(f"{path} is damaged, or from a newer version: {error}") from None
        return self.select(found.katas)

    def select(self, choices: list[str]) -> list[Kata]:
        """Read `03`, `3`, `softmax`, `ex03_softmax.py`, `01-07`, `all`, and lists of these."""
        words = re.sub(r"\s*[-\u2013]\s*", "-", " ".join(choices)).replace(",", " ").split()
        chosen = {kata.name for word in words or [""] for kata in self._matching(word)}
        return [kata for kata in self.katas.values() if kata.name in chosen]

    def _matching(self, choice: str) -> list[Kata]:
        katas = list(self.katas.values())
        word = Path(choice.lower()).name.removeprefix("test_").removesuffix(".py")
        if word == "all":
            return katas
        if numbers := re.fullmatch(r"(?:ex)?(\d{1,9})(?:-(?:ex)?(\d{1,9}))?", word):
            first, last = int(numbers[1]), int(numbers[2] or numbers[1])
            found = [kata for kata in katas if first <= int(kata.id) <= last]
            if {first, last} <= {int(kata.id) for kata in found}:
                return found
        elif word := word.replace("-", "_").strip("_"):
            exact = [k for k in katas if word in (k.topic, k.name, k.name[2:])]
            if len(found := exact or [k for k in katas if word in k.topic]) == 1:
                return found
        menu = "\n".join(f"  {kata.id}  {kata.topic}" for kata in katas)
        raise KataError(f"{choice!r} does not name a kata. Choose from these, or all:\n{menu}")

    def imported_by(self, kata: Kata, source: Source) -> list[Kata]:
        """The earlier katas that a file for `kata` imports."""
        names = sorted(source.imported_katas & self.katas.keys())
        return [self.katas[name] for name in names if name < kata.name]

    def prerequisites(self, kata: Kata) -> list[Kata]:
        """Every kata that this one builds on, directly or not, in order."""
        found = {kata.name}
        for later in reversed(self.katas.values()):
            if later.name in found:
                found |= {k.name for k in self.imported_by(later, parse(later.stub.encode()))}
        return [self.katas[name] for name in sorted(found - {kata.name})]

    def read_submission(self, folder: Path) -> Submission:
        def read(path: Path) -> bytes:
            with path.open("rb") as file:
                return file.read(MAX_BYTES + 1)

        paths = sorted(folder.iterdir(), key=lambda path: path.name.islower())
        paths = [path for path in paths if path.suffix.lower() == ".py" and path.is_file()]
        work = {p.stem.lower(): read(p) for p in paths if p.stem.lower() in self.katas}
        return with_modules(work, {path.stem: partial(read, path) for path in paths})

    def exercises(self) -> Submission:
        folder = self.root / "exercises"
        return self.read_submission(folder) if folder.is_dir() else {}


def number_in(file_name: str) -> int | None:
    """The kata's number in a name such as `Copy of EX 03 (1).ipynb`."""
    found = re.search(r"(?<![a-z])ex[ _-]?(\d{1,4})(?!\d)", file_name.lower())
    return int(found[1]) if found else None


def with_modules(work: Submission, others: Mapping[str, Callable[[], bytes]]) -> Submission:
    """With those of the learner's other files that it may import, directly or not."""
    work, contents = dict(work), list(work.values())
    for content in contents:
        for name in mentioned(content, others.keys() - work.keys()):
            work[name] = others[name]()
            contents.append(work[name])
    return work


def mentioned(content: bytes, names: Iterable[str]) -> list[str]:
    """The modules that it may import. This errs towards too many, and needs no parsing."""
    found = [name for name in sorted(names) if name.isidentifier() and name.encode() in content]
    imports = b" ".join(IMPORT.findall(content)) if found else b""
    return [name for name in found if name.encode() in re.split(rb"[\s.,;()]+", imports)]
