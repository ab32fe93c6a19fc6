"""Load, a pause, a kill from outside or a damaged file changes no mark and no verdict."""

import contextlib
import json
import random
import sys
import time

import psutil
import pytest
from support import (
    answer,
    cause,
    cli,
    doubt,
    environment,
    lay_out,
    needs_confinement,
    students_in,
    write,
)

from grader.processes import clock

GRADE = "class", "grade", "class", "--ex", "2", "--out", "out"


@pytest.fixture
def limit(monkeypatch, grader):
    monkeypatch.setattr(grader.judge, "time_limit", 0.3)


def first_times(count, code, folder):
    """Kata 02, which does this in its first few calls, whichever worker they are in."""
    counted = f"""import os, signal, subprocess, time
    if len(os.listdir({str(folder)!r})) < {count}:
        open(f"{folder}/{{os.getpid()}}", "w").close()
        {code}
    d = q"""
    return answer("02", ("d = q", counted))


@pytest.mark.parametrize(
    ("count", "code"),
    [
        (4, "os.kill(os.getpid(), signal.SIGKILL)"),
        (3, "os.kill(os.getpid(), signal.SIGTERM)"),
        (3, "os.kill(os.getpid(), signal.SIGINT)"),
        (2, "os.kill(os.getppid(), signal.SIGKILL); time.sleep(9)"),
        (1, "os.kill(os.getpid(), signal.SIGSEGV)"),
        (1, "time.sleep(9)"),
        (1, "while True: pass"),
    ],
)
def test_accident_that_does_not_repeat_costs_nothing(grade, limit, tmp_path, count, code):
    assert grade("02", first_times(count, code, tmp_path)).status == "passed"
    assert len(list(tmp_path.iterdir())) == count


def test_pause_uses_no_time(grade, limit, tmp_path):
    pause = (
        "subprocess.run(f'kill -STOP {os.getpid()}; sleep 1; kill -CONT {os.getpid()}', shell=True)"
    )
    source = first_times(1, pause, tmp_path).replace("< 1:", "< 9 and q.shape[-1] and not seen:")
    source = source.replace("        open(f", "        seen.append(1); open(f") + "seen = []"
    assert grade("02", source).status == "passed"
    assert len(list(tmp_path.iterdir())) == 1  # the first worker was waited for


def test_waiting_for_a_core_uses_no_time(grade, limit):
    share_a_core = """
    import os, subprocess, time
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    rivals = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(9)]
    started = time.process_time(), time.monotonic()
    while time.process_time() < started[0] + 0.2: pass
    assert time.monotonic() > started[1] + 1
    for rival in rivals: rival.kill()
    """
    assert grade("02", answer("02", add=share_a_core)).status == "passed"


def test_loading_has_time_of_its_own(grade, limit):
    slow = "import time\nend = time.process_time() + 0.5\nwhile time.process_time() < end: pass"
    assert grade("02", answer("02", add=slow)).status == "passed"


@pytest.mark.parametrize(
    ("code", "is_held"),
    [
        ("time.sleep(9)", True),
        ("os.kill(os.getpid(), signal.SIGSTOP)", True),
        ("os.kill(os.getpid(), signal.SIGKILL)", True),
        ("os._exit(1)", False),
        ("while True: pass", False),
    ],
)
def test_what_the_machine_may_have_caused_is_held(
    grade, limit, monkeypatch, tmp_path, code, is_held
):
    monkeypatch.setattr(clock, "PATIENCE", 0.3 if "STOP" in code else 60)
    result = grade("02", first_times(99, code, tmp_path))
    assert (result.score, doubt(result) == "disturbed") == (5, is_held)


def test_endless_loop_is_found_at_its_line(grade, limit):
    source = answer("02", ("d = q", "while True: pass\n    d = q"))
    line = source.split("while True")[0].count("\n") + 1
    found = cause(grade("02", source))
    assert (found.cause, found.place.line, found.seconds) == ("timeout", line, 0.3)


def test_workspace_that_cannot_be_written(workspace):
    write(workspace, "02", answer("02"))
    (workspace / ".kata").touch()  # this stops even root from writing there
    assert cli("test", "2", cwd=workspace).returncode == 0
    assert "hint 1 of 3" in cli("hint", "3", cwd=workspace).stdout


@needs_confinement
def test_rerun_repeats_what_is_held_or_damaged(workspace):
    codes = {"a": "import time; time.sleep(100)", "b": "while True: pass", "c": answer("02")}
    lay_out(workspace, {f"class/{who}/ex02.py": code for who, code in codes.items()})
    assert "2 graded, 1 held" in cli(*GRADE, cwd=workspace, KATA_TIMEOUT="0.2").stdout
    records = workspace / "out/.state/students"
    record = json.loads((records / "c.json").read_text())
    record["student"]["katas"][0]["score"] = 1
    (records / "c.json").write_text(json.dumps(record))
    cli(*GRADE, cwd=workspace, KATA_TIMEOUT="0.2")
    assert students_in(workspace / "out")["c"]["score"] == 10


@needs_confinement
def test_class_whose_processes_are_paused_and_killed(workspace):
    lay_out(workspace, {f"class/s{i}/ex02.py": answer("02", add=f"N = {i}") for i in range(150)})
    command = [sys.executable, "-P", "-m", "grader", *GRADE, "--jobs", "2"]
    grading, chance = psutil.Popen(command, cwd=workspace, env=environment()), random.Random(0)
    victims = ["worker"] * 12 + ["fork_server", "judge"]
    while victims and grading.poll() is None:
        with contextlib.suppress(psutil.Error, IndexError, ValueError):
            judge = chance.choice([p for p in grading.children() if p.children()])
            [worker] = (fork_server := judge.children()[0]).children()
            worker.suspend()
            time.sleep(0.1)
            {"worker": worker, "fork_server": fork_server, "judge": judge}[victims[0]].kill()
            del victims[0]
        time.sleep(0.01)
    assert (grading.wait(), victims) == (0, [])
    marks = [(s["status"], s["score"]) for s in students_in(workspace / "out").values()]
    assert marks == [("graded", 10)] * 150
