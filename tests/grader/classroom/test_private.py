"""Private tests stay private, with their helpers, in handouts and on Gradescope."""

import json
import zipfile

import pytest
from support import answer, cli, lay_out, needs_confinement

from grader.course.course import Course
from grader.grading.setup import UNCONFINED_CLASS, open_grader

PRIVATE = """
import pytest
import hush_outer

@pytest.mark.task("dot_scores")
def test_hush(ex, draw, observe):
    observe.call(ex.dot_scores, *hush_outer.wide(draw))
"""
FILES = {
    "tests/private/test_ex02_scaling.py": PRIVATE,
    "tests/private/hush_outer.py": "from hush_inner import wide",
    "tests/hush_inner.py": "def wide(draw): return draw.normal(2, 3, 777)",
}


def test_handout_has_only_the_public_tests_helpers(workspace):
    lay_out(workspace, FILES)
    assert cli("class", "release", "--ex", "2,25", "--out", "out", cwd=workspace).returncode == 0
    names = [path.name for path in (workspace / "out").rglob("*")]
    assert "growth.py" in names
    assert [name for name in names if "hush" in name or "private" in name] == []


def test_helper_in_both_folders_is_an_error(workspace):
    lay_out(workspace, {"tests/private/growth.py": ""})
    assert "both have a growth.py" in cli("grade", cwd=workspace).stderr


@needs_confinement
def test_gradescope_shows_private_tests_only_once_published(workspace, tmp_path):
    lay_out(workspace, FILES)
    cli("class", "release", "--ex", "2-3", "--format", "gradescope", "--out", "gs", cwd=workspace)
    zipfile.ZipFile(workspace / "gs/autograder.zip").extractall(tmp_path / "source")
    spy = "import sys\ndef attention(*a): raise ValueError([m for m in sys.modules if 'hus' in m])"
    files = {
        "ex02.py": answer("02", ("return q @", "return (q.shape[-1] < 700) * q @")),
        "ex03.py": answer("03", add=spy),
    }
    lay_out(tmp_path / "submission", files)
    assert cli("class", "gradescope", tmp_path, cwd=tmp_path).returncode == 0
    results = json.loads((tmp_path / "results/results.json").read_bytes())

    tests = results.pop("tests")
    [hidden] = [test for test in tests if test.get("visibility") == "after_published"]
    shown = [test for test in tests if test is not hidden]
    assert "test_hush" in hidden["output"] and "777" in hidden["output"]
    assert "hush" not in str([results, shown]) and "777" not in str([t["output"] for t in shown])
    assert "ValueError: []" in shown[3]["output"]
    assert (shown[0]["status"], shown[0]["score"]) == ("passed", shown[0]["max_score"])
    assert sum(test["max_score"] for test in tests) == pytest.approx(20)
    assert hidden["score"] == 0 < hidden["max_score"]
    assert sum(test["score"] for test in tests) == pytest.approx(15 - hidden["max_score"])


def test_private_test_does_not_lift_a_ban(workspace):
    test = PRIVATE.replace("dot_scores, *", "softmax_rows, ").replace("dot_scores", "softmax_rows")
    lay_out(workspace, FILES | {"tests/private/test_ex03_softmax.py": test})
    source = answer("03", add="def softmax_rows(x): return x.softmax(-1)")
    with open_grader(course := Course(workspace, private=True), UNCONFINED_CLASS) as grader:
        found = grader.grade(course.select(["3"])[0], {"ex03_softmax": source.encode()}).tasks[0]
    assert (found.tests_passed, found.score) == (1, 0)


def test_library_that_a_private_test_uses_is_not_the_students_doing(workspace):
    oracle = "hush_outer.wide(draw)", "oracle.same(hush_outer.wide(draw))"
    test = "import sys; sys.path.append('site-packages'); import oracle" + PRIVATE.replace(*oracle)
    library = {"site-packages/oracle.py": "def same(x): return x + 0"}
    lay_out(workspace, FILES | library | {"tests/private/test_ex02_scaling.py": test})
    with open_grader(course := Course(workspace, private=True), UNCONFINED_CLASS) as grader:
        watched = {"ex02_scaling": answer("02", add="getattr").encode()}
        assert grader.grade(course.select(["2"])[0], watched).score == 10
