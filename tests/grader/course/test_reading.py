"""Right work gets full marks however it was saved, and work that we cannot read is held."""

import ast
import json

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nbconvert import PythonExporter
from support import answer, cause, doubt, kata, marked, notebook

from grader.classroom.release.notebooks import make_notebook
from grader.course.cells import notebook_as_script, script
from grader.course.readings import readings

DOT = "def dot_scores(q, k):\n    return q @ k.mT"
SCALED = "def scaled_scores(q, k):\n    return dot_scores(q, k) / math.sqrt(q.shape[-1])"
NAIVE = "def scaled_scores(q, k):\n    return dot_scores(q, k)"
STUB = "def scaled_scores(q, k):\n    raise NotImplementedError()"
MATH, CHECK = "import math", 'check("scaled_scores")'
HALF = SCALED.replace("math.sqrt(q.shape[-1])", "q.shape[-1] ** HALF")

RIGHT = {
    "result takes the name": [MATH, DOT, SCALED, "scaled_scores = scaled_scores(q, k)"],
    "tuple takes the name": [MATH, DOT, SCALED, "x, dot_scores = 1, 2", CHECK],
    "loop takes the name": [MATH, DOT, SCALED, "for dot_scores in [1]: pass"],
    "variable takes an import's name": [MATH, DOT, SCALED, "math = 5", CHECK],
    "variable takes a built-in's name": [
        MATH,
        DOT,
        SCALED.replace("q.shape[-1]", "max(q.shape[-1], 1)"),
        "max = 3",
    ],
    "experiment after the check": [MATH, DOT, SCALED, CHECK, NAIVE],
    "experiment with no check": [MATH, DOT, SCALED, NAIVE],
    "draft above": [MATH, DOT, NAIVE, SCALED, CHECK],
    "repair below the check": [MATH, DOT, NAIVE, CHECK, SCALED],
    "stray stub": [MATH, DOT, SCALED, STUB],
    "stray broken copy": [MATH, DOT, SCALED, "def scaled_scores(q, k):\n    return ("],
    "constant changed later": ["HALF = 0.25", "HALF = HALF * 2", DOT, HALF, CHECK, "HALF = 7"],
    "constant filled in": ["T = {}", "T['h'] = 0.5", "HALF = T['h']", DOT, HALF],
    "result is reshaped": [
        MATH,
        DOT,
        SCALED,
        "x, dot_scores = f()",
        "dot_scores = g(dot_scores)",
        CHECK,
    ],
    "import inside scratch": [
        MATH,
        DOT,
        SCALED,
        "with f():\n    import os\n    dot_scores = 1",
        CHECK,
    ],
    "log is read later": [
        "LOG = {}",
        MATH,
        DOT.replace("return", "LOG['q'] = q; return"),
        SCALED,
        "LOG['k'].append(1)",
        CHECK,
    ],
    "counter": ["n = 0", MATH, DOT.replace("return", "global n; n += 1; return"), SCALED],
    "constant with a built-in's name": ["pow = 0.5", DOT, HALF.replace("HALF", "pow")],
    "patched method": [
        MATH,
        "import torch",
        "torch.Tensor.own = lambda t: t.mT",
        DOT.replace("k.mT", "torch.Tensor.own(k)"),
        SCALED,
    ],
    "each task in another reading": [
        MATH,
        DOT,
        NAIVE,
        'check("dot_scores")',
        CHECK,
        SCALED,
        DOT + " * 2",
    ],
    "made from a helper": [
        MATH,
        DOT,
        NAIVE,
        SCALED.replace("scaled_", "my_"),
        "scaled_scores = [my_scores][0]",
    ],
    "any order": [SCALED, DOT, MATH],
    "alias": [MATH, DOT, SCALED.replace("scaled_", "my_"), "scaled_scores = my_scores", STUB],
    "lambda": [MATH, STUB, "dot_scores = lambda q, k: q @ k.mT", SCALED],
    "scratch that raises or hangs": [
        MATH,
        "q = oops()\nwhile True: pass",
        DOT,
        "not (Python",
        SCALED,
    ],
    "help": [MATH, DOT + "\n\ntorch.amax?\n??math", SCALED],
    "shell": ["gpu = !nvidia-smi\n!pip install a \\\n   b\n" + MATH, DOT, "pip install c", SCALED],
    "magics": [
        "%matplotlib inline\n%time " + MATH,
        "%%time\n" + DOT,
        "%%capture out\n!ls\n" + SCALED,
    ],
    "other languages": [MATH, DOT, SCALED, "%%bash\ndef dot_scores", "%%timeit\nmath = 1"],
    "magic in a task": [
        MATH,
        DOT,
        SCALED.replace("    return", "    !ls\n    display(q)\n    return"),
    ],
    "indented cell": ["\n  import math", DOT, SCALED],
    "await": ["await f()\n" + MATH, DOT, SCALED],
    "future": [
        MATH,
        "from __future__ import annotations",
        DOT.replace("(q,", "(q: Float['b'],"),
        SCALED,
    ],
    "absent annotations": [
        MATH,
        "from absent import Float",
        DOT.replace("(q,", "(q: Float,"),
        SCALED,
    ],
    "absent imports": [
        "import math, absent\nimport math.absent\nfrom absent import *",
        DOT,
        SCALED,
    ],
    "star": ["from math import *", DOT, SCALED.replace("math.", "")],
    "guarded import": ["try:\n    import math\nexcept ImportError:\n    math = None", DOT, SCALED],
}


