"""The commands, as a user runs them."""

import json
import sys

from support import COURSE, ROOT, answer, cli, kata, run, write


def test_untouched_stub_says_where_to_start(workspace):
    result = cli("test", "3", cwd=workspace / "exercises")
    line = kata("03").stub.split("raise NotImplementedError")[0].count("\n") + 1
    assert (result.returncode, result.stderr) == (1, "")
    assert "not started" in result.stdout
    assert f"exercises/ex03_softmax.py:{line}" in result.stdout
    assert result.stdout.count("\n") < 30


def test_without_a_choice_goes_to_the_first_unfinished(workspace):
    write(workspace, "01", answer("01"))
    result = cli("test", cwd=workspace)
    assert result.returncode == 1
    assert "Write dot_scores" in result.stdout


def test_green_and_red_without_fork(workspace):
    write(workspace, "01", answer("01"))
    write(workspace, "02", answer("02", ("    d = q", "    import os; os._exit(0)\n    d = q")))
    result = cli("test", "1-2", cwd=workspace, KATA_FORK="0", KATA_WARM="1")
    assert result.returncode == 1
    assert "passed, 10/10" in result.stdout
    assert "crashed, 5/10" in result.stdout


def test_solutions_get_full_marks_and_stubs_none(workspace):
    full = json.loads(cli("grade", "solutions", "--ex", "1-7", "--json", cwd=workspace).stdout)
    result = cli("grade", "--json", cwd=workspace)
    none = json.loads(result.stdout)
    assert (full["format"], full["score"], full["max_score"]) == (1, 70, 70)
    assert (result.returncode, none["score"], len(none["katas"])) == (0, 0, len(COURSE.katas))
    assert {kata["status"] for kata in none["katas"]} == {"not_started"}
    assert full["seed"] != none["seed"]


def test_wrong_calls_exit_with_2(workspace, tmp_path):
    for args, cwd, words in [
        (["test", "99"], workspace, "03  softmax"),
        (["test", "1"], tmp_path, "kata init"),
        (["grade", "nowhere"], workspace, "not a folder"),
        (["init", "pytest.ini"], workspace, "is a file"),
        (["frobnicate"], workspace, "invalid choice"),
    ]:
        result = cli(*args, cwd=cwd)
        assert result.returncode == 2
        assert words in result.stderr
        assert "Traceback" not in result.stderr


def test_plain_pytest_gives_the_same_message(workspace):
    write(workspace, "02", answer("02", ("math.sqrt(d)", "d")))
    result = run(sys.executable, "-m", "pytest", "tests/test_ex02_scaling.py", cwd=workspace)
    assert "3 failed, 3 passed" in result.stdout
    assert "divided by d itself" in result.stdout
    assert "site-packages" not in result.stdout
    chosen = run(sys.executable, "-m", "pytest", "-k", "ex02 and rows_are", cwd=workspace)
    assert chosen.returncode == 0


def test_updating_keeps_edited_exercises(workspace):
    mine = write(workspace, "01", "my work")
    for name in "ex01_qkv", "ex02_scaling":
        path = workspace / "solutions" / f"{name}.py"
        path.write_text(path.read_text().replace("Paper:", "Read:"))
    assert "kept your exercises/ex01_qkv.py" in cli("stubs", cwd=workspace).stdout
    assert "Read:" in (workspace / "exercises/ex02_scaling.py").read_text()
    assert cli("init", ".", cwd=workspace).returncode == 0
    assert (workspace / "exercises/ex02_scaling.py").read_text() == kata("02").stub
    assert mine.read_text() == "my work"
    assert len(list(workspace.glob(".kata/backups/solutions/*.py"))) == 2


def test_installed_wheel_needs_no_checkout(tmp_path):
    built = run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    assert built.returncode == 0, built.stderr
    run(sys.executable, "-m", "zipfile", "-e", *tmp_path.glob("*.whl"), "site", cwd=tmp_path)
    bundled = tmp_path / "site/grader/bundled/solutions/ex01_qkv.py"
    bundled.write_text(bundled.read_text().replace("Queries, keys", "From the wheel"))
    site = {"PYTHONPATH": str(tmp_path / "site")}
    assert cli("init", "new", cwd=tmp_path, **site).returncode == 0
    write(tmp_path / "new", "01", answer("01"))
    result = cli("test", "01", cwd=tmp_path / "new", **site)
    assert (result.returncode, result.stdout[:17]) == (0, "01 From the wheel")
