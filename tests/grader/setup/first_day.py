"""A learner's first commands, through this system's launcher. CI runs this on each system.

It works on the checkout or handout in the current folder, whose katas 01 to 04 it overwrites.
Usage: first_day.py [FOLDER OF SOLUTIONS]
"""

import os
import re
import subprocess
import sys
from pathlib import Path

KATA = os.path.join(os.curdir, "kata")
PYTHON = Path(".venv", "Scripts/python.exe" if os.name == "nt" else "bin/python").absolute()


def type_in(command, status, expected=""):
    print(">", command, flush=True)
    done = subprocess.run(
        command, shell=True, input="", stdout=subprocess.PIPE, text=True, errors="replace"
    )
    print(done.stdout, flush=True)
    assert done.returncode == status, f"it exited with {done.returncode}"
    assert expected in done.stdout, f"it did not say {expected!r}"
    return done.stdout


def main(solutions):
    red = type_in(f"{KATA} test 01", 1, "not started")
    type_in(re.search(r"For a hint: (.* 01)", red)[1], 0, "hint 1 of 3")

    for path in solutions.glob("ex0[1-4]_*.py"):
        code = path.read_text(encoding="utf-8").replace("from .", "from ")
        Path("exercises", path.name).write_text(code, encoding="utf-8")
    type_in(f"{KATA} test 04", 0, "passed")
    heads = Path("exercises/ex04_heads.py").absolute()
    subprocess.run([PYTHON, heads], cwd=Path.home(), check=True)  # as an editor's Run button does

    heads.write_bytes(heads.read_bytes().replace(b"attention(q, k, v)", b"attention(q, k, k)"))
    type_in(f"{KATA} test 04", 1, "attention(q, k, k)")
    type_in(f"{KATA} explain 04", 0, "ex04_heads.html")
    type_in(f"{KATA} pack", 0, "submission.zip")
    type_in(f"{KATA} reset 04", 0, "the stub again")
    type_in(f"{KATA} test nonsense", 2)
    type_in(f"{KATA} stop", 0)


if __name__ == "__main__":
    main(Path(*sys.argv[1:] or ["solutions"]))
