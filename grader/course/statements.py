"""A cell's top-level statements, with the names that each one binds and needs."""

import ast
import copy
import dataclasses
import functools
import re
import symtable
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from grader.course.cells import Cell
from grader.verdicts.places import Place

FUTURE = "from __future__ import annotations"
# An amendment, such as `Layer.forward = ...`, adds to what a name already has.
Kind = Literal["import", "definition", "unwritten", "broken", "variable", "amendment", "check"]


@dataclass(eq=False)
class Statement:
    kind: Kind
    binds: set[str]
    text: str = ""
    places: list[Place] = field(default_factory=list)  # one for each line of the text
    uses: set[str] = field(default_factory=set)
    uses_at_once: set[str] = field(default_factory=set)  # and not only when it is called
    alias_of: str = ""
    error: SyntaxError | None = None  # of a broken one
    position: int = 0

    def at(self, position: int) -> "Statement":
        placed = Statement(**vars(self))  # twice as fast as `replace`, and there are many
        placed.position = position
        return placed


@functools.lru_cache(maxsize=512)  # an edit leaves most cells as they were, and so does a student
def statements(cell: Cell) -> list[Statement]:
    return list(_statements(cell))


def _statements(cell: Cell) -> Iterator[Statement]:
    if cell.code.error:
        yield from _broken(cell, cell.code.error)
    for node in cell.code.tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from _imports(node, cell.places[node.lineno - 1])
        elif not (isinstance(node, ast.If) and "__name__" in _names(node.test)):
            yield from _others(node, cell)


def _broken(cell: Cell, error: SyntaxError) -> Iterator[Statement]:
    """What the cell was to define fails when it is used, at the line that does not parse."""
    for kind, name in re.findall(r"(?m)^(def|class) +([A-Za-z_][A-Za-z0-9_]*)", cell.code.text):
        place = cell.places[min(error.lineno or 1, len(cell.places)) - 1]
        lines = [f"def {name}(*args, **kwargs): raise SyntaxError"]
        if kind == "class":
            lines = [f"class {name}:", " def __new__(*args, **kwargs): raise SyntaxError"]
        yield Statement("broken", {name}, "\n".join(lines), [place] * len(lines), error=error)


def _imports(node: ast.Import | ast.ImportFrom, place: Place) -> Iterator[Statement]:
    """One for each name, since an unused one may not be installed where the work is graded."""
    for alias in node.names if getattr(node, "module", "") != "__future__" else ():
        single = copy.copy(node)
        single.names = [alias]
        name = (alias.asname or alias.name).partition(".")[0]
        lines = [ast.unparse(single)]
        if "." in alias.name and not alias.asname:
            lines = [f"try: {lines[0]}", f"except ImportError: import {name}"]
        yield Statement("import", {name}, "\n".join(lines), [place] * len(lines))


def _others(node: ast.stmt, cell: Cell) -> Iterator[Statement]:
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    text = "\n".join(cell.code.lines[first - 1 : node.end_lineno])
    places = cell.places[first - 1 : node.end_lineno]
    is_definition = isinstance(node, ast.FunctionDef | ast.ClassDef)
    try:
        if ";" in text and not is_definition:  # it may share its line with another statement
            text = ast.unparse(node)
            places = places[:1] * (text.count("\n") + 1)
        # Only a decorator can need an annotation's value.
        header = "" if re.search(r"(?m)^\s*@", text) else f"{FUTURE}\n"
        compile(text, "", "exec", dont_inherit=True)
        table = symtable.symtable(header + text, "", "exec")
    except (SyntaxError, RecursionError):  # such as `await`, which only IPython allows here
        return
    symbols = [s for s in table.get_symbols() if s.get_name() != "annotations"]
    binds = {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()}
    found = Statement("variable", binds, text, places, _used(table), _used(table, at_once=True))

    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        is_stub = cell.code.find(node.name) is node and cell.code.unwritten_line(node.name)
        found.kind = "unwritten" if is_stub else "definition"
        yield found
        return
    for call in (part for part in ast.walk(node) if isinstance(part, ast.Call)):
        if _names(call.func) == {"check"} and call.args and isinstance(call.args[0], ast.Constant):
            yield Statement("check", {str(call.args[0].value)})
    found.uses_at_once = found.uses
    value = getattr(node, "value", None)
    wraps = isinstance(value, ast.Call) and {ast.unparse(a) for a in value.args[:1]} == binds
    # Such as a function or an import under `if` or `try`.
    if defined := {s.get_name() for s in symbols if s.is_namespace() or s.is_imported()}:
        yield dataclasses.replace(found, kind="definition", binds=defined)
        found.binds = binds - defined
    elif binds and isinstance(value, ast.Lambda):
        found.kind = "definition"
    elif binds and (wraps or isinstance(node, ast.AugAssign)):  # as in `f = torch.jit.script(f)`
        found.kind = "amendment"
    elif isinstance(value, ast.Name):
        found.alias_of = value.id
    if found.binds:
        yield found
    if changed := _changed(node) - binds:
        yield Statement("amendment", changed, text, places, found.uses, found.uses)


def _changed(node: ast.stmt) -> set[str]:
    """Names whose object is changed in place, as by `x.a = 1`, `x[0] = 1` or `x.append(1)`."""
    names = set()
    for part in ast.walk(node):
        if (
            isinstance(part, ast.Attribute | ast.Subscript) and isinstance(part.ctx, ast.Store)
        ) or (
            isinstance(part, ast.Attribute) and part.attr in ("append", "extend", "update", "add")
        ):
            names.add(ast.unparse(part.value).partition(".")[0].partition("[")[0])
    return set(filter(str.isidentifier, names))


def _names(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _used(table: symtable.SymbolTable, at_once: bool = False) -> set[str]:
    used = (s for s in table.get_symbols() if s.is_referenced() or s.is_declared_global())
    names = {symbol.get_name() for symbol in used if symbol.is_global()}
    inner = [t for t in table.get_children() if not (at_once and isinstance(t, symtable.Function))]
    return names.union(*(_used(child, at_once) for child in inner))
