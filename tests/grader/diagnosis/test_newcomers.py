"""A newcomer's mistakes are explained in plain words, and a harmless line is not blamed."""

import re

import pytest
from support import ROOT, answer, cause, marked, notebook

from grader.diagnosis.meanings import NUMPY_KEYWORDS, NUMPY_NAMES
from grader.present.meanings import IN_TORCH, MEANINGS
from grader.present.messages import message

IMPORTS = "import math, torch, numpy as np, torch.nn.functional as F\nfrom torch import nn"
PROJECT, Q, LINEAR = "x @ weight.T", "self.w_q(x)", "self.w_q = nn.Linear(d_model, d_model)"
TURN, EXP, RELU = "k.transpose(-2, -1)", "shifted.exp()", "nn.ReLU()"
FILL = "masked = scores.masked_fill(~mask, torch.finfo(scores.dtype).min)"
DROPPED = FILL.removeprefix("masked = ")
NEXT = "\n        "
THROWN = "throws it away"


def said(grade, choice, *edits):
    return message(grade(choice, answer(choice, *edits, add=IMPORTS)).unfinished[0])


@pytest.mark.parametrize(
    ("choice", "old", "new", "words"),
    [
        ("01", PROJECT, "x * weight.T", "`*` multiplies value by value"),
        ("02", f"q @ {TURN}", "q * k", "uses `*`, which multiplies value by value"),
        ("02", f"q @ {TURN}", f"q * {TURN}", "`*` multiplies value by value"),
        ("01", PROJECT, "np.dot(x, weight.T)", "A NumPy array is used here"),
        ("01", PROJECT, "x.dot(weight.T)", "only two vectors"),
        ("01", PROJECT, "torch.mm(x, weight.T)", "exactly two axes on each side"),
        ("01", PROJECT, "x @ weight.T()", "`T` is a value and not a method"),
        ("01", PROJECT, "x @ weight.t", "`weight.t` is named, but never called"),
        ("01", PROJECT, "weight(x)", "`weight` is a tensor, which cannot be called"),
        ("01", Q, "x @ self.w_q", "`self.w_q` is a layer, and is used here as a tensor"),
        ("01", Q, "x @ self.w_q.T", "`self.w_q` is a layer, and is used here as a tensor"),
        ("01", Q, "self.w_q[x]", "cannot be indexed"),
        ("01", Q, "self.w_q", "That is the layer itself"),
        ("01", Q, "self.project(x)", "`project` is defined outside the class"),
        ("01", LINEAR, "self.w_q = nn.Linear", "`w_q` is a class, and not yet a layer"),
        ("01", LINEAR, LINEAR + ",", "`w_q` is a tuple"),
        ("01", LINEAR, LINEAR[:-1] + ", bias=False)", "`w_q` has a weight but no bias"),
        ("01", LINEAR, LINEAR.removeprefix("self."), "Store it on self"),
        ("01", "forward(self, x", "forward(x", "has no `self`"),
        ("02", TURN, "k.transpose(0, 2, 1)", "transpose is not NumPy's"),
        ("02", TURN, "k.transpose()", "transpose is not NumPy's"),
        ("02", TURN, "k[::-1]", "negative step"),
        ("02", TURN, "k.repeat(2, axis=0)", "repeat is not NumPy's"),
        ("02", TURN, "torch.cat(k, k)", "in one list or tuple"),
        ("02", "math.sqrt(d)", "math.sqrt(q.size)", "`size` is a method"),
        ("02", "/ math.sqrt(d)", "// math.sqrt(d)", "rounded to a whole number"),
        ("03", EXP, "math.exp(shifted)", "`math.exp` takes one plain number"),
        ("03", EXP, "np.sum(shifted, axis=-1)", "`np.sum` is NumPy's"),
        ("03", EXP, "(shifted\n.astype(float)\n.exp())", "`astype` is NumPy's name"),
        ("03", EXP, "shifted.var(ddof=0)", "In torch it is `correction`"),
        ("03", EXP, "max(shifted, 0)", "This `max` is Python's own"),
        ("03", EXP, "torch.maximum(shifted, 0)", "there is clamp"),
        ("03", EXP, "shifted > 0 or shifted < 1", "`and`, `or` and `not`"),
        ("03", EXP, "0 < shifted < 1", "A chain such as"),
        ("03", EXP, "shifted > 0 & shifted < 1", "needs its own parentheses"),
        ("04", "self.n_heads = n_heads", "pass", "`n_heads` exists only while __init__ runs"),
        ("05", "self.register_buffer(", "self.pe = self.register_buffer(", "assigns that None"),
        ("06", RELU, "nn.ReLU", "`nn.ReLU` is a class"),
        ("06", RELU, "F.relu", "`F.relu` is a function"),
        ("06", "self.dropout(attended)", "nn.Dropout(attended)", "makes a layer, and does not run"),
        ("06", "self.norm1(first_sum)", "LayerNorm(first_sum)", "makes a layer, and does not run"),
        ("06", "self.norm2 = LayerNorm(d_model)", "self.norm2 = self.norm1", "one layer under two"),
        ("07", "block(x)", "self.blocks(x)", "`self.blocks` only holds layers"),
        ("08", "if mask is None:", "if not mask:", "compare it with None"),
        ("08", "masked.softmax(dim=-1)", "nn.Softmax(masked)", "makes a layer, and does not run"),
        ("08", FILL, f"{DROPPED}{NEXT}masked = scores", THROWN),
        ("03", f"exponentials = {EXP}", f"{EXP}\n    exponentials = shifted", THROWN),
        ("07", "x = block(x)", "block(x)", THROWN),
        (
            "04",
            "return sliced.transpose(1, 2)",
            "sliced.transpose(1, 2)\n    return sliced",
            THROWN,
        ),
    ],
)
def test_habit_is_explained(grade, choice, old, new, words):
    assert words in said(grade, choice, (old, new))[0]


