"""How we run the code never costs a mark: a stand-in only helps, and one bug costs once."""

import ast

import pytest
from support import COURSE, answer, kata, marked, needs_confinement, task

from grader.judge.grader import Grader
from grader.judge.store import Store
from grader.run.confine import Confinement
from grader.run.runner import Runner

WRONG_02 = answer("02", ("math.sqrt(d)", "d"))
HELPER = "def last_axis(): return -1"


@pytest.fixture(scope="module")
def confined():
    with Runner(COURSE.root, Confinement()) as runner:
        yield Grader(COURSE, runner, Store(), seed=3, gpu=False, secret=True)


def scores(result):
    return [(t.score == t.max_score) for t in result.tasks]


@pytest.mark.parametrize("kata", COURSE.katas.values(), ids=list(COURSE.katas))
def test_one_broken_task_costs_no_other(grade, kata):
    """The other tasks are in another right style, which the stand-in has to work with."""
    right = kata.catalogue.right[0].apply(kata.solution)
    for name in list(kata.points)[:-1]:
        tree = ast.parse(right)
        for node in (node for node in tree.body if getattr(node, "name", "") == name):
            for function in (n for n in ast.walk(node) if isinstance(n, ast.FunctionDef)):
                if kata.reference.find(f"{name}.{function.name}") or function is node:
                    at = len(function.body) if function.name == "__init__" else 0
                    function.body[at:at] = ast.parse("raise ValueError").body
        result = grade(kata.id, ast.unparse(tree))
        assert [(t.name, t.message) for t in result.tasks if t.message and t.name != name] == []


def test_slip_in_a_task_that_another_calls(grade):
    result = grade("06", answer("06", ("variance + self.eps", "variance * 2 + self.eps")))
    assert [(t.status, t.borrowed) for t in result.tasks] == [
        ("failed", []),
        ("passed", ["LayerNorm"]),
    ]


def test_second_bug_is_still_found_behind_the_first(grade):
    edits = ("shifted.exp()", "shifted.exp2()"), ("weights @ v", "scores @ v")
    found = task(grade("03", answer("03", *edits)), "attention")
    alone = task(grade("03", answer("03", edits[1])), "attention")
    assert (found.score, found.cause) == (alone.score, alone.cause)


@pytest.mark.parametrize(
    "use",
    [
        "from .ex02_scaling import last_axis",
        "from .ex02_scaling import *",
        "from . import ex02_scaling\nlast_axis = lambda: ex02_scaling.last_axis()",
    ],
)
def test_helper_in_a_wrong_earlier_kata(grade, use):
    source = answer("03", ("amax(dim=-1", "amax(dim=last_axis()"), add=use)
    result = grade("03", source, ex02=WRONG_02 + HELPER)
    assert (result.status, result.borrowed, result.held) == ("passed", ["02"], "")
    for missing in kata("02").stub, f"{HELPER}\noops(", f"{WRONG_02}{HELPER}\noops()":
        assert "ex02_scaling.py" in grade("03", source, ex02=missing).held


def test_run_on_the_students_own_earlier_kata_counts_if_better(grade):
    source = answer("03", ("scaled_scores(q, k)", "scaled_scores(q, k) * q.shape[-1] ** 0.5"))
    assert grade("03", source).status == "failed"
    result = grade("03", source, ex02=WRONG_02)
    assert result.status == "passed"


def test_attribute_of_a_wrong_earlier_class(grade, grader):
    own = answer("11", ("self.output.weight = self.embeddings.tokens.weight", "self.mine = config"))
    source = answer("14", ("self.n_heads, block", "self.mine.n_heads, block"))
    assert grade("14", source, ex11=own).status == "passed"
    alone = grader.grade(kata("14"), {kata("14").name: source.encode()})
    assert "ex11_gpt.py" in alone.held
    right = answer("11")
    assert (grade("14", source, ex11=right).status, grade("14", source, ex11=right).held) == (
        "failed",
        "",
    )


def test_attribute_that_a_broken_constructor_never_sets_is_held(grade):
    result = grade("27", answer("27", ("self.scale =", "oops(); self.mine ="), (".scale", ".mine")))
    assert "ex27_lora.py" in result.held
    typo = answer("27", ("self.scale *", "2 * self.scale *"), ("adapter.scale", "adapter.scal"))
    assert grade("27", typo).held == ""


def test_argument_that_only_the_students_earlier_kata_takes(grader):
    source = answer("03", ("scaled_scores(q, k)", "scaled_scores(q, k, scale=None)"))
    assert "ex02_scaling.py" in grader.grade(kata("03"), {kata("03").name: source.encode()}).held


@pytest.mark.parametrize(
    "kata", [k for k in COURSE.katas.values() if k.imported], ids=lambda k: k.id
)
def test_editor_removes_what_only_the_tests_import(grade, kata):
    removal = "".join(f"del {name}\n" for name in kata.imported)
    own = kata.solution
    for name in kata.imported:  # the answers may need it, under a name of their own
        own = own.replace(f"{name}(", f"Own{name}(") + f"Own{name} = {name}\n"
    assert grade(kata.id, own + removal).status == "passed"


@needs_confinement
@pytest.mark.parametrize(
    "code",
    [
        "@torch.jit.script\ndef softmax_rows(x):\n    return (x - x.logsumexp(-1, True)).exp()",
        "softmax_rows = torch.compile(softmax_rows)",
        "import inspect; assert 'amax' in inspect.getsource(softmax_rows)",
        "import matplotlib.pyplot as plt; plt.plot([1]); plt.show()",
        "import not_installed\nnot_installed.show(softmax_rows)",
        "data = torch.load('data/on my laptop.pt')\nprint(softmax_rows(data))",
        "print(softmax_rows(torch.ones(2).cuda()))",
    ],
)
def test_right_code_in_confinement(confined, code):
    source = answer("03", add=f"import torch\n{code}")
    result = confined.grade(kata("03"), {kata("03").name: source.encode()})
    assert result.status == "passed", result.message


@needs_confinement
@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import not_installed", "No module named 'not_installed'"),
        ("open('settings.json')", "a file"),
        ("open('/log.txt', 'w')", "limits"),
        ("bytearray(2**31)", "limits"),
        ("from torch import sofmax", ""),
        ("1 / 0", ""),
    ],
)
def test_what_we_cannot_run_is_held(confined, code, words):
    source = answer("02", ("d = q", f"{code}\n    d = q"))
    result = confined.grade(kata("02"), {kata("02").name: source.encode()})
    assert (result.score, bool(result.held)) == (5, bool(words))
    assert words in result.held


def test_wrong_code_beside_an_unused_import_is_graded_on_its_merits(grade):
    result = grade("02", WRONG_02 + "import not_installed")
    assert (result.score, result.held) == (5, "")
    assert "divided by d itself" in result.message


@pytest.mark.parametrize("spelling", ["utils", ".utils", "exercises.utils"])
def test_module_of_the_students_own(grader, tmp_path, spelling):
    files = {
        "ex02.py": answer("02"),
        "utils-1.py": "import not_installed\nfrom ex02 import scaled_scores as scores_of",
        "ex03.py": answer(
            "03", ("scaled_scores(q", "scores_of(q"), add=f"from {spelling} import scores_of"
        ),
    }
    work, [result] = marked(grader, tmp_path, "03", files)
    assert (work.status, result.status, result.borrowed) == ("graded", "passed", [])
