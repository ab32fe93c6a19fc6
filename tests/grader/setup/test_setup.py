"""Set-up from start to end. To need no network, these reuse the packages of the running Python."""

import os
import shutil
import signal
import subprocess
import sys
import zipfile

import pytest
from support import COURSE, ROOT, environment, eventually, kata, run

from grader.classroom.release.formats import release_folder

OFFLINE = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}  # for this one, 0 means on


@pytest.fixture
def handout(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    release_folder(COURSE, [kata("01")], False, tmp_path / "my katas 練習")
    return tmp_path / "my katas 練習"


def test_setup_recovers_from_a_kill_a_failure_and_a_move(handout):
    make = ["make", "test", "EX=01"]
    named = [*make, f"PYTHON={sys.executable}"]
    first = subprocess.Popen(named, cwd=handout, env=environment(**OFFLINE), process_group=0)
    eventually((handout / ".venv/bin/python").exists)
    os.killpg(first.pid, signal.SIGKILL)
    first.wait()

    # No other Python has torch, so from here on this one must be remembered.
    result = run(*make, cwd=handout, **OFFLINE)
    assert "Reusing your torch" in result.stderr
    assert "For a hint: make hint EX=01" in result.stdout

    failed = run("./kata", "demo", "01", cwd=handout, PIP_NO_INDEX="1", PIP_FIND_LINKS="")
    assert "with extras: demo" in failed.stderr
    assert (failed.returncode, "Set-up failed" in failed.stderr) == (2, True)
    assert "Installing" not in run(*make, cwd=handout, **OFFLINE).stderr

    moved = handout.rename(handout.with_name("moved"))
    result = run(*make, cwd=moved, **OFFLINE)
    assert ("Setting up" in result.stderr, "not started" in result.stdout) == (True, True)


def test_launcher_sets_up_once_and_names_itself(handout):
    first = run("./kata", "test", "01", cwd=handout, PYTHON=sys.executable, **OFFLINE)
    assert (first.returncode, "Setting up" in first.stderr) == (1, True)
    assert "For a hint: ./kata hint 01" in first.stdout

    # Each Python that starts lists its imports, under one heading.
    for command in ["./kata", "stop"], ["make", "reset", "EX=01"]:
        again = run(*command, cwd=handout, PYTHONPROFILEIMPORTTIME="1", **OFFLINE)
        assert (again.returncode, again.stderr.count("imported package")) == (0, 1)
    without_shell = run("make", "list", cwd=handout, PATH=only_make(handout.parent))
    assert (without_shell.returncode, without_shell.stderr) == (0, "")

    assert "Next: ../kata test 01" in run("../kata", "list", cwd=handout / "exercises").stdout
    on_path = f"{handout}/.venv/bin{os.pathsep}{os.environ['PATH']}"
    assert "Next: kata test 01" in run("kata", "list", cwd=handout, PATH=on_path).stdout
    assert "Next: .venv/bin/kata test 01" in run(".venv/bin/kata", "list", cwd=handout).stdout
    (handout / "kata").chmod(0o644)
    assert "Next: sh ./kata test 01" in run("sh", "kata", "list", cwd=handout).stdout

    (handout / "pyproject.toml").touch()
    updated = run("sh", "kata", "list", cwd=handout, **OFFLINE)
    assert ("Installing the grader" in updated.stderr, updated.returncode) == (True, 0)
    assert "Setting up" not in updated.stderr
    assert "no extra called dmeo" in run("sh", "kata", "setup", "dmeo", cwd=handout).stderr


def only_make(folder):
    (folder / "bin").mkdir()
    (folder / "bin/make").symlink_to(shutil.which("make"))
    return str(folder / "bin")


def empty_torch(folder, version, tag):
    with zipfile.ZipFile(folder / f"torch-{version}-{tag}.whl", "w") as wheel:
        info = f"torch-{version}.dist-info"
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: torch\nVersion: {version}"
        )
        wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}")
        wheel.writestr(f"{info}/RECORD", "")


def test_nearest_torch_with_a_wheel_is_taken_or_its_lack_is_explained(handout, tmp_path):
    (wheels := tmp_path / "wheels").mkdir()
    index = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels)}
    settings = index | {"PYTHON": sys.executable, "TORCH": "fresh"}
    empty_torch(wheels, "2.13.0+cpu", "cp39-cp39-macosx_14_0_arm64")
    empty_torch(wheels, "2.2.2+cpu", "py3-none-any")
    none = run("./kata", "test", cwd=handout, **settings)
    assert (none.returncode, none.stdout) == (2, "")
    assert "pip finds no torch 2.11 or later for Python 3." in none.stderr

    for version in "2.11.0+cpu", "2.16.0+cpu":
        empty_torch(wheels, version, "py3-none-any")
    assert "Installing torch 2.11.0" in run("./kata", "test", cwd=handout, **settings).stderr
    assert any(handout.glob(".venv/lib/*/site-packages/torch-2.11.0*"))


def test_with_no_python_it_says_so(handout):
    result = run("./kata", "test", cwd=handout, PATH=str(handout))
    assert (result.returncode, "none was found" in result.stderr) == (2, True)


def test_handout_has_the_windows_launcher_with_its_line_endings(handout):
    script = (handout / "kata.cmd").read_bytes()
    assert script.count(b"\r\n") == script.count(b"\n") > 0


def test_kata_named_without_ex_runs_nothing():
    result = run("make", "-n", "hint", "03", cwd=ROOT)
    assert (result.returncode, result.stdout) == (2, "")
    assert "EX=03" in result.stderr


@pytest.mark.parametrize("more", [[], ["ARGS=$$NOTHING"]], ids=["direct", "through a shell"])
def test_make_passes_a_choice_as_it_is(tmp_path, more):
    for name in "Makefile", "pyproject.toml":
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/has-core").write_text(str(tmp_path))
    (python := tmp_path / ".venv/bin/python").write_text('#!/bin/sh\nshift 3; printf "[%s]" "$@"')
    python.chmod(0o755)
    choice = "it's 3; `echo` *"
    assert run("make", "test", f"EX={choice}", *more, cwd=tmp_path).stdout == f"[test][{choice}]"
