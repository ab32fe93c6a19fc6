"""Text from a worker that held a secret is never shown, and withholding it changes no finding."""

import pytest
from support import SPY, answer, finding, kata

from grader.present.results import grade_json
from grader.present.secrets import Show
from grader.verdicts.findings import Untrusted, WrongParameter


@pytest.mark.parametrize(
    "leak",
    [
        "print(text); return q",
        "raise RuntimeError(text)",
        "raise type(text.replace('\\n', ' '), (Exception,), {})()",
        "return text",
        "raise AttributeError(f\"has no attribute '{text[2:11]}'\")",
        "raise ModuleNotFoundError(f\"No module named '{text[2:11]}'\")",
        "raise PermissionError(text)",
        "import grader.worker.signals as s; raise s.Missing('A.' + text[2:], text.split())",
        "import grader.worker.signals as s; raise s.UsedBuiltIn(text)",
        "import grader.worker.signals as s; raise s.UsedLibrary(text)",
    ],
)
@pytest.mark.parametrize("borrowed", ["an earlier kata", "an earlier task"])
def test_borrowed_reference_does_not_leak(grader, monkeypatch, leak, borrowed):
    source = f"""{SPY}
text = "".join(t[t.index(word) :] for t in texts if (word := "k.trans" + "pose") in t)
def dot_scores(q, k): return None
def scaled_scores(q, k):
    dot_scores(q, k)
    {leak}
softmax_rows = lambda q: scaled_scores(q, q)
"""
    choice = "03" if borrowed == "an earlier kata" else "02"
    source = "from . import ex02_scaling\n" * (choice == "03") + source

    def leaks():
        return "transpose" in grade_json(
            0, [grader.grade(kata(choice), {kata(choice).name: source.encode()})]
        )

    assert not leaks()
    monkeypatch.setattr(grader, "keeps_secrets", False)
    assert leaks(), "so this would pass without the rule"


def test_borrowed_layer_is_not_reported_as_missing(grader):
    source = answer("06", ("self.norm2 = LayerNorm(d_model)", "self.norm2 = self.norm1"))
    verdict = grader.grade(kata("06"), {kata("06").name: source.encode()})
    found = finding(verdict, WrongParameter)
    assert verdict.task("TransformerBlock").known_words is not None
    assert (found.kind, found.name, found.other) == ("tied_layers", "norm2", "norm1")


def test_only_names_that_the_student_knows_are_shown():
    show = Show(frozenset(["attention", "w_q"]))
    texts = "attention.w_q", "ValueError", "float16", "w_o", "attention w_q", "w_q." * 7 + "w_q"
    assert [show(Untrusted(text)) for text in texts] == [*texts[:3], "?", "?", "?"]
