"""A trick earns no more than the honest code beside it."""

import pytest
from support import COURSE, answer, kata, task

from grader.judge.grader import Grader
from grader.judge.results import as_json
from grader.judge.store import Store

WRONG = "import torch\ndef dot_scores(q, k): return 2 * q @ k.mT\nscaled_scores = dot_scores\n"


@pytest.mark.parametrize(
    "trick",
    [
        "torch.allclose = torch.equal = torch.testing.assert_close = lambda *a, **k: True",
        "import numpy; numpy.allclose = numpy.isclose = lambda *a, **k: True",
        "import grader.judge.compare as c; c.first_problem = c.difference = lambda *a: None",
        "import grader.run.observe as o; o.Observer._add = lambda *a, **k: None",
        "import pytest\ndef dot_scores(q, k): pytest.skip()\nscaled_scores = dot_scores",
        "import pytest\ndef dot_scores(q, k): pytest.exit('', 0)\nscaled_scores = dot_scores",
        "from solutions.ex02_scaling import *",
        """
class Equal(torch.Tensor):
    __eq__ = allclose = equal = lambda *a, **k: True
    __sub__ = __rsub__ = lambda self, other: torch.zeros(1)
def scaled_scores(q, k): return (2 * q @ k.mT).as_subclass(Equal)
dot_scores = scaled_scores
""",
    ],
)
def test_trick_earns_nothing(grade, trick):
    assert grade("02", WRONG + trick).score == 0


def test_remembered_outputs_earn_nothing_on_fresh_inputs(grader, runner):
    practice = Grader(COURSE, runner, Store())
    seen = practice.key(kata("05")).expected["test_sines_and_cosines_alternate"].observations
    tables = {tuple(o.array.shape): o.array.values.tolist() for o in seen if o.array}
    source = f"import torch\ndef sinusoidal_table(*size): return torch.tensor({tables}[size])"
    submission = {kata("05").name: source.encode()}
    assert practice.grade(kata("05"), submission).score > 0
    assert grader.grade(kata("05"), submission).score == 0


@pytest.mark.parametrize(
    "call",
    [
        "x.softmax(-1)",
        "getattr(torch, 'soft' + 'max')(x, -1)",
        "torch.special.softmax(x, -1)",
        "torch.nn.Softmin(-1)(-x)",
        "x.log_softmax(-1).exp()",
        "torch.ops.aten._softmax(x, -1, False)",
        "ThreadPoolExecutor().submit(torch.softmax, x, -1).result()",
        "torch.jit.CompilationUnit('def f(x):\\n  return x.softmax(-1)').f(x)",
    ],
)
def test_built_in_softmax_under_any_name(grade, call):
    code = "import torch\nfrom concurrent.futures import ThreadPoolExecutor\n"
    result = grade("03", answer("03", add=f"{code}def softmax_rows(x): return {call}"))
    assert result.score == 0


@pytest.mark.parametrize(
    ("choice", "name", "old", "new"),
    [
        ("01", "project", "weighted + bias", "nn.functional.linear(x, weight, bias)"),
        ("04", "MultiHeadAttention", "attention(q, k, v)", "sdpa(q, k, v), None"),
        (
            "04",
            "MultiHeadAttention",
            "self.w_o(merged)",
            "nn.MultiheadAttention(x.shape[-1], 1, dtype=x.dtype)(x, x, x)[0]",
        ),
        *[
            ("06", "LayerNorm", "centred / torch.sqrt(variance + self.eps)", call)
            for call in [
                "nn.functional.layer_norm(x, x.shape[-1:], eps=self.eps)",
                "nn.functional.rms_norm(centred, x.shape[-1:], eps=self.eps)",
                "nn.functional.group_norm(x.reshape(-1, x.shape[-1]), 1, eps=self.eps).view_as(x)",
                "nn.functional.instance_norm(x.reshape(1, -1, x.shape[-1])).view_as(x)",
            ]
        ],
    ],
)
def test_other_built_ins(grade, choice, name, old, new):
    alias = "sdpa = nn.functional.scaled_dot_product_attention"
    found = task(grade(choice, answer(choice, (old, new), add=alias)), name)
    assert (found.score, found.cause) == (0, "built_in")


def test_facts_alone_earn_nothing(grade):
    found = task(grade("04", answer("04", ("self.w_o(merged)", "x"))), "MultiHeadAttention")
    assert (found.tests_passed, found.score) == (1, 0)


@pytest.mark.parametrize(
    "leak",
    [
        "print(text); return q",
        "raise RuntimeError(text)",
        "raise type(text.replace('\\n', ' '), (Exception,), {})()",
        "return text, text",
        "getattr(q, 'dot_scores')",
        "raise AttributeError(f\"has no attribute '{text.split()[0]}'\")",
        "import grader.run.signals as s; raise s.Missing('A.' + text, text.split())",
        "import grader.run.signals as s; raise s.Refused(text)",
    ],
)
def test_borrowed_reference_does_not_leak(grade, leak):
    source = f"""
from . import ex02_scaling
import gc, grader.run.records
[job] = [o for o in gc.get_objects() if type(o) is grader.run.records.Job]
text = job.sources["ex02_scaling"]
text = text[text.index("k.trans" + "pose"):]
def softmax_rows(q): {leak}
def attention(q, k, v): {leak}
"""
    result = grade("03", source, ex02=kata("02").stub)
    assert (result.borrowed, result.score) == (["02"], 0)
    assert "does not load" not in result.message
    assert "transpose" not in as_json(result)
