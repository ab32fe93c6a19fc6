"""The search runs changed code. That costs no score, harms no file, and gives away no answer."""

import json

import pytest
from support import (
    COURSE,
    answer,
    cli,
    kata,
    lay_out,
    needs_confinement,
    students_in,
    write,
)

from grader.blame import trials
from grader.classroom.release.formats import release_folder
from grader.present.results import grade_json

WRONG = answer("04", ("attention(q, k, v)", "attention(q, k, k)"))
LINE = next(n for n, line in enumerate(WRONG.split("\n"), 1) if "(q, k, k)" in line)


def scaling(line, top=""):
    """It is wrong in a way that takes the whole search, and runs `line` on the way."""
    return f"""import torch
{top}
def dot_scores(q, k):
    return q @ k.mT
def scaled_scores(q, k):
    {line}
    return dot_scores(q, k).sin()
"""


@pytest.mark.parametrize(
    "writing",
    [
        "open(path, 'w').close()",
        "torch.save(0, path)",
        "os.remove(path) if os.path.exists(path) else 0",
    ],
)
def test_changed_code_touches_no_file(grade, tmp_path, writing):
    others = {f"run{number}": "kept" for number in (0, 1, 2, 4)}
    lay_out(tmp_path, others)
    helper = f"""import os
def note(run):
    path = {str(tmp_path / "run")!r} + str(run)
    {writing}
    return 1"""
    assert grade("02", scaling("q = q * note(3)", helper)).explained.blame
    assert {
        f.name: f.read_text("latin-1") for f in tmp_path.iterdir() if f.name != "run3"
    } == others


@pytest.mark.parametrize(
    "tampering",
    [
        "flow.events.append(Event(10**6, 0, 0, 0))",
        "flow.callers.clear()",
        "os._exit(0)",
    ],
)
def test_flow_that_is_tampered_with_costs_nothing(grader, tampering):
    top = "import gc, os\nfrom grader.protocol.flow import Event, Flow"
    line = f"for flow in [o for o in gc.get_objects() if type(o) is Flow and o.events]: {tampering}"
    work = {kata("02").name: scaling(line, top).encode()}
    plain, blamed = (grader.grade(kata("02"), work, blame) for blame in (False, True))
    assert (blamed.status, blamed.score) == (plain.status, plain.score) == ("failed", 5)


def test_search_of_slow_code_ends(grade, monkeypatch):
    monkeypatch.setattr(trials, "PATIENCE", 0.0)
    assert grade("04", WRONG).explained.blame.basis == "flow"


def test_right_values_reach_no_message(grader, monkeypatch):
    """The worker that is given them is asked for nothing but whether a change helps."""
    given = "any(type(o) is Edit and o.given for o in gc.get_objects())"
    line = f"if {given}: print('leak'); raise OSError('leak')"
    source = scaling(line, "import gc\nfrom grader.protocol.jobs import Edit")
    source = source.replace("return q @ k.mT", f"{line}\n    return (q @ k.mT).cos()")
    verdict = grader.grade(kata("02"), {kata("02").name: source.encode()})
    results = json.loads(grade_json(0, [verdict]))["katas"][0]["tasks"]
    assert all(task["lines"] for task in results)
    assert not any(
        task["printed"] or task["cause"] == "exception" or "raises" in task["message"]
        for task in results
    )


@needs_confinement
def test_lines_in_a_class_run(workspace):
    lay_out(workspace, {"class/a/ex04_heads.py": WRONG})
    assert (
        cli("class", "grade", "class", "--ex", "04", "--out", "out", cwd=workspace).returncode == 0
    )
    tasks = students_in(workspace / "out")["a"]["katas"][0]["tasks"]
    assert [task["lines"] for task in tasks] == [[], [], [LINE]]
    page = (workspace / "out/feedback/a.html").read_text()
    assert f"Look at line {LINE}" in page and "attention(q, k, v)" not in page


def test_lines_in_a_handout(tmp_path):
    release_folder(COURSE, [kata("04")], True, handout := tmp_path / "handout")
    write(handout, "04", WRONG)
    assert f"Look at line {LINE}: one small change" in cli("test", "04", cwd=handout).stdout
    # Only the recorded values can narrow this one down.
    source = answer("04", ("split_heads(keys,", "split_heads(keys.sin().flip(0),"))
    write(handout, "04", source)
    [*_, task] = json.loads(cli("grade", "--json", cwd=handout).stdout)["katas"][0]["tasks"]
    named = [source.split("\n")[line - 1] for line in task["lines"]]
    assert "keys.sin()" in named[-1] and len(named) <= 2
