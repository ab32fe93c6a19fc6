"""One example of the words for each kind of finding. Other tests check the findings themselves."""

import re
import typing

import pytest
from support import ROOT

from grader.diagnosis.meanings import PATTERNS
from grader.present import meanings, notices
from grader.present.messages import DOUBTS, lines_of
from grader.present.notices import sentence
from grader.present.secrets import Show
from grader.verdicts import findings as f
from grader.verdicts.places import SUPPLIED, Place
from grader.verdicts.reports import Notice

U = f.Untrusted
LINE, CELL = Place("", 7, "    x = q @ k", "ex02.py"), Place("4", 2, "x = q @ k", "ex02.py")
QUOTE = "\nex02.py:7: x = q @ k"
EXAMPLES = [
    (f.NoFile("ex02.py"), "There is no file ex02.py."),
    (f.UploadProblem("ambiguous", ["a", "b"]), "a and b differ, and either could be meant."),
    (f.UploadProblem("unrecognised", ["a.pdf"]), "A kata is missing, and may be in: a.pdf"),
    (f.UploadProblem("unreadable", ["a.py"], "is empty"), "a.py is empty."),
    (f.UploadProblem("refused", [], "it is huge"), "This submission was not graded: it is huge."),
    (f.NotStarted("f", LINE), "Write f in exercises/ex02.py:7"),
    (f.NotStarted("f", CELL._replace(cell=SUPPLIED)), "No cell defines f."),
    (
        f.DoesNotParse(CELL._replace(text="\u3000x"), "SyntaxError", "", "\u3000"),
        "cell 4, line 2 does not load. SyntaxError: there is a full-width space (U+3000) in the "
        "indentation; retype it with plain characters.\ncell 4, line 2: x",
    ),
    (f.Blocked("03", "02"), "Kata 03 builds on kata 02: finish that first."),
    (f.Fault("It broke."), "It broke."),
    (
        f.OutOfTime("timeout", LINE, 5),
        "ex02.py:7 was still computing after 5 s. Is there an endless loop?",
    ),
    (f.Ended("died", None, -11), "Your code crashed its process (signal SIGSEGV)."),
    (f.Ended("died", None, 3), "Your code ended its process (exit status 3): os._exit?"),
    (f.WaitsForKeys(LINE, False, ""), "ex02.py:7 waits for input(), but tests have no keyboard."),
    (
        f.NotOwnWork(LINE, U("softmax"), False),
        "ex02.py:7 uses the built-in softmax, which is what this kata has you build." + QUOTE,
    ),
    (f.Unwritten(LINE, U("g"), False), "g is not written yet: edit ex02.py:7."),
    (
        f.MissingName("ex02.py", U("Layer"), U("w_k"), [U("wk")], True),
        "Layer has no `w_k`, which the stub asks for. Expected `w_k`, found `wk`.",
    ),
    (f.FailedAssertion(U("")), "An assertion in the test failed."),
    (
        f.Raised(
            "exception",
            LINE,
            U("E"),
            U("no"),
            False,
            "caret",
            U(),
            U(),
            (U("ex01"), 3),
            [(U("q"), [2])],
            CELL,
        ),
        f"In Python, ^ is not a power. Write **.\nex02.py:7 raises E: no{QUOTE}\nThe error arose "
        "further in, at ex01.py:3.\nShapes: q [2]\nCalled from cell 4, line 2: x = q @ k",
    ),
    (f.Misused(LINE, "g"), "Check what line 7 gives to g, which passes alone."),
    (f.Recognised("m", "Oops.", False, False), "Probably: Oops. That does not explain every test."),
    (
        f.Slip("not_called", LINE, "m.eval"),
        "Line 7 names `m.eval`, but never calls it: that takes parentheses." + QUOTE,
    ),
    (f.CallsFailing("g"), "Fix g first: this calls it."),
    (f.ReturnsNone("g", LINE), "g (ex02.py:7) returns None. Add a `return`."),
    (f.FalseFact("It must hold."), "It must hold."),
    (
        f.OverCost("Too big.", 2, LINE, [9]),
        "Too big. It is 2.00 times the limit, mostly from line 7, which makes a tensor of "
        "shape [9]." + QUOTE,
    ),
    (
        f.WrongParameter("tied", "Block", LINE, "b", "a"),
        "In Block, `b` and `a` are one parameter. Each needs its own. (ex02.py:7)",
    ),
    (
        f.ChangesInput("g", [LINE]),
        "g changes its input in place. Make a new tensor instead." + QUOTE,
    ),
    (f.WrongGradient("unwanted", "it", []), "The values are right, but it should not exist."),
    (
        f.WrongStep(f.StepName("b", 2, 3), f.StepName("a"), True, "scaled", 2),
        "Right up to a. The first wrong step: b (2 of 3). Your code has 2 times the right values.",
    ),
    (
        f.WrongStep(f.StepName("b"), None, True, "misplaced"),
        "The first wrong step: b. Your code has its numbers, but in the wrong places.",
    ),
    (
        f.WrongStep(f.StepName("b"), f.StepName("a"), True, "unused"),
        "Right up to a. Your code computes b, but never uses that result.",
    ),
    (f.WrongStep(f.StepName("b"), None, False), "Probably the first wrong step: b."),
    (f.SeenIn("test_it", "g(x [2])"), "Seen in test_it, calling g(x [2])."),
    (f.Swapped("shape", "a", "b"), "Where a should be, your code gives b. Check what goes where."),
    (
        f.WrongShape("it", [2, 3], [3, 2], "swapped"),
        "The shape of it is [2, 3], and should be [3, 2]. The values are right, "
        "but the axes are swapped.",
    ),
    (
        f.WrongForm("it", f.Form("tensor", U()), f.Form("sequence", "2")),
        "For it, expected 2 values and got a tensor.",
    ),
    (
        f.WrongDtype("it", U("float32"), "float16"),
        "The dtype of it is float32, and should be float16.",
    ),
    (f.WrongDevice("it", False), "Expected it on the second device, not on the CPU."),
    (f.NotFinite("it", True), "There is NaN in it: look for an overflow, 0/0 or inf - inf."),
    (
        f.WrongValues("wrong_at", "it", 0, ([0, 1], 1.5, 2), 1, 4, [1, 2]),
        "In it, only indices 1 and 2 of axis 1 (size 4) are wrong; at [0, 1], expected 1.5 and "
        "got 2.",
    ),
]


@pytest.mark.parametrize(
    ("example", "words"), EXAMPLES, ids=[type(e).__name__ for e, _ in EXAMPLES]
)
def test_words(example, words):
    assert "\n".join(lines_of(example, Show())) == words


def test_every_kind_of_finding_has_an_example():
    assert {type(example) for example, _ in EXAMPLES} == set(typing.get_args(f.Finding))


def test_every_meaning_doubt_and_notice_has_its_words():
    assert PATTERNS.keys() <= meanings.MEANINGS.keys()
    assert set(typing.get_args(typing.get_type_hints(f.Doubt)["kind"])) == DOUBTS.keys()
    code = "".join(path.read_text() for path in ROOT.glob("grader/**/*.py"))
    used = set(re.findall(r'(?:Notice|listing)\(\s*"(\w+)"', code))
    assert used == {*notices.SENTENCES, *notices.LISTINGS}


def test_notices():
    kept = Notice("lowered", [{"who": "Ada", "old": "9", "mark": 7.5}] * 2)
    assert sentence(kept).endswith("had: Ada, from 9 to 7.5; Ada, from 9 to 7.5")
    assert "on kata 01-03,07, so" in sentence(
        Notice("nobody_started", ids=["01", "02", "03", "07"])
    )