def only(grader, folder, files, choice="02"):
    work, [result] = marked(grader, folder, choice, files)
    return work.status, result


@pytest.mark.parametrize("habit", RIGHT)
def test_right_notebook(grader, tmp_path, habit):
    status, result = only(grader, tmp_path, {"ex02 (1).ipynb": notebook(*RIGHT[habit])})
    assert (status, result.status) == ("graded", "passed"), result


def as_colab_exports(book):
    def text(cell):
        if cell.cell_type != "code":
            return f'"""{cell.source}"""'
        if not cell.source.startswith("%"):
            return cell.source
        lines = cell.source.split("\n")
        lines = [f"# {n}" if n[:1] == "%" or cell.source[:2] == "%%" else n for n in lines]
        return "\n".join(["# Commented out IPython magic to ensure Python compatibility.", *lines])

    return '"""Automatically generated by Colab."""\n\n' + "\n\n".join(map(text, book.cells))


EXPORTS = {
    "Colab": as_colab_exports,
    "nbconvert": lambda book: PythonExporter().from_notebook_node(book)[0],
    "VS Code": lambda book: "".join(
        f"# %%\n{c.source}\n\n" for c in book.cells if c.cell_type == "code"
    ),
}


@pytest.mark.parametrize("editor", EXPORTS)
def test_exported_script(grader, tmp_path, editor):
    book = nbformat.reads(make_notebook(kata("02"), with_answers=True).decode(), 4)
    next(c for c in book.cells if c.id == "answer-dot_scores").source = f"%%time\n{DOT}"
    scratch = (
        "!pip install absent",
        "%cd /content\nimport absent",
        "what (is this",
        "dot_scores = 1 / 0",
    )
    book.cells[2:2] = map(nbformat.v4.new_code_cell, scratch)
    files = {"ex02.py": EXPORTS[editor](book), "ex02.ipynb": nbformat.writes(book)}
    for name, chosen in ("alone", ["ex02.py"]), ("both", files):
        status, result = only(grader, tmp_path / name, {n: files[n] for n in chosen})
        assert (status, result.status) == ("graded", "passed"), result


def test_notebook_in_the_old_format(grader, tmp_path):
    old = nbformat.writes(nbformat.reads(notebook(MATH, DOT, SCALED).decode(), 4), 3)
    assert only(grader, tmp_path, {"ex02.ipynb": old})[1].status == "passed"


