"""One kata: where its files are, and what they say."""

import ast
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import msgspec

from grader.course.catalogue import Catalogue, read_catalogue
from grader.course.source import KATA_NAME, Source, parse
from grader.course.stubs import make_stub
from grader.errors import GraderFault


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

    @cached_property
    def solution_file(self) -> Path:
        return self.root / "solutions" / f"{self.name}.py"

    @property
    def catalogue_file(self) -> Path:
        return self.root / "solutions" / "catalogue" / f"{self.id}_{self.topic}.toml"

    @cached_property
    def test_file(self) -> Path:
        return self.root / "tests" / f"test_{self.name}.py"

    @cached_property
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
    def tests_libraries(self) -> list[str]:
        sources = map(self._parsed, (*self.test_files, *self.helpers))
        return sorted({name for source in sources for name in source.imported_modules})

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
            if node.module and KATA_NAME.fullmatch(node.module) and alias.name in used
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
