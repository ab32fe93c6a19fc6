"""Every file gets a verdict, and every purpose the confinement that it needs."""

import pytest
from support import answer, cause, doubt, kata, solutions

from grader.course.course import Course
from grader.errors import KataError
from grader.grading import setup
from grader.grading.setup import (
    CLASS,
    GRADESCOPE,
    NOBODY,
    OWN_GRADE,
    PRACTICE,
    choose_confinement,
    open_grader,
)
from grader.verdicts.findings import DoesNotParse, Fault, NoFile


@pytest.mark.parametrize(
    ("content", "line", "held"),
    [
        (b"x = 1\ndef f(:\n", 2, None),
        (b"return 1\n", 1, None),
        (b"print(f'{x}'\n", 1, None),
        ("x = 1".encode("utf-16"), 0, "not_utf8"),
        ("x = 1".encode("utf-16-le"), 0, "not_utf8"),
        (b"x = 1\n\n\ngr\xf6\xdfe = 2\n", 0, "not_utf8"),
        (b"#" * 600_000, 0, None),
        (b"x = " + b"-" * 100_000 + b"1", 0, None),
    ],
    ids=range(8),
)
def test_file_that_does_not_parse(grade, content, line, held):
    result = grade("02", content)
    assert (result.status, result.score, type(cause(result))) == ("failed", 0, DoesNotParse)
    assert (cause(result).place.line, doubt(result)) == (line, held)


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_bom_and_other_line_ends(grade, newline):
    assert grade("02", answer("02").replace("\n", newline).encode("utf-8-sig")).status == "passed"


def test_missing_file(grader):
    result = grader.grade(kata("02"), {})
    assert (result.status, cause(result)) == ("missing", NoFile("ex02_scaling.py"))


def test_half_written_kata(grade):
    result = grade("02", kata("02").stub + "\ndef dot_scores(q, k):\n    return q @ k.mT\n")
    assert [(t.status, t.score) for t in result.tasks] == [("passed", 5), ("not_started", 0)]


@pytest.mark.parametrize("broken", [kata("02").stub, "oops(", answer("02", ("sqrt", "exp"))])
def test_bug_in_a_prerequisite_costs_once(grade, broken):
    result = grade("04", answer("04"), ex02=broken)
    assert (result.status, result.borrowed) == ("passed", ["02"])


def test_own_prerequisite_is_used_when_it_is_right(grade):
    own = answer("02", add="MINE = 1")
    for spelling in "from .ex02_scaling", "from ex02_scaling", "from exercises.ex02_scaling":
        result = grade("03", answer("03", add=f"{spelling} import MINE"), ex02=own)
        assert (result.status, result.borrowed) == ("passed", [])


def test_broken_reference_is_the_graders_fault(workspace):
    (workspace / "solutions/ex01_qkv.py").write_text(answer("01", ("weight.T", "wait.T")))
    (workspace / "tests/test_ex02_scaling.py").write_text("POINTS = {'dot_scores': 1}\nimport no")
    with open_grader(course := Course(workspace), PRACTICE) as grader:
        results = [grader.grade(kata, solutions()) for kata in course.select(["1,2,5"])]
    assert [result.score for result in results] == [None, None, 10]
    assert isinstance(cause(results[0]), Fault)


def test_each_purpose_where_nothing_can_be_confined(monkeypatch):
    monkeypatch.setattr(setup, "why_not_confinable", lambda: "no")
    monkeypatch.setattr(setup.os, "geteuid", lambda: 0)
    assert choose_confinement(PRACTICE) == (None, "")
    assert choose_confinement(OWN_GRADE) == (None, "no")
    assert choose_confinement(GRADESCOPE)[0].user == NOBODY
    with pytest.raises(KataError, match="--unconfined"):
        choose_confinement(CLASS)
