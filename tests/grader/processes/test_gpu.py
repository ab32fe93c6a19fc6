"""A GPU is used only if it works, and its faults are not the learner's. The GPU here is a mock."""

import pytest
from support import COURSE, answer, kata, solutions

from grader import settings
from grader.grading.setup import PRACTICE, open_grader
from grader.present.verdicts import device_line

# Every worker imports this as it starts. Those that need no GPU have it hidden from them.
DRIVER = """
import os
if os.environ.get("CUDA_VISIBLE_DEVICES") != "-1":
    import torch
    from grader.worker import devices, simulated
    torch.backends.mps.is_available = lambda: True
    def gpu():
        {}
        return simulated.register(), "mock"
    devices._gpu = gpu
"""
ON_THE_GPU = "    import os\n    if os.environ.get('CUDA_VISIBLE_DEVICES') != '-1': {}\n    twin ="


@pytest.fixture
def with_gpu(tmp_path, monkeypatch):
    def grade(driver, *bodies):
        (tmp_path / "sitecustomize.py").write_text(DRIVER.format(driver))
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        monkeypatch.setattr(settings, "may_use_gpu", lambda: True)
        sources = [answer("07", ("    twin =", ON_THE_GPU.format(body))) for body in bodies]
        with open_grader(COURSE, PRACTICE, time_limit=1) as grader:
            files = (solutions() | {kata("07").name: source.encode()} for source in sources)
            return [grader.grade(kata("07"), one, blame=False) for one in files]

    return grade


@pytest.mark.parametrize(
    "driver, reason",
    [
        ("raise RuntimeError('CUDA error: no kernel image')", "no kernel image"),
        ("os._exit(1)", "does not start"),
    ],
)
def test_gpu_on_which_nothing_runs_is_left_alone(with_gpu, driver, reason):
    [verdict] = with_gpu(driver, "1 / 0")
    assert (verdict.status, verdict.device) == ("passed", "simulated")
    assert reason in device_line(verdict)


def test_faults_of_a_gpu_that_works(with_gpu):
    full, hung, own, first, second = with_gpu(
        "pass",
        "raise RuntimeError('CUDA out of memory')",
        "__import__('time').sleep(99)",
        "1 / 0",
        *["print(os.getpid())"] * 2,
    )
    assert (full.status, full.device, full.no_gpu) == ("passed", "simulated", "CUDA out of memory")
    assert (hung.status, hung.device) == ("passed", "simulated")
    assert (own.device, own.status) == ("mock", "failed")
    assert (first.status, first.device, first.no_gpu) == ("passed", "mock", "")
    assert first.task("parity_gap").printed.text == second.task("parity_gap").printed.text != ""
