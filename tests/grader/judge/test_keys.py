"""A key is made with as few runs and workers as will give the same result."""

import pytest
from support import COURSE, answer, kata, lay_out, solutions

from grader.course.course import Course
from grader.grading.setup import UNCONFINED_CLASS, open_grader
from grader.judge.compare import first_problem
from grader.judge.keys import reference_job
from grader.judge.reach import Reach
from grader.processes.supply import Supply
from grader.protocol.jobs import VariantsJob

SOLUTION = """
def first(x):
    ### BEGIN SOLUTION
    return x + 1
    ### END SOLUTION

def second(x):
    ### BEGIN SOLUTION
    return x * 2
    ### END SOLUTION
"""
CATALOGUE = '[[mistake]]\nname = "minus"\nedits = [["x + 1", "x - 1"]]\n'
TESTS = """
import pytest
from helper import through_a_helper as renamed
POINTS = {"first": 1, "second": 1}
NAMES = ["first"]

@pytest.fixture
def made(ex): return ex.first(1)

def test_own(ex): getattr(ex, "fir" + "st")(1)
def test_apart(ex): ex.second(1)
def test_direct(ex, n): ex.second(ex.first(n))
def test_fixture(made): pass
def test_helper(ex): renamed(ex)
def test_by_name(ex): getattr(ex, NAMES[0])(1)
"""
NAMES = "test_apart", "test_direct[1 2]", "test_fixture", "test_helper", "private test_by_name"
TASKS = {"test_own": "first", **dict.fromkeys(NAMES, "second")}


@pytest.mark.parametrize(
    ("solution", "more", "left_out"),
    [
        (SOLUTION, "", {"test_apart"}),
        (SOLUTION.replace("x * 2", "first(x) * 2"), "", set()),
        (SOLUTION + "assert first(0)", "", set()),
        (SOLUTION + "ONE = first(0)", "", set()),
        (SOLUTION, "@pytest.fixture(autouse=True)\ndef check(ex): ex.first(0)", set()),
    ],
    ids=["apart", "called", "top level", "constant", "autouse"],
)
def test_every_way_to_a_mistake_counts(tmp_path, solution, more, left_out):
    files = {
        "solutions/ex01_toy.py": solution,
        "solutions/catalogue/01_toy.toml": CATALOGUE,
        "tests/test_ex01_toy.py": TESTS + more,
        "tests/helper.py": "def through_a_helper(ex): ex.first(1)",
    }
    [toy] = Course(lay_out(tmp_path, files)).katas.values()
    assert TASKS.keys() - Reach(toy).tests_of(toy.catalogue.mistake[0], TASKS) == left_out


@pytest.mark.parametrize("choice", ["04", "10"])
def test_a_mistake_passes_the_tests_that_are_left_out(grader, choice):
    judge, one = grader.judge, kata(choice)
    expected, reach, mistakes = judge.key(one).expected, Reach(one), one.catalogue.mistake
    tasks = {test: outcome.task for test, outcome in expected.items()}
    left_out = [tasks.keys() - reach.tests_of(mistake, tasks) for mistake in mistakes]
    only = [f"{number}/{test}" for number, tests in enumerate(left_out) for test in tests]
    job, sources = reference_job(COURSE, one, judge.seed), [m.apply(one.solution) for m in mistakes]
    runs = judge.runner.run_variants(VariantsJob(job.program, job.tests, only, sources))
    assert only
    assert not any(first_problem(expected[test], run[test]) for run in runs for test in run)


def test_a_worker_for_a_key_never_runs_a_submission(monkeypatch):
    served, connect = {}, Supply.connect

    def noting(supply, job):
        connection = connect(supply, job)
        served.setdefault(connection, []).append(job.program.is_for_key)
        return connection

    monkeypatch.setattr(Supply, "connect", noting)
    wrong = answer("02", ("scores / math.sqrt(d)", "scores / math.sqrt(d + 3)"))
    with open_grader(COURSE, UNCONFINED_CLASS) as grader:
        verdict = grader.grade(kata("02"), solutions() | {kata("02").name: wrong.encode()})
    assert verdict.unfinished[0].blame
    assert all(len(set(jobs)) == 1 for jobs in served.values())
    assert any(jobs.count(True) > 2 for jobs in served.values())
