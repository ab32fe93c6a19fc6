"""Settings that come from the environment. The warm client imports this, so it stays light."""

import os
import sys

from grader.errors import KataError

# All that a worker inherits: what Python, torch and a GPU driver need in order to start.
INHERITED = """
    PATH HOME LANG LC_ALL LC_CTYPE TMPDIR TEMP TMP SYSTEMROOT USERPROFILE USERNAME APPDATA
    PYTHONPATH PYTHONHOME PYTHONUSERBASE PYTHONNOUSERSITE PYTHONUTF8 PYTHONDONTWRITEBYTECODE
    LD_LIBRARY_PATH DYLD_LIBRARY_PATH OPENBLAS_CORETYPE PYTORCH_ENABLE_MPS_FALLBACK KATA_GPU
    CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER HIP_VISIBLE_DEVICES HSA_OVERRIDE_GFX_VERSION
    KMP_DUPLICATE_LIB_OK LOCALAPPDATA PROGRAMFILES CONDA_PREFIX CUDA_PATH
"""
# torch.compile needs a compiler, and a plot a window. A confined worker can have neither.
FOR_SUBMITTED_CODE = {"TORCHDYNAMO_DISABLE": "1", "MPLBACKEND": "agg"}


def _on(name: str) -> bool:
    return os.environ.get(name, "1").lower() not in ("0", "off", "no", "false")


def can_fork() -> bool:
    """A Mac has a fork too, but torch may then open Metal, which aborts in a forked process."""
    return sys.platform == "linux" and _on("KATA_FORK")


def stays_warm() -> bool:
    return _on("KATA_WARM")


def may_use_gpu() -> bool:
    """A guess that needs no torch. The worker makes sure."""
    if sys.platform == "darwin":
        return _on("KATA_GPU") and os.uname().machine == "arm64"
    on_windows = os.path.join(os.environ.get("SYSTEMROOT", "/"), "System32", "nvcuda.dll")
    drivers = "/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1", "/dev/kfd", on_windows
    return _on("KATA_GPU") and any(map(os.path.exists, drivers))


def _seconds(name: str, default: float) -> float:
    try:
        if 0 < (seconds := float(os.environ.get(name, default))) < 1e6:
            return seconds
    except ValueError:
        pass
    raise KataError(f"{name} must be a number of seconds, above 0.")


def time_limit() -> float:
    return _seconds("KATA_TIMEOUT", 5)


def idle_limit() -> float:
    return _seconds("KATA_IDLE", 1800)


def worker_environment(gpu: bool = True) -> dict[str, str]:
    environment = {name: os.environ[name] for name in INHERITED.split() if name in os.environ}
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    fixed = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONHASHSEED": "0", **FOR_SUBMITTED_CODE}
    hidden = {} if gpu else dict.fromkeys(("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"), "-1")
    return environment | threads | fixed | hidden
