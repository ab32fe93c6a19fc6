"""What can be told about an exercise file without running it."""

import ast
import functools
import io
import re
import tokenize
import warnings

from grader.verdicts.places import Place

MAX_BYTES = 500_000
KATA_NAME = re.compile(r"ex\d\d+_\w+")
Definition = ast.FunctionDef | ast.ClassDef


class NotUtf8(SyntaxError):
    def __init__(self) -> None:
        super().__init__("the file is not UTF-8 text; save it again as UTF-8")


class Source:
    """A parsed file. If it cannot be parsed, `error` says why and the tree is empty."""

    def __init__(
        self, content: bytes, places: list[Place] | None = None, alone: bool = False
    ) -> None:
        """`places` says where each line is from. A cell, read `alone`, only has to parse."""
        self.text, self.places, self._alone = "", places, alone
        # Lines that stand for a cell that does not parse.
        self.broken: dict[Place, SyntaxError] = {}
        self._unreadable: SyntaxError | None = None
        try:
            self.text = _decoded(content, alone)
        except SyntaxError as error:
            self._unreadable = error
        self.lines = self.text.split("\n")

    @property
    def tree(self) -> ast.Module:
        return self._parsed[0]

    @property
    def error(self) -> SyntaxError | None:
        return self._unreadable or self._parsed[1]

    @functools.cached_property
    def _parsed(self) -> tuple[ast.Module, SyntaxError | None]:
        """Only when it is needed: of a whole notebook, the text is enough."""
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self.text)
                if not self._alone:  # this finds what parsing does not, such as a stray `return`
                    compile(tree, "", "exec")
            return tree, None
        except SyntaxError as found:
            error = NotUtf8() if re.search("(?m)^[^#\n]*\ufffd", self.text) else found
        except (RecursionError, MemoryError):
            error = SyntaxError("the code is nested too deeply")
        return ast.Module([], []), error

    def place(self, number: int) -> Place:
        if not 0 < number <= len(self.places or self.lines):
            return Place("", number, "")
        return self.places[number - 1] if self.places else Place("", number, self.lines[number - 1])

    def line(self, number: int) -> str:
        return self.place(number).text.strip()

    def find(self, path: str) -> Definition | None:
        """The definition of a name such as `attention` or `LayerNorm.forward`."""
        found: ast.Module | Definition | None = self.tree
        for name in path.split("."):
            body = reversed(found.body) if found else ()  # the last definition wins
            found = next((n for n in body if isinstance(n, Definition) and n.name == name), None)
        return found if isinstance(found, Definition) else None

    def unwritten_line(self, task: str) -> int | None:
        """The line to edit, if every function of the task still does nothing but raise."""
        definition = self.find(task)
        if definition is None or self.rebinds(task):
            return None
        parts = definition.body if isinstance(definition, ast.ClassDef) else [definition]
        bodies = [part.body for part in parts if isinstance(part, ast.FunctionDef)]
        code = [line for body in bodies for line in body if not _is_docstring(line)]
        if code and all(_is_hole(line) for line in code):
            return code[0].lineno
        return None

    def spans(self, path: str, line: int) -> bool:
        found = self.find(path)
        return bool(found and found.lineno <= line <= (found.end_lineno or 0))

    def has_code(self, function: str) -> bool:
        """Whether it holds more than the stub gave it."""
        found = self.find(function)
        return any(not (_is_docstring(n) or _is_hole(n)) for n in (found.body if found else ()))

    def rebinds(self, name: str) -> bool:
        """Whether anything below its definition gives the name another value."""
        definition = self.find(name)
        below = self.tree.body[self.tree.body.index(definition) + 1 :] if definition else []
        for node in (
            part for top in below if not isinstance(top, Definition) for part in ast.walk(top)
        ):
            is_target = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
            bound = getattr(node, "asname", None) or getattr(
                node, "id" if is_target else "name", ""
            )
            if bound in (name, "*"):
                return True
        return False

    def names_used_by(self, task: str) -> set[str]:
        nodes = ast.walk(self.find(task) or ast.Pass())
        return {node.id for node in nodes if isinstance(node, ast.Name)}

    @functools.cached_property
    def nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.tree))

    @functools.cached_property
    def imports(self) -> list[ast.Import | ast.ImportFrom]:
        return [n for n in self.nodes if isinstance(n, ast.Import | ast.ImportFrom)]

    @functools.cached_property
    def imported_modules(self) -> set[str]:
        """Top-level names, such as `torch` or `ex03_softmax`, however the import is spelt."""
        paths = []
        for node in self.imports:
            start = f"{node.module or 'exercises'}." if isinstance(node, ast.ImportFrom) else ""
            paths += [start + alias.name for alias in node.names]
        return {path.removeprefix("exercises.").partition(".")[0] for path in paths}

    @property
    def imported_katas(self) -> set[str]:
        return set(filter(KATA_NAME.fullmatch, self.imported_modules))

    @functools.cached_property
    def identifiers(self) -> set[str]:
        """Every name and, with a dot before it, every attribute. An import's parts are both."""
        imported = re.findall(r"\w+", " ".join(map(ast.unparse, self.imports)))
        attributes = [node.attr for node in self.nodes if isinstance(node, ast.Attribute)]
        names = [node.id for node in self.nodes if isinstance(node, ast.Name)]
        return {*names, *imported, *(f".{name}" for name in attributes + imported)}

    @functools.cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", self.text))

    def taken_from(self, module: str) -> set[str]:
        """The names that this file may take from a module."""
        if module not in self.imported_modules:
            return set()
        froms = (node for node in self.imports if isinstance(node, ast.ImportFrom))
        names = {a.name for n in froms if (n.module or "").endswith(module) for a in n.names}
        if "*" in names:
            bound = {n.arg for n in self.nodes if isinstance(n, ast.arg)}
            bound |= {
                n.id for n in self.nodes if isinstance(n, ast.Name) and type(n.ctx) is ast.Store
            }
            return {n.id for n in self.nodes if isinstance(n, ast.Name)} - bound
        own = {a.asname or module for n in self.imports for a in n.names if a.name.endswith(module)}
        taken = (n for n in self.nodes if isinstance(n, ast.Attribute)) if own else ()
        return names | {n.attr for n in taken if ast.unparse(n.value).rpartition(".")[2] in own}

    def constant(self, name: str) -> object:
        for node in self.tree.body:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
                return ast.literal_eval(node.value)
        return None


@functools.lru_cache(maxsize=512)
def parse(content: bytes, alone: bool = False) -> Source:
    return Source(content, alone=alone)


def _decoded(content: bytes, alone: bool) -> str:
    if len(content) > MAX_BYTES:
        raise SyntaxError(f"the file is over the limit of {MAX_BYTES // 1000} kB")
    try:
        # Python's own rule for the encoding, but a stray byte in a comment does no harm.
        start = io.BytesIO(content[:1000].decode(errors="replace").encode())
        encoding = "utf-8" if alone else tokenize.detect_encoding(start.readline)[0]
        text = io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace").read()
    except (SyntaxError, ValueError, LookupError):
        raise NotUtf8 from None
    if re.search("[\0\ud800-\udfff]", text):
        raise NotUtf8
    return text


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_hole(node: ast.stmt) -> bool:
    names = (part.id for part in ast.walk(node) if isinstance(part, ast.Name))
    return isinstance(node, ast.Raise) and "NotImplementedError" in names
