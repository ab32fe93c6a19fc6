"""Turning a solution into the stub that a learner starts from."""

import ast
import functools
import re

ANSWER = re.compile(
    r"^(?P<indent> *)### BEGIN SOLUTION\n(?P<code>.*?)^ *### END SOLUTION$\n?", re.M | re.S
)
MARKER = re.compile(r"### (BEGIN|END) SOLUTION")
ALWAYS_IMPORTED = {"torch", "Tensor", "nn"}


@functools.lru_cache(maxsize=256)
def make_stub(solution: str) -> str:
    """Cut out the answers. One at the top level, such as a helper, leaves no trace."""

    def hole(answer: re.Match[str]) -> str:
        indent = answer["indent"]
        return indent and f"{indent}raise NotImplementedError  # Replace this with your code.\n"

    _check_markers(solution)
    stub = ANSWER.sub(hole, solution)
    stub = re.sub(r"\n{3,}(?=import |from )", "\n\n", _without_telling_imports(stub))
    if "\nimport torch\n" not in f"\n{stub}":  # a learner will reach for it, even if we did not
        stub = re.sub(r"(?m)^(?=from torch\b)", "import torch\n", stub, count=1)
    return _runnable(re.sub(r"\n{4,}", "\n\n\n", stub))


def solved(solution: str) -> str:
    """The solution as an exercise file, for a kata that students are given."""
    return _runnable(re.sub(r"(?m)^ *### \w+ SOLUTION\n", "", solution))


def _runnable(code: str) -> str:
    """A file that is run directly is in no package, so its imports of katas lose their dot."""
    return re.sub(r"(?m)^( *)from \.(?: (?=import )|(?=\w))", _without_dot, code)


def _without_dot(start: re.Match[str]) -> str:
    return start[1] if start[0].endswith(" ") else f"{start[1]}from "


def _check_markers(solution: str) -> None:
    """Without its END, an answer would swallow the next function."""
    pairs = [answer for answer in ANSWER.finditer(solution) if not MARKER.search(answer["code"])]
    for marker in MARKER.finditer(solution):
        if not any(pair.start() <= marker.start() < pair.end() for pair in pairs):
            line = solution.count("\n", 0, marker.start()) + 1
            raise ValueError(f"{marker[0]} on line {line} is without its partner")


def _without_telling_imports(stub: str) -> str:
    """Drop imports that only the answers used. Those of earlier katas are the learner's tools."""
    tree = ast.parse(stub)
    needed = ALWAYS_IMPORTED | {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    lines = stub.splitlines(keepends=True)
    for node in reversed(tree.body):
        if isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and not node.level):
            node.names = [name for name in node.names if (name.asname or name.name) in needed]
            kept = [ast.unparse(node) + "\n"] if node.names else []
            lines[node.lineno - 1 : node.end_lineno] = kept
    return "".join(lines)


@functools.lru_cache(maxsize=256)
def only_task(solution: str, task: str, tasks: tuple[str, ...]) -> str:
    """The solution with one task and what it uses, but no other task. Lines keep their numbers."""
    statements = ast.parse(solution).body
    kept: set[ast.stmt] = set()
    wanted = [task]
    for name in wanted:
        for node in statements:
            if node not in kept and name in _bound(node):
                kept.add(node)
                used = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
                wanted += used - {*tasks, *wanted}
    lines = [""] * (solution.count("\n") + 1)
    for node in kept:
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]) - 1
        lines[first : node.end_lineno] = solution.split("\n")[first : node.end_lineno]
    return "\n".join(lines)


def _bound(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}
