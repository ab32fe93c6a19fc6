"""Sets up .venv with the Python that runs it. It uses only the standard library.

Usage: bootstrap.py core | extras of pyproject.toml
"""

import contextlib
import errno
import importlib.metadata
import importlib.util
import os
import shutil
import site
import subprocess
import sys
import tomllib
import urllib.request
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from scripts import pythons, torches

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PACKAGES = "Lib/site-packages" if os.name == "nt" else "lib/python*/site-packages"
OURS = VENV / pythons.REMEMBERED
LOG = VENV / "setup.log"
CPU_BUILDS = "https://download.pytorch.org/whl/cpu"


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)  # standard output is for results, such as JSON


def pip(*args: str) -> tuple[bool, str]:
    """Whether it worked, and its output."""
    # Debian's Python has no ensurepip, so a venv can lack a pip of its own.
    own = any(VENV.glob(f"{PACKAGES}/pip"))
    start = [PYTHON, "-m", "pip"] if own else [sys.executable, "-m", "pip", "--python", PYTHON]
    command = list(map(str, [*start, *args, "--disable-pip-version-check"]))
    with LOG.open("w") as log:
        status = subprocess.call(
            command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    if status < 0:
        raise KeyboardInterrupt
    return status == 0, LOG.read_text(errors="replace")


def install(*args: str) -> None:
    has_worked, output = pip("install", *args)
    if not has_worked:
        ending = "\n".join(output.splitlines()[-6:])
        sys.exit(f"{ending}\n\nSet-up failed. Run this again to retry. pip's output is in {LOG}")


def own_torch() -> str:
    """The version of a usable torch that this Python already has, or ""."""
    try:
        version = importlib.metadata.version("torch")
    except importlib.metadata.PackageNotFoundError:
        return ""
    return version if pythons.reuses_torch(version) else ""


def reachable(url: str) -> bool:
    try:
        urllib.request.urlopen(url, timeout=5).close()
    except OSError:
        return False
    return True


def reuse_packages() -> None:
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    [packages] = VENV.glob(PACKAGES)
    # Python 3.11 seeds a venv with an old setuptools, which would hide the one torch needs.
    for seeded in packages.glob("setuptools*") if OURS.exists() else ():
        shutil.rmtree(seeded)
    (packages / "your-packages.pth").write_text("\n".join(folders) + "\n")


def install_torch() -> None:
    if own := own_torch():
        say(f"  Reusing your torch {own}. (For a separate copy, delete .venv and set TORCH=fresh.)")
        reuse_packages()
        return
    _, listing = pip("index", "versions", "torch", "--retries", "2")
    if not (version := torches.nearest(torches.offered(listing))):
        if OURS.exists():
            shutil.rmtree(
                VENV, ignore_errors=True
            )  # so that the next run looks for a Python afresh
        sys.exit(torches.why_none(listing))
    if version != torches.USUAL:
        say(f"  There is no torch {torches.USUAL} for this Python and system. Taking the nearest.")
    say(f"  Installing torch {version}. This is the slow part.")
    has_nvidia = shutil.which("nvidia-smi")
    if sys.platform == "linux" and not has_nvidia:
        cpu_build = "install", f"torch=={version}+cpu"
        if pip(*cpu_build, "--retries", "1")[0]:
            return
        if reachable(f"{CPU_BUILDS}/torch/") and pip(*cpu_build, "--no-deps", "-i", CPU_BUILDS)[0]:
            return
        say("  No CPU-only build is within reach, so this is the full one, of several GB.")
    install(f"torch=={version}")
    if os.name == "nt" and has_nvidia:
        say("  PyPI's torch for Windows has no CUDA. The katas work without it.")


def create() -> None:
    say(f"Setting up .venv, with Python {sys.version.split()[0]}. This happens once.")
    has_pip = importlib.util.find_spec("ensurepip") is not None
    if not has_pip and importlib.util.find_spec("pip") is None:
        sys.exit(
            "This Python cannot install packages. On Debian or Ubuntu: apt install python3-venv"
        )
    shutil.rmtree(VENV, ignore_errors=True)
    VENV.mkdir(exist_ok=True)  # in the dev container it is a mount, which stays
    OURS.write_bytes(os.fsencode(sys.executable))
    options = [] if has_pip else ["--without-pip"]
    subprocess.run([sys.executable, "-m", "venv", *options, VENV], check=True)
    install_torch()


def is_sound() -> bool:
    core = VENV / "has-core"
    here = core.exists() and core.read_text(encoding="utf-8") == str(ROOT)
    return here and pythons.ask([str(PYTHON)]) is not None


def main(wanted: list[str]) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    if unknown := set(wanted) - {"core", *(known := project["optional-dependencies"])}:
        sys.exit(f"There is no extra called {min(unknown)}. Choose from {', '.join(known)}.")
    if PYTHON.exists() and not OURS.exists():
        # A .venv that the user made is theirs: add to it, and never clear it.
        if (theirs := pythons.ask([str(PYTHON)])) is None or theirs.version < pythons.OLDEST:
            sys.exit(
                "Your .venv has no working Python 3.11 or later. Delete it, and run this again."
            )
        if not theirs.torch:
            install_torch()
    elif not is_sound():
        create()

    before = list(VENV.glob("has-*"))
    after = {*before, *(VENV / f"has-{extra}" for extra in ["core", *wanted])}
    extras = sorted({stamp.name.removeprefix("has-") for stamp in after} - {"core"})
    say("  Installing the grader" + (f", with extras: {', '.join(extras)}." if extras else "."))
    # Stamps go first and return last, so that the next command comes back after an interruption.
    for stamp in before:
        stamp.unlink()
    try:
        install("--editable", f".[{','.join(extras)}]" if extras else ".")
    except SystemExit:
        write_stamps(before)  # pip gave up in good order, so what worked before still does
        raise
    write_stamps(after)
    say("Ready.\n")


def write_stamps(stamps: Iterable[Path]) -> None:
    for stamp in stamps:
        stamp.write_text(str(ROOT), encoding="utf-8")
    # make can follow a link without starting a program, but it cannot read a stamp that way.
    with contextlib.suppress(OSError):
        (VENV / "made-for").unlink(missing_ok=True)
        (VENV / "made-for").symlink_to(ROOT / "pyproject.toml")


def lock(file: BinaryIO) -> None:
    """Wait for any other set-up, since two terminals may start at once."""
    if sys.platform == "win32":
        import msvcrt

        file.seek(2**30)  # past the end, since no other process can read a locked byte
        while True:
            try:
                return msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
            except OSError as error:
                if error.errno != errno.EDEADLOCK:  # which only means that ten seconds have passed
                    raise
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX)


if __name__ == "__main__":
    with open(__file__, "rb") as this_file:
        try:
            lock(this_file)
            main(sys.argv[1:])
        except KeyboardInterrupt:
            sys.exit("\nSet-up was interrupted. Run this again, and it will start afresh.")
