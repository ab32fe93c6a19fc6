"""list, hint, solution, reset and demo."""

import json
import sys

import pytest
from support import COURSE, answer, cli, kata, run, write


@pytest.mark.parametrize("args", [["--help"], ["list"], ["hint", "3"]])
def test_no_torch_is_imported(workspace, args):
    result = run(sys.executable, "-X", "importtime", "-m", "grader", *args, cwd=workspace)
    assert result.returncode == 0
    assert "grader.cli" in result.stderr
    assert "torch" not in result.stderr


def test_hints_follow_the_failing_task(workspace):
    def hint():
        return " ".join(cli("hint", "2", cwd=workspace).stdout.split())

    first, second, third = kata("02").hints["dot_scores"]
    assert [second in hint() for _ in range(2)] == [False, True]
    assert third in hint() and third in hint()
    write(workspace, "02", answer("02", ("sqrt", "exp")))
    cli("test", "2", cwd=workspace)
    assert "scaled_scores, hint 1 of 3" in (text := hint()) and first not in text


def test_list_solution_and_reset(workspace):
    path = write(workspace, "02", answer("02") + "# 私の答え\n")
    mine = path.read_bytes()
    refused = cli("solution", "2", cwd=workspace)
    assert (refused.returncode, "math.sqrt" in refused.stdout) == (0, False)
    assert "math.sqrt" in cli("solution", "2", cwd=workspace, stdin="y\n").stdout

    cli("test", "2", cwd=workspace)
    assert "scaling passed" in " ".join(cli("list", cwd=workspace).stdout.split())
    shown = cli("solution", "2", cwd=workspace, COLUMNS="200").stdout
    assert "anyway" not in shown and " | The reference" in shown

    for _ in range(2):
        path.write_bytes(mine)
        cli("reset", "2", cwd=workspace)
    assert path.read_text() == kata("02").stub
    assert [p.read_bytes() for p in workspace.glob(".kata/backups/*.py")] == [mine, mine]
    assert "0 of " in cli("list", cwd=workspace).stdout


def test_grade_counts_as_a_test_run(workspace):
    write(workspace, "02", answer("02"))
    cli("grade", "--ex", "2", cwd=workspace)
    assert "1 of " in cli("list", cwd=workspace).stdout
    packed = cli("pack", cwd=workspace).stdout
    assert "(not started): 01, 03," in packed and "02" not in packed


def test_progress_survives_damage_and_is_never_a_grade(workspace):
    write(workspace, "02", answer("02", ("sqrt", "exp")))
    cli("test", "2", cwd=workspace)
    progress = workspace / ".kata/progress.json"
    progress.write_text(progress.read_text().replace("failed", "passed"))
    assert json.loads(cli("grade", "--ex", "2", "--json", cwd=workspace).stdout)["score"] == 5

    progress.write_text('{"format": 1, "kat')
    assert cli("list", cwd=workspace).returncode == 0
    assert len(list(workspace.glob(".kata/backups/progress*"))) == 1
    progress.write_text('{"format": 2}')
    assert "newer version" in cli("hint", cwd=workspace).stderr
    assert progress.read_text() == '{"format": 2}'


def test_console_that_is_not_utf8(workspace):
    write(workspace, "02", answer("02", ("    d = q", "    print('幅'); 1 / 0\n    d = q")))
    result = cli("test", "2", cwd=workspace, PYTHONIOENCODING="ascii")
    assert (result.returncode, result.stderr) == (1, "")
    assert "\\u5e45" in result.stdout and "\x1b" not in result.stdout


@pytest.mark.parametrize("kata", COURSE.select(["01-07"]), ids=lambda kata: kata.name)
def test_demo(workspace, kata):
    result = cli("demo", kata.id, "--reference", cwd=workspace)
    assert (result.returncode, result.stderr) == (0, "")
    assert (workspace / "pictures" / f"{kata.name}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("text", "words"), [(" ", "is empty"), ("\udcff", "UTF-8")], ids=range(2))
def test_demo_explains_an_unusable_text(workspace, text, words):
    result = cli("demo", "11", "--reference", "--text", text, cwd=workspace)
    assert (result.returncode, words in result.stderr) == (2, True)


def test_broken_demo_is_not_blamed_on_the_kata(workspace):
    (workspace / "demos/demo_ex02_scaling.py").write_text("def demo(ex, figure): figure.oops()")
    assert "not the kata's" in cli("demo", "2", "--reference", cwd=workspace).stdout


def test_demo_runs_the_learners_code(workspace):
    assert "finish the kata first" in cli("demo", "2", cwd=workspace).stdout
    write(workspace, "02", answer("02", ("scores / math.sqrt(d)", "scores * 0")))
    result = cli("demo", "2", cwd=workspace)
    assert "not green yet" in result.stdout
    assert "0.06" in result.stdout  # equal scores give each of the 16 keys the same weight
