"""make sets itself up. To need no network, these reuse the packages of the running Python."""

import os
import shutil
import signal
import subprocess
import sys

from support import ROOT, environment, eventually, run

OFFLINE = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}  # for this one, 0 means on


def test_setup_recovers_from_a_kill_a_failure_and_a_move(workspace):
    for name in "grader", "scripts":
        shutil.copytree(ROOT / name, workspace / name)
    for name in "Makefile", "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, workspace)
    make = ["make", "test", "EX=01", f"PYTHON='{sys.executable}'"]

    first = subprocess.Popen(make, cwd=workspace, env=environment(**OFFLINE), process_group=0)
    eventually((workspace / ".venv/bin/python").exists)
    os.killpg(first.pid, signal.SIGKILL)
    first.wait()

    result = run(*make, cwd=workspace, **OFFLINE)
    assert "Reusing your torch" in result.stderr
    assert "not started" in result.stdout

    failed = run(
        sys.executable,
        "scripts/bootstrap.py",
        "demo",
        cwd=workspace,
        PIP_NO_INDEX="1",
        PIP_FIND_LINKS="",
    )
    assert "Set-up failed" in failed.stderr
    assert "Setting up" not in run(*make, cwd=workspace, **OFFLINE).stderr

    moved = workspace.rename(workspace.with_name("moved"))
    assert "not started" in run(*make, cwd=moved, **OFFLINE).stdout


def test_kata_named_without_ex_runs_nothing():
    result = run("make", "-n", "hint", "03", cwd=ROOT)
    assert (result.returncode, result.stdout) == (2, "")
    assert "EX=03" in result.stderr