def test_helper_in_an_earlier_notebook(grader, tmp_path):
    files = {
        "ex02.ipynb": notebook(
            MATH, DOT, SCALED, "LAST = -1", "def axis(): return LAST", "x = 1 / 0"
        ),
        "ex03.py": answer(
            "03", ("amax(dim=-1", "amax(dim=axis()"), add="from ex02_scaling import axis"
        ),
    }
    _, result = only(grader, tmp_path, files, "03")
    assert (result.status, result.borrowed) == ("passed", [])


@pytest.mark.parametrize(
    ("code", "line"),
    [
        (
            "\n\n!ls \\\n -l\n" + SCALED.replace("math.", "mat."),
            6,
        ),
        ("%%time\n" + SCALED.replace("math.", "mat."), 3),
        (SCALED.replace("return", "retrun"), 2),
    ],
)
def test_error_names_the_cell_and_the_students_own_line(grader, tmp_path, code, line):
    _, result = only(grader, tmp_path, {"ex02.ipynb": notebook("md:Title", MATH, DOT, code)})
    place = cause(result).place
    assert (result.score, result.doubt) == (5, None)
    assert (place.cell, place.line, place.text) == ("4", line, code.split("\n")[line - 1])


@pytest.mark.parametrize("encoding", ["cp932", "gbk", "cp1252"])
@pytest.mark.parametrize("start", ["# {}\n", "\n\n\n# {}\n", '"""{} """\n'])
def test_comment_in_another_code_page(grader, tmp_path, encoding, start):
    words = "Größe" if encoding == "cp1252" else "最大の表"
    files = {"ex02.py": (start.format(words) + answer("02")).encode(encoding)}
    assert only(grader, tmp_path, files)[1].status == "passed"


@pytest.mark.parametrize(
    "name", ["answers.txt", "homework", "kata2.py", "Untitled.ipynb", "ex03.py"]
)
def test_file_of_another_name_gets_full_marks_or_is_held(grader, tmp_path, name):
    for quality, code in ("right", SCALED), ("wrong", NAIVE):
        cells = MATH, DOT, code
        files = {name: notebook(*cells) if "ipynb" in name else "\n".join(cells)}
        status, result = only(grader, tmp_path / quality, files | {"ex02.py": kata("02").stub})
        assert (status, result.score, bool(result.doubt)) == (
            "graded",
            *((10, False) if quality == "right" else (5, True)),
        )


HELD = {
    "document": {"answers.pdf": "%PDF-1.4"},
    "document beside the stub": {"ex02.py": kata("02").stub, "work.docx": b"PK\3\4\0"},
    "document beside half of it": {"ex02.py": f"{DOT}\n{STUB}", "ex02_final.docx": b"PK\3\4\0"},
    "link with no scheme": {"a.txt": "colab.example.com/drive/1"},
    "file still in the cloud": {".ex02_scaling.py.icloud": ""},
    "own solutions folder": {
        "exercises/ex02.py": kata("02").stub,
        "solutions/ex02.py": f"{MATH}\n{DOT}\n{SCALED}",
    },
    "right answers under another number": {
        "ex02.py": f"{DOT}\n{NAIVE}",
        "ex01.py": f"{MATH}\n{DOT}\n{SCALED}",
    },
    "global that a function sets": {
        "ex02.ipynb": notebook("def f():\n    global HALF\n    HALF = 0.5\nf()", DOT, HALF)
    },
    "only the checkpoint has it": {
        "ex02.ipynb": notebook(STUB),
        ".ipynb_checkpoints/ex02-checkpoint.ipynb": notebook(DOT),
    },
    "the rest in a document": {"ex02.py": f"{DOT}\n{STUB}", "rest.pdf": "%PDF"},
    "own module with a name that is taken": {
        "ex02.py": f"from statistics import dot_scores\n{MATH}\n{SCALED}",
        "statistics.py": DOT,
    },
    "method added to torch": {
        "ex02.ipynb": notebook(
            MATH, "import torch\ntorch.Tensor.own = f", DOT.replace("mT", "own()"), SCALED
        )
    },
    "screenshot": {"Screenshot.png": b"\x89PNG"},
    "link": {"readme.txt": "It is at https://example.org/katas"},
    "rich text": {"ex02.py": "{\\rtf1 def dot_scores"},
    "web page": {"ex02.py": "<!DOCTYPE html>"},
    "empty upload": {"ex02.py": ""},
    "UTF-16": {"ex02.py": answer("02").encode("utf-16")},
    "backslash inside a letter": {"ex02.py": answer("02", add="x = '表'").encode("cp932")},
    "cut-off notebook": {"ex02.ipynb": notebook(DOT)[:90]},
    "final version": {"ex02.py": f"{DOT}\n{NAIVE}", "final.py": answer("02")},
    "cell turned into text": {"ex02.ipynb": notebook(MATH, DOT, "md:" + SCALED)},
    "all cells turned into text": {"ex02.ipynb": notebook("md:" + DOT, STUB)},
    "import in a cell that we cannot parse": {"ex02.ipynb": notebook(f"{MATH}\n)", DOT, SCALED)},
    "file that is run": {"ex02.ipynb": notebook("%run mine.py", DOT, SCALED)},
}