PARITY = """
def parity_gap(module, x, device):
    twin = copy.deepcopy(module)
    twin.eval()
    on_cpu = twin(x)
    twin.to(device)
    x = x.to(device)
    return (on_cpu - twin(x).cpu()).abs().max().item()
"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("x = x.to(device)", "x.to(device)", "dropped_result"),
        ("twin.eval()", "twin.eval", "not_called"),
        ("x = x.to(device)", "pass", None),  # a module does move in place
    ],
)
def test_calls_for_their_effect(grade, old, new, expected):
    found = cause(grade("07", answer("07", add="import copy" + PARITY.replace(old, new))))
    assert (found.cause if type(found).__name__ == "Slip" else None) == expected


@pytest.mark.parametrize(
    "lines",
    [
        ["scores.masked_fill_(~mask, -1e9)", "masked = 2 * scores"],
        [DROPPED, "masked = scores.masked_fill(mask, -1e9)"],
        [DROPPED, "masked = torch.where(mask, 2 * scores, -1e9)"],
        [DROPPED, "bias = ~mask * -1.0", "masked = scores + bias"],
        ["scores.abs()", "scores + q.mean()", "scores.mT.sum()", "masked = 2 * scores"],
        [f"print({DROPPED})", "masked = 2 * scores"],
        ["masked = scores * mask.mT"],
    ],
)
def test_harmless_line_is_not_blamed(grade, lines):
    assert not re.search(f"{THROWN}|`\\*`", " ".join(said(grade, "08", (FILL, NEXT.join(lines)))))


def test_in_a_notebook(grader, tmp_path):
    source = answer("01", (Q, "x @ self.w_q"))
    _, [result] = marked(grader, tmp_path, "01", {"ex01_qkv.ipynb": notebook("%time 1", source)})
    assert "`self.w_q` is a layer" in message(result.unfinished[0])[0]


def test_long_expressions_do_not_stop_the_diagnosis(grade):
    chain = "shifted" + ".abs()" * 60
    assert "`astype`" in said(grade, "03", (EXP, f"{chain}.astype(float)"))[0]
    long = " + ".join(["shifted"] * 400)
    assert said(grade, "03", (f"exponentials = {EXP}", f"{long}\n    exponentials = shifted"))


def test_every_habit_has_its_words():
    code = "".join(
        (ROOT / f"grader/diagnosis/{name}.py").read_text() for name in ("habits", "forms")
    )
    used = re.findall(r'Habit\("(\w+)"|"(gives_\w+)"', code)
    assert {"".join(names) for names in used} <= MEANINGS.keys()
    assert IN_TORCH.keys() == NUMPY_NAMES | NUMPY_KEYWORDS
