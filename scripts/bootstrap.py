"""Sets up .venv for make. It uses only the standard library, since nothing else is there yet.

Usage: bootstrap.py core | an extra of pyproject.toml
"""

import fcntl
import importlib.metadata
import importlib.util
import os
import re
import shutil
import site
import subprocess
import sys
import urllib.request
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
OURS = VENV / "made-by-make"
TORCH = "2.13.0"
OLDEST_TORCH = (2, 11)
CPU_BUILDS = "https://download.pytorch.org/whl/cpu"


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)  # standard output is for results, such as JSON


def pip_install(*args: str, trial: bool = False) -> bool:
    # Debian's Python has no ensurepip, so a venv can lack a pip of its own.
    own = (VENV / "bin" / "pip").exists()
    pip = [PYTHON, "-m", "pip"] if own else [sys.executable, "-m", "pip", "--python", PYTHON]
    command = [*pip, "install", "--disable-pip-version-check", *args]
    log = VENV / "setup.log"
    with log.open("w") as output:
        status = subprocess.call(command, cwd=ROOT, stdout=output, stderr=output)  # type: ignore[arg-type]
    if status < 0:
        raise KeyboardInterrupt
    if status and not trial:
        ending = "\n".join(log.read_text(errors="replace").splitlines()[-6:])
        sys.exit(f"{ending}\n\nSet-up failed; all of pip's output is in {log}. Run make to retry.")
    return status == 0


def own_torch() -> str:
    """The version of a usable torch that this Python already has, or ""."""
    try:
        version = importlib.metadata.version("torch")
    except importlib.metadata.PackageNotFoundError:
        return ""
    new_enough = tuple(map(int, re.findall(r"\d+", version)[:2])) >= OLDEST_TORCH
    return version if new_enough and os.environ.get("TORCH") != "fresh" else ""


def reachable(url: str) -> bool:
    try:
        urllib.request.urlopen(url, timeout=5).close()
    except OSError:
        return False
    return True


def install_torch() -> None:
    if version := own_torch():
        say(f"  Reusing your torch {version}. (For a separate copy: make TORCH=fresh)")
        folders = [*site.getsitepackages(), site.getusersitepackages()]
        [packages] = VENV.glob("lib/python*/site-packages")
        # Python 3.11 seeds a venv with an old setuptools, which would hide the one torch needs.
        for seeded in packages.glob("setuptools*") if OURS.exists() else ():
            shutil.rmtree(seeded)
        (packages / "your-packages.pth").write_text("\n".join(folders) + "\n")
        return
    say(f"  Installing torch {TORCH}. This is the slow part.")
    if sys.platform == "linux" and not shutil.which("nvidia-smi"):
        cpu_build = f"torch=={TORCH}+cpu"
        if pip_install(cpu_build, "--retries", "1", trial=True):
            return
        if reachable(f"{CPU_BUILDS}/torch/") and pip_install(
            cpu_build, "--no-deps", "--index-url", CPU_BUILDS, trial=True
        ):
            return
        say("  No CPU-only build is within reach, so this is the full one, of several GB.")
    pip_install(f"torch=={TORCH}")


def create() -> None:
    say("Setting up .venv. This happens once.")
    has_pip = importlib.util.find_spec("ensurepip") is not None
    if not has_pip and importlib.util.find_spec("pip") is None:
        sys.exit(
            "This Python cannot install packages. On Debian or Ubuntu: apt install python3-venv"
        )
    shutil.rmtree(VENV, ignore_errors=True)
    VENV.mkdir()
    OURS.touch()
    options = [] if has_pip else ["--without-pip"]
    subprocess.run([sys.executable, "-m", "venv", *options, VENV], check=True)
    install_torch()


def is_sound() -> bool:
    core = VENV / "has-core"
    here = core.exists() and core.read_text(encoding="utf-8") == str(ROOT)
    return here and PYTHON.exists()


def main(extra: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("The katas need Python 3.11 or later. Name one: make test PYTHON=python3.12")
    if PYTHON.exists() and not OURS.exists():
        # A .venv that the user made is theirs: add to it, and never clear it.
        if not any(VENV.glob("lib/python*/site-packages/torch")):
            install_torch()
    elif not is_sound():
        create()

    before = list(VENV.glob("has-*"))
    after = {*before, VENV / "has-core", VENV / f"has-{extra}"}
    extras = sorted({stamp.name.removeprefix("has-") for stamp in after} - {"core"})
    say("  Installing the grader" + (f", with extras: {', '.join(extras)}." if extras else "."))
    # Stamps go first and return last, so that make comes back here after an interruption.
    for stamp in before:
        stamp.unlink()
    try:
        pip_install("--editable", f".[{','.join(extras)}]" if extras else ".")
    except SystemExit:
        write_stamps(before)  # pip gave up in good order, so what worked before still does
        raise
    write_stamps(after)
    say("Ready.\n")


def write_stamps(stamps: Iterable[Path]) -> None:
    for stamp in stamps:
        stamp.write_text(str(ROOT), encoding="utf-8")


if __name__ == "__main__":
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # two terminals may start at once
        try:
            main(sys.argv[1])
        except KeyboardInterrupt:
            sys.exit("\nSet-up was interrupted. Run make again and it will start afresh.")
