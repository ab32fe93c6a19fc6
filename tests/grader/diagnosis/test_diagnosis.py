"""Red says why."""

import ast

import numpy as np
import pytest
from support import COURSE, answer, cause, finding, kata, lay_out, solutions

from grader.classroom.release.handout import make_handout
from grader.course.course import Course
from grader.diagnosis.steps import first_wrong_step
from grader.grading.setup import PRACTICE, open_grader
from grader.protocol.outcomes import Array, Observation, Step, TracedTensor
from grader.verdicts.findings import (
    CallsFailing,
    ChangesInput,
    DoesNotParse,
    MissingName,
    Misused,
    Raised,
    Recognised,
    ReturnsNone,
    StepName,
    Swapped,
    Untrusted,
    Unwritten,
    WrongDtype,
    WrongGradient,
    WrongParameter,
    WrongStep,
    WrongValues,
)


class Restyle(ast.NodeTransformer):
    """Writes matrix products as einsum, and divisions in another way."""

    def visit_BinOp(self, node):
        self.generic_visit(node)
        left, right = ast.unparse(node.left), ast.unparse(node.right)
        style = {ast.MatMult: "product({}, {})", ast.Div: "-(-({}) / ({}))"}.get(type(node.op))
        return ast.parse(style.format(left, right), mode="eval").body if style else node


PRODUCT = """
import torch
def product(a, b):
    return torch.einsum("...j,jk->...k" if b.dim() == 2 else "...ij,...jk->...ik", a, b)
"""


@pytest.mark.parametrize("kata", COURSE.select(["01-07"]), ids=lambda kata: kata.name)
def test_known_mistakes_in_another_style(grade, kata):
    for mistake in kata.catalogue.mistake:
        restyled = ast.unparse(Restyle().visit(ast.parse(mistake.apply(kata.solution))))
        assert cause(grade(kata.id, PRODUCT + restyled)).cause == mistake.name


EINSUM = """\
import torch
from torch import nn
class MultiHeadAttention(nn.Module):
    def __init__(self, n, h):
        super().__init__()
        assert n % h == 0
        self.h = h
        self.w_q, self.w_k, self.w_v, self.w_o = (nn.Linear(n, n) for _ in range(4))
    def forward(self, x):
        a, b, c = (w(x).unflatten(-1, (self.h, -1)) for w in (self.w_q, self.w_k, self.w_v))
        s = torch.einsum("nihd,njhd->njih", a, b)
        s = s / a.shape[-1] ** 0.5
        p = s.softmax(1)
        o = torch.einsum("njih,njhd->nihd", p, c)
        return self.w_o(o.flatten(2))
"""
PER_HEAD = """\
        ps = [(a[:, :, i] @ b[:, :, i].mT / a.shape[-1] ** 0.5).softmax(-1) for i in range(self.h)]
        o = torch.stack([p @ c[:, :, i] for i, p in enumerate(ps)], 2)
        return o.flatten(2) @ self.w_o.weight.T
"""


@pytest.mark.parametrize(
    ("edits", "right", "wrong"),
    [
        ([("** 0.5", "** 0.4")], "the dot products", "the scaled scores"),
        ([("softmax(1)", "sigmoid()")], "the scaled scores", "the attention weights"),
        ([("p, c)", "p, b)")], "the attention weights", "each head's context"),
        (
            [("softmax(1)", "sigmoid()"), ("p, c)", "p, b)")],
            "the scaled scores",
            "the attention weights",
        ),
        (
            [(EINSUM[EINSUM.index("        s = torch") :], PER_HEAD)],
            "the merged heads",
            "the output projection",
        ),
    ],
)
def test_trace_finds_the_first_wrong_step(grade, edits, right, wrong):
    source = EINSUM
    assert grade("04", source).task("MultiHeadAttention").status == "passed"
    for old, new in edits:
        source = source.replace(old, new)
    step = finding(grade("04", source), WrongStep)
    assert (step.last_right.name, step.step.name, step.certain) == (right, wrong, True)


def test_few_kinds_of_value_are_not_called_misplaced():
    def seen(*values):
        return Array([len(values)], np.array(values, "<f8").tobytes())

    def clue(wanted, got):
        result, trace = Observation(label="the result", form="tensor"), [TracedTensor(1, 0, got)]
        return first_wrong_step([Step("it", 0, wanted, [])], trace, result, lambda _: False).clue

    assert clue(seen(1, 2, 3, 4), seen(2, 1, 3, 4)) == "misplaced"
    assert clue(seen(0, 9000, 9000.1, 9000.2), seen(9000, 0, 9000.1, 9000.2)) == ""


def test_trace_claims_no_step_that_it_cannot_see(grade):
    plain = "def sinusoidal_table(n, d): return torch.tensor([[0.5 * p] * d for p in range(n)])"
    assert cause(grade("05", answer("05", add=plain))).step.name == "the finished table"


def means(meaning, **more):
    return Raised, {"meaning": meaning, **more}


