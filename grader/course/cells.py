"""Turning a notebook's cells into an exercise file.

A notebook holds experiments as well as answers, so only what the stub defines is kept, with the
imports and whatever else that refers to. As when cells run in order, a later definition wins.
"""

import ast
import copy
import re
import symtable
from dataclasses import dataclass

import msgspec

from grader.course.katas import Kata
from grader.course.source import Source, parse

MAX_NOTEBOOK_BYTES = 20_000_000


class Cell(msgspec.Struct):
    cell_type: str = "code"
    source: str | list[str] | None = None


class Notebook(msgspec.Struct):
    cells: list[Cell]


@dataclass(eq=False)
class Statement:
    text: str
    line: int  # within its cell
    binds: set[str]
    uses: set[str]
    is_import: bool = False
    is_unwritten: bool = False
    amends: bool = False  # as in `Layer.forward = ...`, which adds to an earlier definition


def read_notebook(content: bytes, kata: Kata) -> bytes:
    """Raises ValueError if this is no notebook."""
    try:
        cells = msgspec.json.decode(content.decode("utf-8-sig"), type=Notebook).cells
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    code = ["".join(cell.source or "") for cell in cells if cell.cell_type == "code"]
    return assemble(code, kata)[0].encode(errors="replace")


def assemble(cells: list[str], kata: Kata) -> tuple[str, list[int]]:
    """The file, and for each of its lines the line's number within its cell."""
    # The stub comes first, so that deleting a supplied cell does no harm.
    stub = _statements(kata.stub, kata)
    statements = stub + [s for cell in cells for s in _statements(cell, kata)]
    defined: dict[str, list[Statement]] = {}
    for statement in statements:
        for name in statement.binds:
            if statement.amends or name in statement.uses:
                defined.setdefault(name, []).append(statement)
            elif not (statement.is_unwritten and name in defined):  # a stray copy of the stub
                defined[name] = [statement]

    ordered: dict[Statement, None] = dict.fromkeys(defined.get("*", []))
    seen: set[Statement] = set()
    # Tests and later katas may use a name of the stub's that no task does.
    wanted = [*kata.points, *(name for s in stub if not s.is_import for name in sorted(s.binds))]
    waiting = [(s, False) for name in reversed(wanted) for s in defined.get(name, [])[::-1]]
    while waiting:  # depth first, so that each statement follows those it needs
        statement, ready = waiting.pop()
        if ready:
            ordered[statement] = None
        elif statement not in seen:
            seen.add(statement)
            needed = [s for name in sorted(statement.uses) for s in defined.get(name, [])]
            waiting += [(statement, True), *((s, False) for s in reversed(needed))]

    lines = [(s.line + i, text) for s in ordered for i, text in enumerate(s.text.split("\n"))]
    return "".join(f"{text}\n" for _, text in lines), [number for number, _ in lines]


def _statements(cell: str, kata: Kata) -> list[Statement]:
    source = parse(cell.encode(errors="replace"))
    if source.error:  # perhaps only because of IPython's magics
        source = Source(re.sub(r"(?m)^([ \t]*)[%!].*", r"\1pass", cell).encode(errors="replace"))
    if source.error:
        reason = f"line {source.error.lineno} of its cell does not parse: {source.error.msg}"
        broken = "def {}(*args, **kwargs):\n    raise SyntaxError({!r})"
        names = re.findall(r"(?m)^(?:def|class) +(\w+)", cell)
        return [
            Statement(broken.format(n, reason), 1, {n}, set()) for n in names if n in kata.points
        ]
    return [s for node in source.tree.body for s in _imports(node) or _definitions(node, source)]


def _imports(node: ast.stmt) -> list[Statement]:
    """One for each name, since an unused one may not be installed where the work is graded."""
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return []
    found = []
    for alias in node.names:
        single = copy.copy(node)
        single.names = [alias]
        name = (alias.asname or alias.name).partition(".")[0]
        text = ast.unparse(single)
        if is_submodule := "." in alias.name and not alias.asname:
            text = f"try: {text}\nexcept ImportError: import {name}"
        amends = is_submodule or name == "*"
        found.append(Statement(text, node.lineno, {name}, set(), is_import=True, amends=amends))
    return found


def _definitions(node: ast.stmt, source: Source) -> list[Statement]:
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    text = "\n".join(source.lines[first - 1 : node.end_lineno])
    if ";" in text and not isinstance(node, ast.FunctionDef | ast.ClassDef):
        text = ast.unparse(node)  # it may share its line with another statement
    try:
        table = symtable.symtable(text, "", "exec")
    except SyntaxError:
        return []
    binds = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
    uses, tables = set(), [table]
    while tables:
        inner = tables.pop()
        used = (s for s in inner.get_symbols() if s.is_referenced() and s.is_global())
        uses |= {symbol.get_name() for symbol in used}
        tables += inner.get_children()

    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        unwritten = source.find(node.name) is node and bool(source.unwritten_line(node.name))
        return [Statement(text, first, binds, uses - binds, is_unwritten=unwritten)]
    if isinstance(node, ast.Assign) and not binds:
        owners = {getattr(getattr(target, "value", None), "id", "") for target in node.targets}
        return [Statement(text, first, owners, uses, amends=True)]
    return [Statement(text, first, binds, uses)] if binds else []
