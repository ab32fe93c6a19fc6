"""How we run the code never costs a mark: a stand-in only helps, and one bug costs once."""

import ast

import pytest
from support import COURSE, answer, cause, doubt, kata, marked, needs_confinement

from grader.verdicts.findings import Doubt, Recognised

WRONG_02 = answer("02", ("math.sqrt(d)", "d"))
HELPER = "def last_axis(): return -1"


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
        assert [task for task in result.unfinished if task.name != name] == []


def test_slip_in_a_task_that_another_calls(grade):
    result = grade("06", answer("06", ("variance + self.eps", "variance * 2 + self.eps")))
    assert [(t.status, t.borrowed) for t in result.tasks] == [
        ("failed", []),
        ("passed", ["LayerNorm"]),
    ]


def test_second_bug_is_still_found_behind_the_first(grade):
    edits = ("shifted.exp()", "shifted.exp2()"), ("weights @ v", "scores @ v")
    found = grade("03", answer("03", *edits)).task("attention")
    alone = grade("03", answer("03", edits[1])).task("attention")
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
    assert (result.status, result.borrowed, result.doubt) == ("passed", ["02"], None)
    for missing in kata("02").stub, f"{HELPER}\noops(":
        assert grade("03", source, ex02=missing).doubt == Doubt("relies_on", ["ex02_scaling.py"])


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
    assert alone.doubt == Doubt("relies_on", ["ex11_gpt.py"])
    beside_a_right_one = grade("14", source)
    assert (beside_a_right_one.status, beside_a_right_one.doubt) == ("failed", None)


def test_attribute_that_a_broken_constructor_never_sets_is_held(grade):
    result = grade("27", answer("27", ("self.scale =", "oops(); self.mine ="), (".scale", ".mine")))
    assert result.doubt == Doubt("relies_on", ["ex27_lora.py"])
    typo = answer("27", ("self.scale *", "2 * self.scale *"), ("adapter.scale", "adapter.scal"))
    assert grade("27", typo).doubt is None


def test_argument_that_only_the_students_earlier_kata_takes(grader):
    source = answer("03", ("scaled_scores(q, k)", "scaled_scores(q, k, scale=None)"))
    assert doubt(grader.grade(kata("03"), {kata("03").name: source.encode()})) == "relies_on"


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
        "torch.randn(3, device='mps')",
        "from typing import what_a_newer_python_has",
        "import pathlib; pathlib.Path(__file__).parents[4]",
        "context, attention = attention(*torch.ones(3, 2, 2))",
        "torch.set_default_dtype(torch.float64); torch.set_grad_enabled(False)",
        "torch.set_default_device('cuda')",
        "!pip install einops\n%matplotlib inline\ndisplay(softmax_rows)",
    ],
)
def test_right_code_in_confinement(confined, code):
    source = answer("03", add=f"import torch\n{code}")
    result = confined.grade(kata("03"), {kata("03").name: source.encode()})
    assert result.status == "passed", result


@needs_confinement
@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("import not_installed", "absent"),
        ("open('settings.json')", "absent"),
        ("open('/log.txt', 'w')", "denied"),
        ("bytearray(2**31)", "denied"),
        ("from torch import sofmax", None),
        ("import torch.nn.funtional", None),
        ("1 / 0", None),
    ],
)
def test_what_we_cannot_run_is_held(confined, code, kind):
    source = answer("02", ("d = q", f"{code}\n    d = q"))
    result = confined.grade(kata("02"), {kata("02").name: source.encode()})
    assert (result.score, doubt(result)) == (5, kind)


@pytest.mark.parametrize("body", ["raise NotImplementedError", "return q @ k", "return q"])
def test_trying_out_a_later_task_costs_the_earlier_nothing(grade, body):
    trial = "x = __import__('torch').ones(2, 3)\nassert scaled_scores(x, x).shape == (2, 2)"
    result = grade(
        "02",
        answer("02", add=f"def scaled_scores(q, k): {body}\n{trial}").replace(
            "def scaled", "def old", 1
        ),
    )
    assert (result.score, result.doubt) == (5, None)


def test_line_that_a_task_needs_is_never_left_out(grade):
    result = grade("01", answer("01", ("import Tensor, nn", "import Tensor")))
    assert (result.score, result.trimmed_at, cause(result).loading) == (0, None, True)


@pytest.mark.parametrize(
    "edits",
    [
        [
            ("def dot_scores", "def dot"),
            ("= dot_scores", "= dot"),
            ("def scaled", "dot_scores = dot\ndef scaled"),
        ],
        [
            ("dot_scores(q: Tensor, k: Tensor", "dot_scores(a, k, flip=True"),
            ("2 * q", "2 * a"),
            ("scores = dot_scores(q, k", "scores = dot_scores(a=q, k=k, flip=True"),
        ],
    ],
    ids=["another name", "further parameters"],
)
def test_stand_in_for_a_function_in_another_style(grade, edits):
    result = grade("02", answer("02", ("return q @", "return 2 * q @"), *edits))
    assert (result.score, result.doubt) == (5, None)


def test_state_that_only_the_students_own_class_keeps_is_held(grade):
    edits = (
        ("self.length = 0", "self.length = self.seen = 0"),
        ("self.length = k.shape[2]", "self.length = self.seen = k.shape[2] + 1"),
        ("start=caches[0].length", "start=caches[0].seen"),
    )
    assert doubt(grade("14", answer("14", *edits))) == "relies_on"


@pytest.mark.parametrize("ending", ["from .mine import *", "dot_scores, scaled_scores = BOTH"])
def test_answers_bound_below_the_stub(grader, ending):
    own = kata("02").stub + f"from .mine import BOTH\n{ending}"
    mine = answer("02", add="BOTH = dot_scores, scaled_scores")
    assert (
        grader.grade(kata("02"), {kata("02").name: own.encode(), "mine": mine.encode()}).score == 10
    )


def test_wrong_code_beside_an_unused_import_is_graded_on_its_merits(grade):
    result = grade("02", WRONG_02 + "import not_installed")
    assert (result.score, result.doubt) == (5, None)
    assert result.trimmed_at.text == "import not_installed" and isinstance(
        cause(result), Recognised
    )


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