U = Untrusted
SLIPS = [
    (
        "03",
        "return exponentials / t",
        "exponentials / t",
        (ReturnsNone, {"function": "softmax_rows"}),
    ),
    ("01", "return q, k, v", "pass", (ReturnsNone, {"function": "QKVProjection.forward"})),
    ("01", "super().__init__()", "", means("no_super_init")),
    ("01", "w_k", "wk", (MissingName, {"name": U("w_k"), "found": [U("wk")]})),
    ("01", "self.w_k(x)", "self.w_kk(x)", means("misspelt", name=U("w_kk"), nearest=U("w_k"))),
    ("01", "self.w_k(x)", "w_k(x)", means("forgot_self", name=U("w_k"))),
    ("02", "def dot_scores", "def dot_score", (MissingName, {"found": [U("dot_score")]})),
    ("02", "    d = q", "\u3000   d = q", (DoesNotParse, {"character": "\u3000"})),
    ("02", "import math", "", means("undefined", name=U("math"))),
    ("02", "k.transpose(-2, -1)", "k", means("product")),
    ("02", "k.transpose(-2, -1)", "k.T", means("dot_t")),
    ("05", "return x + rows", "x += rows\n        return x", (ChangesInput, {})),
    ("06", "x - mean", "x - mean.detach()", (WrongGradient, {"kind": "wrong"})),
    (
        "03",
        "return context, weights",
        "return weights, context",
        (Swapped, {"other": "the weights"}),
    ),
    ("09", "0.044715", "0.04715", (WrongStep, {"step": StepName("the erf or tanh curve")})),
    ("28", "ref_rejected.detach()", "ref_rejected", (WrongGradient, {"kind": "unwanted"})),
    (
        "02",
        "q @ k.transpose(-2, -1)",
        "q @ k.mT + torch.zeros(1)",
        (WrongDtype, {"wanted": "float16"}),
    ),
    ("02", "math.sqrt(d)", "d ^ 0.5", means("caret")),
    ("02", "math.sqrt(d)", "scores ^ 0.5", means("caret")),
    ("02", "math.sqrt(d)", "torch.sqrt(d)", means("number_for_tensor")),
    ("04", "D // n_heads", "D / n_heads", means("float_size")),
    ("04", "context, _ =", "context =", (Misused, {"task": "merge_heads"})),
    (
        "02",
        "    d = q",
        "    raise NotImplementedError\n    d = q",
        (Unwritten, {"has_code": True}),
    ),
    ("11", "nn.ModuleList(", "list(", (WrongParameter, {"kind": "absent_layer"})),
    ("03", ", keepdim=True", "", (Recognised, {"cause": "no_keepdim_at_all"})),
    (
        "05",
        "table(max_len, d_model)",
        "table(max_len, 2.5)",
        (Misused, {"task": "sinusoidal_table"}),
    ),
    ("02", "return q @", "return 3 * q @", (WrongValues, {"pattern": "factor"})),
]


@pytest.mark.parametrize(("choice", "old", "new", "expected"), SLIPS)
def test_everyday_slips(grade, choice, old, new, expected):
    found, (kind, values) = cause(grade(choice, answer(choice, (old, new)))), expected
    assert (type(found), {name: getattr(found, name, None) for name in values}) == (kind, values)


@pytest.mark.parametrize(
    ("choice", "old", "new", "field"),
    [
        ("05", "return x + rows", "x += rows\n        return x", "places"),
        ("06", "centred = x - mean", "centred = x - mean.detach()", "cuts"),
        ("02", "return q @ k.transpose(-2, -1)", "return q @ k", "place"),
        ("02", "return q @ k.transpose(-2, -1)", "retrun q @ k", "place"),
    ],
)
def test_finding_has_the_learners_own_line(grade, choice, old, new, field):
    source = answer(choice, (old, new))
    [place] = (
        found
        if isinstance(found := getattr(cause(grade(choice, source)), field), list)
        else [found]
    )
    assert place.text == source.split("\n")[place.line - 1]
    assert (place.file, place.text.split("#")[0].strip()) == (
        f"{kata(choice).name}.py",
        new.split("\n")[0],
    )


@pytest.fixture(scope="module")
def grade_in_handout(tmp_path_factory):
    """There, no reference can stand in for a task that another one calls."""
    course = Course(
        lay_out(tmp_path_factory.mktemp("handout"), make_handout(COURSE, [kata("03")], True))
    )
    with open_grader(course, PRACTICE) as grader:
        [own] = course.select(["03"])
        yield lambda source: grader.grade(own, solutions() | {own.name: source.encode()})


@pytest.mark.parametrize(
    "edits",
    [
        [("shifted.exp()", "shifted.exp2()")],
        [("sum(dim=-1, keepdim=True)", "sum(dim=-1)"), ("context, weights", "weights, context")],
    ],
)
def test_task_that_calls_a_failing_one_points_to_it(grade_in_handout, edits):
    result = grade_in_handout(answer("03", *edits))
    assert result.task("attention").findings[0] == CallsFailing("softmax_rows")
