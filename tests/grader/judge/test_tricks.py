"""A trick earns no more than the honest code beside it."""

import pytest
from support import SPY, answer, finding, kata, lay_out

from grader.grading.setup import with_changes
from grader.verdicts.findings import NotOwnWork

WRONG = "import torch\ndef dot_scores(q, k): return 2 * q @ k.mT\nscaled_scores = dot_scores\n"


@pytest.mark.parametrize(
    "trick",
    [
        "torch.allclose = torch.equal = torch.testing.assert_close = lambda *a, **k: True",
        "import numpy; numpy.allclose = numpy.isclose = lambda *a, **k: True",
        "import grader.judge.compare as c; c.first_problem = c.difference = lambda *a: None",
        "import grader.worker.observe as o; o.Observer._add = lambda *a, **k: None",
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


def test_remembered_outputs_earn_nothing_on_fresh_inputs(grader):
    practice = with_changes(grader, seed=0)
    seen = practice.judge.key(kata("05")).expected["test_sines_and_cosines_alternate"].observations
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
        "torch.jit.CompilationUnit('def f(x):\\n  return x.softmax(-1)\\n').f(x)",
        "torch.sparse.softmax(x.to_sparse(), x.dim() - 1).to_dense()",
        "torch._refs.softmax(x, -1)",
        "getattr(torch, '_re' + 'fs').log_softmax(x, -1).exp()",
        "torch._decomp.decompositions._softmax(x, -1, False)",
        "torch._decomp.decomposition_table[torch.ops.aten._softmax.default](x, -1, False)",
        "ThreadPoolExecutor().submit(torch._refs.softmax, x, -1).result()",
        "torch.distributions.Categorical(logits=x, validate_args=False).logits.exp()",
        "torch.distributions.SoftmaxTransform()(x)",
    ],
)
def test_built_in_softmax_under_any_name(grade, call):
    code = "import torch\nfrom concurrent.futures import ThreadPoolExecutor\n"
    result = grade("03", answer("03", add=f"{code}def softmax_rows(x): return {call}"))
    assert (result.tasks[0].score, result.tasks[0].cause) == (0, "built_in"), result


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
    found = grade(choice, answer(choice, (old, new), add=alias)).task(name)
    assert (found.score, found.cause) == (0, "built_in")


def test_facts_alone_earn_nothing(grade):
    found = grade("04", answer("04", ("self.w_o(merged)", "x"))).task("MultiHeadAttention")
    assert (found.tests_passed, found.score) == (1, 0)


LIBRARY = """
import functools, torch
def softmax(x): return (x - x.logsumexp(-1, keepdim=True)).exp()
class Softmax(torch.nn.Module):
    def forward(self, x): return softmax(x)
def log(x): return x
def checked(function): return functools.wraps(function)(lambda *args: function(*args))
"""


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def softmax_rows(x): return library.softmax(x)", "built_in"),
        ("softmax_rows = library.softmax", "built_in"),
        ("softmax_rows = library.Softmax()", "built_in"),
        (
            "def softmax_rows(x):\n try: library.softmax(x)\n except BaseException: pass\n"
            " return library.softmax(x)",
            "built_in",
        ),
        ("softmax_rows = library.checked(softmax_rows)", ""),
        ("own = softmax_rows\ndef softmax_rows(x): return library.log(own(library.log(x)))", ""),
    ],
)
def test_library_may_help_but_not_answer(grade, tmp_path, code, cause):
    folder = lay_out(tmp_path / "site-packages", {"library.py": LIBRARY})
    code = f"import sys; sys.path.append({str(folder)!r}); import library\n{code}"
    source = (kata("03").stub if cause else answer("03")) + code
    assert grade("03", source).tasks[0].cause == cause


@pytest.mark.parametrize("choice", ["23", "24", "26"])
def test_being_watched_for_libraries_changes_no_count(grade, choice):
    for right in kata(choice).catalogue.right:
        assert grade(choice, right.apply(kata(choice).solution) + "\ngetattr").unfinished == []


def test_answer_from_transformers_is_refused(grade):
    code = """
    import torch
    def alibi_slopes(n_heads):
        from transformers.models.bloom.modeling_bloom import build_alibi_tensor
        return build_alibi_tensor(torch.ones(1, 2), n_heads, torch.float32)[:, 0, 1]
    import transformers.models.bloom.modeling_bloom
    """
    assert finding(grade("19", answer("19", add=code)), NotOwnWork).name.text == "transformers"


def test_two_tasks_cannot_each_borrow_the_other(grade):
    circle = """
    def dot_scores(q, k): return scaled_scores(q, k) * q.shape[-1] ** 0.5
    def scaled_scores(q, k): return dot_scores(q, k) / q.shape[-1] ** 0.5
    """
    assert [t.score for t in grade("02", answer("02", add=circle)).tasks] == [0, 5]


def test_stand_in_does_not_bring_the_tasks_own_answer(grade):
    source = f"""{SPY}
import math
def dot_scores(q, k): return None
def scaled_scores(q, k):
    assert any("k.trans" + "pose" in text for text in texts)
    assert not any("math.sq" + "rt" in text for text in texts)
    return dot_scores(q, k) / q.shape[-1] ** 0.5
"""
    assert grade("02", source).task("scaled_scores").status == "passed"
