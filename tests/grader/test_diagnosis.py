"""Red says why."""

import ast
import re

import numpy as np
import pytest
from support import COURSE, answer, kata, lay_out, solutions, task

from grader.classroom.handout import make_handout
from grader.course.katas import Course
from grader.judge.grader import Grader
from grader.judge.steps import find_divergence
from grader.judge.store import Store
from grader.report.terminal import Terminal
from grader.run.records import Array, Made, Observation, Step
from grader.run.runner import Runner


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
        assert mistake.message in grade(kata.id, PRODUCT + restyled).message, mistake.name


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
    ("edits", "right", "wrong", "line"),
    [
        ([("** 0.5", "** 0.4")], "the dot products (line 11)", "the scaled scores", 12),
        ([("softmax(1)", "sigmoid()")], "the scaled scores (line 12)", "the attention weights", 13),
        ([("p, c)", "p, b)")], "the attention weights (line 13)", "each head's context", 14),
        (
            [("softmax(1)", "sigmoid()"), ("p, c)", "p, b)")],
            "the scaled scores (line 12)",
            "the attention weights",
            13,
        ),
        (
            [(EINSUM[EINSUM.index("        s = torch") :], PER_HEAD)],
            "the merged heads (line 13)",
            "the output projection",
            13,
        ),
    ],
)
def test_trace_finds_the_first_wrong_step(grade, edits, right, wrong, line):
    source = EINSUM
    assert task(grade("04", source), "MultiHeadAttention").status == "passed"
    for old, new in edits:
        source = source.replace(old, new)
    found = task(grade("04", source), "MultiHeadAttention")
    assert f"Right up to {right}" in found.message
    assert f"ex04_heads.py:{line}:" in found.message
    assert wrong in found.message


def test_trace_quotes_the_wrong_line_and_not_a_right_one(grade):
    edit = "turned_q = rope(q, start,", "turned_q = rope(q, start + 0.5,"
    assert re.search(
        r"py:\d+: turned_q =", task(grade("21", answer("21", edit)), "LlamaAttention").message
    )


def test_few_kinds_of_value_are_not_called_misplaced():
    def seen(*values):
        return Array([len(values)], np.array(values, "<f8").tobytes())

    def says(wanted, got):
        result = Observation(label="the result", form="a tensor")
        return find_divergence([Step("it", 0, wanted, [])], [Made(1, 0, got)], result).text

    assert "wrong places" in says(seen(1, 2, 3, 4), seen(2, 1, 3, 4))
    assert "wrong places" not in says(seen(0, 9000, 9000.1, 9000.2), seen(9000, 0, 9000.1, 9000.2))


def test_trace_claims_no_step_that_it_cannot_see(grade):
    plain = "def sinusoidal_table(n, d): return torch.tensor([[0.5 * p] * d for p in range(n)])"
    assert "angles" not in grade("05", answer("05", add=plain)).message


@pytest.mark.parametrize(
    ("choice", "old", "new", "cause", "words"),
    [
        (
            "03",
            "return exponentials / t",
            "exponentials / t",
            "returns_none",
            r"py:\d+\) returns None",
        ),
        ("01", "return q, k, v", "pass", "returns_none", "QKVProjection.forward .* returns None"),
        ("01", "super().__init__()", "", "exception", r"Call super\(\).__init__\(\)"),
        ("01", "w_k", "wk", "missing_name", "Expected `w_k`, found `wk`"),
        ("01", "self.w_k(x)", "self.w_kk(x)", "exception", "`w_kk`, but .* is `w_k`"),
        ("01", "self.w_k(x)", "w_k(x)", "exception", "mean `self.w_k`"),
        ("02", "def dot_scores", "def dot_score", "missing_name", "found `dot_score`"),
        ("02", "    d = q", "\u3000   d = q", "syntax_error", "full-width space .* indentation"),
        ("02", "import math", "", "exception", "`math` is used, but never"),
        ("02", "k.transpose(-2, -1)", "k", "exception", r"Shapes: q \[.*\], k \["),
        ("02", "k.transpose(-2, -1)", "k.T", "exception", "reverses every axis"),
        ("05", "return x + rows", "x += rows\n        return x", "in_place", r"py:\d+: x \+= rows"),
        ("06", "x - mean", "x - mean.detach()", "gradient", r"py:\d+: centred = x - mean.detach"),
        ("03", "return context, weights", "return weights, context", "shape", "gives the weights"),
        ("09", "0.044715", "0.04715", "step", "first wrong step: the erf or tanh curve"),
        ("28", "ref_rejected.detach()", "ref_rejected", "gradient", "should not exist"),
        (
            "02",
            "q @ k.transpose(-2, -1)",
            "q @ k.mT + torch.zeros(1)",
            "dtype",
            "should be float16",
        ),
        ("02", "math.sqrt(d)", "d ^ 0.5", "exception", "not a power"),
        ("02", "math.sqrt(d)", "scores ^ 0.5", "exception", "not a power"),
        ("02", "math.sqrt(d)", "__import__('torch').sqrt(d)", "exception", "math module"),
        ("04", "D // n_heads", "D / n_heads", "exception", "Divide with //"),
        ("04", "context, _ =", "context =", "exception", r"(?s)a tuple.*Called from .*merge_heads"),
        ("02", "    d = q", "    raise NotImplementedError\n    d = q", "unwritten", "Delete that"),
        ("02", "return q @", "retrun q @", "syntax_error", r"py:\d+: retrun q @"),
        ("11", "nn.ModuleList(", "list(", "parameters", "nn.ModuleList"),
        ("03", ", keepdim=True", "", "no_keepdim_at_all", "keepdim"),
        (
            "05",
            "sinusoidal_table(max_len, d_model)",
            "sinusoidal_table(max_len, 2.5)",
            "exception",
            r"^Check what line \d+ gives to sinusoidal_table",
        ),
        ("02", "return q @", "return 3 * q @", "values", "3 times what it should be"),
    ],
)
def test_everyday_slips(grade, choice, old, new, cause, words):
    result = grade(choice, answer(choice, (old, new)))
    first = next(task for task in result.tasks if task.message)
    assert (first.cause, bool(re.search(words, first.message))) == (cause, True), first.message


@pytest.fixture(scope="module")
def grade_in_handout(tmp_path_factory):
    """There, no reference can stand in for a task that another one calls."""
    course = Course(
        lay_out(tmp_path_factory.mktemp("handout"), make_handout(COURSE, [kata("03")], True))
    )
    with Runner(course.root) as runner:
        grader, [own] = Grader(course, runner, Store()), course.select(["03"])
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
    assert task(result, "attention").message.startswith("Fix softmax_rows first")


@pytest.mark.parametrize("width", [40, 80])
def test_verdict_fits_one_screen_and_is_inert(grade, width):
    noise = (
        r"print('\x1b[2J漢字' * 99 + '\n' * 3 + 'a\n' * 99); raise ValueError('\x1b]0;x\a' * 999)"
    )
    result = grade("04", answer("04", ("B, T, D = x.shape", noise)))
    lines = Terminal(width).verdict(result).splitlines()
    assert len(lines) < 30
    assert all(line.isprintable() for line in lines)
    assert max(len(line) + line.count("漢字") * 2 for line in lines) <= width
    assert "Your code printed:" in lines
