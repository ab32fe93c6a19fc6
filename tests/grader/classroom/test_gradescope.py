"""`run_autograder`, in Gradescope's documented folder layout."""

import contextlib
import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import psutil
import pytest
from support import answer, cli, environment, lay_out, needs_confinement

# Runs a command with Landlock refused: ENOSYS is an old kernel's answer, and EPERM a container's.
NO_LANDLOCK = """
import errno, os, sys, pyseccomp
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
rules.add_rule(pyseccomp.ERRNO(getattr(errno, sys.argv[1])), "landlock_create_ruleset")
rules.load()
os.execv(sys.argv[2], sys.argv[2:])
"""


def peak_megabytes(process):
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
        time.sleep(0.05)
    return peak / 2**20


@needs_confinement
@pytest.mark.parametrize("refusal", [None, "ENOSYS", "EPERM"])
def test_run_autograder(workspace, refusal):
    if refusal and os.geteuid() != 0:
        pytest.skip("without Landlock it needs root, as on Gradescope")
    cli("class", "release", "--ex", "1-7", "--format", "gradescope", "--out", "gs", cwd=workspace)
    with tempfile.TemporaryDirectory() as folder:
        (root := Path(folder)).chmod(0o755)
        with zipfile.ZipFile(workspace / "gs/autograder.zip") as archive:
            modes = [
                archive.getinfo(name).external_attr >> 16 for name in ("setup.sh", "run_autograder")
            ]
            assert modes == [0o100755] * 2
            archive.extractall(root / "source")
        Path(shutil.copy(root / "source/run_autograder", root)).chmod(0o755)
        (root / "results").mkdir()
        (root / "results").chmod(0o777)
        files = {
            "ex01.py": f"exec(open('{root}/source/course/solutions/ex01_qkv.py').read())",
            "ex02.py": answer("02", add=f"open('{root}/results/forged', 'w')"),
            "ex03.py": answer("03", add="hoard = [bytearray(2**24) for _ in range(60)]"),
            "ex04.py": answer("04", ("self.w_o(merged)", "merged")),
            "ex07.py": answer("07"),
        }
        lay_out(root / "submission", files)
        prefix = [sys.executable, "-c", NO_LANDLOCK, refusal] if refusal else []
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        process = subprocess.Popen([*prefix, root / "run_autograder"], env=environment(PATH=path))
        peak = peak_megabytes(process)
        assert process.returncode == 0
        tests = json.loads((root / "results/results.json").read_text())["tests"]
        assert os.listdir(root / "results") == ["results.json"]

    scores = [sum(t["score"] for t in tests if t["name"][:2] == f"0{n}") for n in range(1, 8)]
    assert scores == [0, 0, 0, 5, 0, 0, 10]
    assert "w_o is left out" in json.dumps(tests)
    if "+cpu" in importlib.metadata.version("torch"):  # the build that setup.sh installs
        assert 100 < peak < 768
