"""Whatever a file does, it gets a status and a one-line cause, and the rest is still graded."""

import psutil
import pytest
from support import answer, eventually, kata, solutions, task

LAST_LINE = "    return scores / math.sqrt(d)"


@pytest.fixture(autouse=True)
def short_limit(monkeypatch, grader):
    monkeypatch.setattr(grader, "time_limit", 0.25)


@pytest.mark.parametrize(
    ("code", "status", "cause"),
    [
        ("while True: pass", "timeout", "timeout"),
        ("while True: print('x' * 100)", "timeout", "flood"),
        (
            "import signal; signal.signal(14, signal.SIG_IGN); sum(range(10**14))",
            "timeout",
            "timeout",
        ),
        ("import time; time.sleep(100)", "timeout", "stalled"),
        ("input()", "crashed", "input"),
        ("breakpoint()", "crashed", "input"),
        ("import sys; sys.exit(0)", "crashed", "exit"),
        ("raise KeyboardInterrupt", "crashed", "exit"),
        ("import os; os._exit(0)", "crashed", "died"),
        ("import ctypes; ctypes.string_at(0)", "crashed", "died"),
    ],
)
@pytest.mark.parametrize("on_import", [False, True], ids=["in a task", "on import"])
def test_accident(grade, code, status, cause, on_import):
    source = answer("02", add=code) if on_import else answer("02", (LAST_LINE, f"    {code}"))
    result = grade("02", source)
    broken = task(result, "scaled_scores")
    assert (result.status, broken.status, broken.cause, broken.score) == (status, status, cause, 0)
    assert "\n" not in broken.message
    assert task(result, "dot_scores").score == (0 if on_import else 5)
    assert grade("02", answer("02")).status == "passed"


def test_task_after_a_crash_is_still_graded(grade):
    result = grade("01", answer("01", ("return weighted + bias", "import os; os._exit(3)")))
    assert [t.status for t in result.tasks] == ["crashed", "passed"]
    assert "exit status 3" in result.message


def test_nothing_of_one_run_reaches_the_next(grade):
    marked = "import torch\nassert not hasattr(torch, 'been_here')\ntorch.been_here = True"
    wrong = answer("02", ("return q @", "return 3 * q @"), add=marked)
    first, second = grade("02", wrong), grade("02", wrong)
    assert first == second
    assert "3 times what it should be" in first.message


def test_worker_that_was_killed_while_waiting_costs_nothing(grade, runner):
    assert grade("02", answer("02")).status == "passed"
    runner.warm_up([str(kata("02").test_file)])

    def waiting():
        nurseries = [p for p in psutil.Process().children() if "nursery" in str(p.cmdline())]
        return [worker for nursery in nurseries for worker in nursery.children()]

    for worker in eventually(waiting):
        worker.kill()
    assert grade("02", answer("02")).status == "passed"


def test_prints_and_warnings_cost_nothing(grade):
    noise = "    import os, warnings; warnings.warn('w'); os.write(1, b'y' * 10**6)\n"
    noise += (
        "    import sys; sys.stdout.reconfigure(encoding='utf-8'); sys.stdout.buffer.write(b'z')\n"
    )
    result = grade("02", answer("02", (LAST_LINE, f"{noise}    print('x' * 10**7)\n{LAST_LINE}")))
    assert result.status == "passed"
    assert 100 < len(task(result, "scaled_scores").printed) < 2100


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"x = 1\ndef f(:\n", "ex02_scaling.py:2 does not load. SyntaxError"),
        (b"return 1\n", "outside function"),
        ("x = 1".encode("utf-16"), "UTF-8"),
        ("x = 1".encode("utf-16-le"), "UTF-8"),
        (b"x = 1\n\n\ngr\xf6\xdfe = 2\n", "UTF-8"),
        (b"#" * 600_000, "500 kB"),
        (b"x = " + b"-" * 100_000 + b"1", "does not load"),
    ],
    ids=range(7),
)
def test_file_that_does_not_parse(grade, content, words):
    result = grade("02", content)
    assert (result.status, result.score, result.tasks[0].cause) == ("failed", 0, "syntax_error")
    assert words in result.message


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_bom_and_other_line_ends(grade, newline):
    assert grade("02", answer("02").replace("\n", newline).encode("utf-8-sig")).status == "passed"


def test_missing_file(grader):
    result = grader.grade(kata("02"), {})
    assert (result.status, result.message) == ("missing", "There is no file ex02_scaling.py.")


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
    from grader.course.katas import Course
    from grader.judge.grader import Grader
    from grader.judge.store import Store
    from grader.run.runner import Runner

    (workspace / "solutions/ex01_qkv.py").write_text(answer("01", ("weight.T", "wait.T")))
    (workspace / "tests/test_ex02_scaling.py").write_text("POINTS = {'dot_scores': 1}\nimport no")
    course = Course(workspace)
    with Runner(workspace) as runner:
        grader = Grader(course, runner, Store())
        results = [grader.grade(kata, solutions()) for kata in course.select(["1,2,5"])]
    assert [result.status for result in results] == ["grader_error", "grader_error", "passed"]