@pytest.mark.parametrize("habit", HELD)
def test_work_that_may_be_there_is_held(grader, tmp_path, habit):
    status, result = only(grader, tmp_path, HELD[habit])
    assert status not in ("graded", "missing") or result.doubt


def test_syntax_of_a_newer_python_is_never_a_low_mark(grader, tmp_path):
    code = "x = {'a': 1}; y = f'{x['a']}'"
    _, result = only(grader, tmp_path, {"ex02.py": answer("02", add=code)})
    assert result.status == "passed" or doubt(result) == "newer_syntax"


@pytest.mark.parametrize(
    "files",
    [
        {"ex02.py": f"{DOT}\n{NAIVE}", "report.pdf": "%PDF", "notes.txt": "https://example.org"},
        {"ex02.py": f"{DOT}\n{STUB}", "ex03.py": answer("03", add=f"{DOT}\n{SCALED}")},
        {"ex02.ipynb": notebook(DOT, SCALED)},
        {"ex02.ipynb": notebook(DOT, "# def scaled_scores(q, k):", STUB)},
        {"exercises/ex02.py": f"{DOT}\n{STUB}", "solutions/ex02.py": kata("02").solution},
        {"ex02.ipynb": notebook(DOT, STUB, "md:I ran out of time")},
    ],
    ids=range(6),
)
def test_fault_of_the_code_is_not_held(grader, tmp_path, files):
    status, result = only(grader, tmp_path, files)
    assert (status, result.score, result.doubt) == ("graded", 5, None)


PIECES = [
    "def dot_scores(q):\n ",
    "x = ",
    "x",
    "\n",
    "\n\n",
    "; ",
    "import a",
    "@",
    "(",
    ")",
    "%",
    "!",
]
PIECES += [
    "x.y = 1",
    "%%time\n",
    "?",
    "\\\n",
    '"""',
    "# %%\n",
    "class C:",
    "\x0c",
    "dot_scores",
    "\r",
]
cells = st.lists(st.lists(st.sampled_from(PIECES)).map("".join), max_size=4)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(cells, st.booleans())
def test_any_cells_make_a_file_that_parses(cells, exported):
    content = script(enumerate(cells))
    if exported:
        content = "\n\n".join(["import grader.notebook", *cells]).encode()
    for source in readings(content, kata("02")):
        assert ast.parse(source.text).body
        assert len(source.places) == len(source.lines)


junk = st.recursive(
    st.none() | st.integers(0, 5) | st.sampled_from(["code", "x"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["cell_type", "source", "metadata"]), inner)
    ),
)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(junk)
def test_any_json_is_a_notebook_or_is_refused(cells):
    content = json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells})
    try:
        assert notebook_as_script(content.encode()).startswith(b"# ==== cell")
    except ValueError as error:
        assert str(error)
