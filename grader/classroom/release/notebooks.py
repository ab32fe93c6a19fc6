"""A kata as a notebook, for nbgrader or for plain Jupyter and Colab."""

import ast
import json
import re
import textwrap
from typing import Any

from grader.course.kata import Kata
from grader.course.source import Source, parse
from grader.course.stubs import ANSWER

BUNDLE = "katas.zip"
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
SETUP = """\
# Run this cell first. It needs {bundle} in the same folder as this notebook.
import importlib.util, re, subprocess, sys, tempfile, zipfile

if sys.version_info < (3, 11):
    raise RuntimeError("The katas need Python 3.11 or later. Choose a newer kernel.")
from importlib.metadata import version

oldest = dict(torch=(2, 11), numpy=(1, 26), pytest=(8, 2), msgspec=(0, 19), psutil=(5, 9),
              nbformat=(5, 9), rich=(13, 8))
missing = [name for name in oldest if not importlib.util.find_spec(name)]
if missing:
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *missing], check=True)
    importlib.invalidate_caches()
too_old = " ".join(
    '"%s>=%d.%d"' % (name, *oldest[name]) for name in oldest
    if tuple(map(int, re.findall("[0-9]+", version(name))[:2])) < oldest[name]
)
if too_old:
    raise RuntimeError("Some packages are too old. Run this in a cell, and then restart the "
                       "kernel: %pip install " + too_old)
if "grader" not in sys.modules:
    unpacked = tempfile.TemporaryDirectory()
    zipfile.ZipFile("{bundle}").extractall(unpacked.name)
    sys.path.insert(0, unpacked.name)

from grader.notebook import start

start("{id}")"""


def make_notebook(kata: Kata, with_answers: bool) -> bytes:
    """With answers it is a source notebook, from which nbgrader cuts them."""
    stub = parse(kata.stub.encode())
    lesson = (ast.get_docstring(stub.tree) or "").partition("\n")[2].strip()
    cells = [
        _cell("markdown", "lesson", f"# {kata.id} {kata.title}\n\n{_markdown(lesson)}"),
        _cell("code", "setup", SETUP.format(bundle=BUNDLE, id=kata.id)),
    ]
    supplied, start = [], stub.tree.body[0].end_lineno if lesson else 0
    for node in stub.tree.body[bool(lesson) :]:
        text, start = "\n".join(stub.lines[start : node.end_lineno]), node.end_lineno
        if (task := getattr(node, "name", "")) not in kata.points:
            supplied.append(text)
            continue
        if supplied:
            cells.append(_cell("code", f"supplied-{len(cells)}", "\n".join(supplied).strip()))
            supplied = []
        code = _answer(kata, stub, task) if with_answers else text.strip()
        check = f'from grader.notebook import check\n\ncheck("{task}")'
        cells.append(_cell("code", f"answer-{task}", code, solution=True, locked=False))
        cells.append(_cell("code", test_cell(task), check, grade=True, points=kata.points[task]))
        hints = "".join(
            f"<details><summary>Hint {number}</summary>\n\n{_markdown(hint)}\n\n</details>\n"
            for number, hint in enumerate(kata.hints.get(task, []), 1)
        )
        cells += [_cell("markdown", f"hints-{task}", hints)] if hints else []
    if supplied:
        cells.append(_cell("code", f"supplied-{len(cells)}", "\n".join(supplied).strip()))
    notebook = {"cells": cells, "metadata": {"kernelspec": KERNEL}}
    return json.dumps(notebook | {"nbformat": 4, "nbformat_minor": 5}, indent=1).encode()


def test_cell(task: str) -> str:
    return f"test-{task}"


def _cell(kind: str, name: str, source: str, **flags: Any) -> dict[str, Any]:
    usual = {"grade": False, "solution": False, "locked": True, "task": False}
    metadata = {"nbgrader": usual | flags | {"grade_id": name, "schema_version": 3}}
    running: dict[str, Any] = {"outputs": [], "execution_count": None} if kind == "code" else {}
    return {"cell_type": kind, "id": name[:64], "metadata": metadata, "source": source, **running}


def _markdown(text: str) -> str:
    """Lessons are plain text. Indented blocks stay as they are, and prose is escaped."""
    lines = text.split("\n")
    special = r"([\\*_<>$\[\]#])"
    return "\n".join(n if n.startswith("    ") else re.sub(special, _entity, n) for n in lines)


def _entity(character: re.Match[str]) -> str:
    return f"&#{ord(character[0])};"  # a backslash before a bracket would start a formula


def _answer(kata: Kata, stub: Source, task: str) -> str:
    """The task's solution. Imports and helpers that the stub lacks go inside its markers."""
    definition = kata.reference.find(task)
    assert definition
    first = min(node.lineno for node in [definition, *definition.decorator_list])
    code = "\n".join(kata.reference.lines[first - 1 : definition.end_lineno + 1])  # type: ignore[operator]
    in_stub = {ast.dump(node) for node in stub.tree.body}
    hidden = [
        ast.unparse(node)
        for node in kata.reference.tree.body
        if ast.dump(node) not in in_stub and getattr(node, "name", "") not in kata.points
    ]

    def with_helpers(block: re.Match[str]) -> str:
        used = set(re.findall(r"\w+", block["code"]))
        needed = [text for text in hidden if used & set(re.findall(r"\w+", text)[1:])]
        indented = "".join(textwrap.indent(text, block["indent"]) + "\n" for text in needed)
        return block[0].replace(block["code"], indented + block["code"])

    return ANSWER.sub(with_helpers, code).strip()
