"""What can be told about an exercise file without running it."""

import ast
import functools
import importlib.util
import re
import warnings

MAX_BYTES = 500_000
KATA_NAME = re.compile(r"ex\d\d+_\w+")
Definition = ast.FunctionDef | ast.ClassDef


class Source:
    """A parsed file. If it cannot be parsed, `error` says why and the tree is empty."""

    def __init__(self, content: bytes) -> None:
        self.text = ""
        self.tree = ast.Module([], [])
        self.error: SyntaxError | None = None
        try:
            self._parse(content)
        except SyntaxError as error:
            self.error = error
        except (RecursionError, MemoryError):
            self.error = SyntaxError("the code is nested too deeply")
        self.lines = self.text.split("\n")

    def _parse(self, content: bytes) -> None:
        if len(content) > MAX_BYTES:
            raise SyntaxError(f"the file is over the limit of {MAX_BYTES // 1000} kB")
        try:
            self.text = importlib.util.decode_source(content)
        except (SyntaxError, ValueError, LookupError):
            raise SyntaxError("the file is not UTF-8 text; save it again as UTF-8") from None
        if re.search("[\0\ud800-\udfff]", self.text):
            self.text = ""
            raise SyntaxError("the file is not UTF-8 text; save it again as UTF-8")
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(self.text)
            compile(tree, "", "exec")  # finds what parsing does not, such as a stray `return`
        self.tree = tree

    def line(self, number: int) -> str:
        return self.lines[number - 1].strip() if 0 < number <= len(self.lines) else ""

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
        targets = (t for n in self.tree.body if isinstance(n, ast.Assign) for t in n.targets)
        return any(isinstance(target, ast.Name) and target.id == name for target in targets)

    def names_used_by(self, task: str) -> set[str]:
        nodes = ast.walk(self.find(task) or ast.Pass())
        return {node.id for node in nodes if isinstance(node, ast.Name)}

    @functools.cached_property
    def imported_katas(self) -> set[str]:
        """Names such as `ex03_softmax`, however the import is spelt."""
        imports = (n for n in ast.walk(self.tree) if isinstance(n, ast.Import | ast.ImportFrom))
        return {name for node in imports for name in KATA_NAME.findall(ast.unparse(node))}

    def constant(self, name: str) -> object:
        for node in self.tree.body:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
                return ast.literal_eval(node.value)
        return None


@functools.lru_cache(maxsize=256)
def parse(content: bytes) -> Source:
    return Source(content)


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_hole(node: ast.stmt) -> bool:
    names = (part.id for part in ast.walk(node) if isinstance(part, ast.Name))
    return isinstance(node, ast.Raise) and "NotImplementedError" in names
