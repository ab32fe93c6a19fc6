"""Whatever a file does, it gets a status and a one-line cause, and the rest is still graded."""

import psutil
import pytest
from support import answer, cause, eventually, finding, kata

from grader.verdicts.findings import Ended, WrongValues

LAST_LINE = "    return scores / math.sqrt(d)"


@pytest.fixture(autouse=True)
def short_limit(monkeypatch, grader):
    monkeypatch.setattr(grader.judge, "time_limit", 0.25)


@pytest.mark.parametrize(
    ("code", "status", "kind"),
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
def test_accident(grade, code, status, kind, on_import):
    source = answer("02", add=code) if on_import else answer("02", (LAST_LINE, f"    {code}"))
    result = grade("02", source)
    broken = result.task("scaled_scores")
    assert (result.status, broken.status, broken.cause, broken.score) == (status, status, kind, 0)
    assert len(broken.findings) == 1
    assert result.task("dot_scores").score == (0 if on_import else 5)
    assert grade("02", answer("02")).status == "passed"


def test_task_after_a_crash_is_still_graded(grade):
    result = grade("01", answer("01", ("return weighted + bias", "import os; os._exit(3)")))
    assert [t.status for t in result.tasks] == ["crashed", "passed"]
    assert cause(result) == Ended("died", None, 3)


def test_nothing_of_one_run_reaches_the_next(grade):
    marked = "import torch\nassert not hasattr(torch, 'been_here')\ntorch.been_here = True"
    wrong = answer("02", ("return q @", "return 3 * q @"), add=marked)
    first, second = grade("02", wrong), grade("02", wrong)
    assert first == second
    assert finding(first, WrongValues).amount == pytest.approx(3)


def test_worker_that_was_killed_while_waiting_costs_nothing(grade, grader):
    assert grade("02", answer("02")).status == "passed"
    grader.judge.runner.warm_up([str(kata("02").test_file)])

    def waiting():
        servers = [p for p in psutil.Process().children() if "fork_server" in str(p.cmdline())]
        return [worker for fork_server in servers for worker in fork_server.children()]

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
    assert 100 < len(result.task("scaled_scores").printed.text) <= 2000
