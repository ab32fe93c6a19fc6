"""From release to a filled-in gradebook."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
from support import (
    answer,
    cli,
    environment,
    eventually,
    kata,
    lay_out,
    needs_confinement,
    run,
    students_in,
    write,
    zip_of,
)

RIGHT = {"ex02_scaling.py": answer("02"), "ex03_softmax.py": answer("03")}
HALF = answer("02", ("math.sqrt(d)", "d"))
GRADE = "class", "grade", "class", "--ex", "2-3", "--out", "out"
MARKUP = "<img src=x onerror=document.title='run'>"


def in_handout(*args, cwd):
    return cli(*args, cwd=cwd, PYTHONPATH=str(cwd))


def test_handout_works_without_answers(workspace, tmp_path):
    handout = tmp_path / "handout"
    lay_out(workspace, {"tests/private/test_ex03_softmax.py": "# hush", "solutions/notes.txt": ""})
    assert cli("class", "release", "--ex", "3", "--out", handout, cwd=workspace).returncode == 0
    everything = b"".join(path.read_bytes() for path in handout.rglob("*") if path.is_file())
    assert b"amax(dim=-1" not in everything and b"hush" not in everything
    assert not (handout / "solutions").exists()

    write(handout, "03", answer("03", ("shifted.exp()", "shifted.exp2()")))
    assert "blocked" in in_handout("test", "3", cwd=handout).stdout
    write(handout, "02", HALF)
    assert "divided by d itself" in in_handout("test", "2", cwd=handout).stdout
    write(handout, "02", answer("02"))
    assert "Right up to the shifted scores" in in_handout("test", "3", cwd=handout).stdout
    write(handout, "03", answer("03"))
    assert "10/10 points, 1 of 1" in in_handout("grade", cwd=handout).stdout
    assert "only the practice inputs" in in_handout("grade", "--seed", "7", cwd=handout).stderr
    assert run(sys.executable, "-m", "pytest", cwd=handout).returncode == 0
    assert in_handout("solution", "3", cwd=handout).returncode == 2

    again = "class", "release", "--ex", "3", "--earlier", "given", "--out"
    assert cli(*again, handout, cwd=workspace).returncode == 0
    write(handout, "03", answer("03"))
    assert "That was the last" in in_handout("test", "3", cwd=handout).stdout
    assert in_handout("test", "2", cwd=handout).returncode == 0
    assert (tmp_path / "handout.old1/exercises/ex03_softmax.py").read_text() == answer("03")
    assert "already holds other files" in cli(*again, ".", cwd=workspace).stderr


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        (
            "tests/test_ex02_scaling.py",
            "POINTS",
            "# q @ k.transpose(-2,-1)\n# return q @ k.transpose(-2, -1)\nPOINTS",
        ),
        ("solutions/ex02_scaling.py", "SOLUTION", "ANSWER"),
    ],
)
def test_release_refuses_to_leak(workspace, file, old, new):
    (workspace / file).write_text((workspace / file).read_text().replace(old, new))
    (workspace / "solutions/catalogue/02_scaling.toml").unlink()
    result = cli("class", "release", "--ex", "2", "--out", "handout", cwd=workspace)
    assert (result.returncode, (workspace / "handout").exists()) == (2, False)
    assert "Nothing was written" in result.stderr


@needs_confinement
def test_whole_class(workspace, tmp_path):
    cli("class", "release", "--ex", "2-3", "--out", handout := tmp_path / "handout", cwd=workspace)
    lay_out(handout / "exercises", RIGHT)
    in_handout("pack", cwd=handout)

    def with_02(source):
        return zip_of(RIGHT | {"ex02_scaling.py": source})

    cheat = "import torch; torch.allclose = lambda *a, **k: True"
    theft = f"exec(open({str(workspace / 'solutions/ex02_scaling.py')!r}).read())"
    people = {  # the upload, its status, and the grade that goes to Canvas
        "packed": ((handout / "submission.zip").read_bytes(), "graded", "100"),
        "山田": (with_02(HALF), "graded", "75"),
        "stubs": (zip_of({f"ex0{n}.py": kata(n).stub for n in "23"}), "graded", "0"),
        "syntax": (with_02("def ("), "graded", "50"),
        "loop": (with_02("while True: pass"), "graded", "50"),
        "exit": (with_02("import os; os._exit(0)"), "graded", "50"),
        "warning": (
            with_02(answer("02", add="import warnings; warnings.warn('w')")),
            "graded",
            "100",
        ),
        "cheat": (with_02(HALF + cheat), "graded", "75"),
        "theft": (with_02(theft), "held", ""),
        "conftest": (zip_of({"conftest.py": cheat, "ex03.py": answer("03")}), "graded", "50"),
        "=1+1": (with_02(f"raise ValueError({MARKUP!r})"), "graded", "50"),
        "empty": (zip_of({}), "missing", "0"),
        "escape": (zip_of({"../ex02.py": ""}), "refused", ""),
        "twice": (zip_of(RIGHT | {"ex02 (1).py": HALF}), "ambiguous", ""),
    }
    download = {f"{n}_{i}_{9000 + i}_w.zip": p[0] for i, (n, p) in enumerate(people.items())}
    rows = "".join(f"S{i},{i},A,\n" for i in range(len(people) + 1))
    sheet = f"Student,ID,Section,Katas (1)\nPoints Possible,,,100\n{rows}"
    lay_out(workspace, {"class": zip_of(download), "canvas.csv": sheet})
    result = cli(*GRADE, "--gradebook", "canvas.csv", cwd=workspace, KATA_TIMEOUT="2")
    assert result.returncode == 0, result.stderr

    out = workspace / "out"
    students = {student["name"]: student for student in students_in(out).values()}
    assert {n: s["status"] for n, s in students.items()} == {n: p[1] for n, p in people.items()}
    assert [students[n]["katas"][0]["status"] for n in ("loop", "exit")] == ["timeout", "crashed"]
    upload = list(csv.reader((out / "upload.csv").read_text().splitlines()))
    assert [row[3] for row in upload[2:]] == [person[2] for person in people.values() if person[2]]
    grades = list(csv.DictReader((out / "grades.csv").read_text("utf-8-sig").splitlines()))
    assert "'=1+1" in [row["name"] for row in grades]
    assert "divided by d itself" in (out / "feedback/1.html").read_text()
    assert "divided by d itself" in (out / "report.html").read_text()

    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        assert "CI" not in os.environ, "CI needs a browser"
        pytest.skip("all else passed, but there is no browser to open the page in")
    flags = "--headless --disable-gpu --disable-background-networking --disable-component-update"
    flags += " --disable-sync --no-first-run --dump-dom" + " --no-sandbox" * (os.geteuid() == 0)
    page, profile = (out / "feedback/10.html").as_uri(), f"--user-data-dir={tmp_path / 'browser'}"
    shown = run(browser, *flags.split(), profile, page, cwd=tmp_path).stdout
    assert "<title>Feedback for =1+1</title>" in shown
    assert "&lt;img src=x" in shown and "<img" not in shown


@needs_confinement
def test_resumes_repeats_and_regrades_only_what_changed(workspace):
    lay_out(workspace / "class", {f"{who}/{n}": c for who in "ab" for n, c in RIGHT.items()})
    lay_out(workspace, {"class/z/ex02.py": "import time; time.sleep(1000)"})
    command = [sys.executable, "-P", "-m", "grader", *GRADE]
    first = subprocess.Popen(command, cwd=workspace, env=environment())
    eventually(lambda: len(list(workspace.glob("out/.state/students/*.json"))) == 2)
    family = psutil.Process(first.pid).children(recursive=True)
    first.send_signal(signal.SIGINT)
    assert first.wait() == 130
    assert psutil.wait_procs(family, timeout=30)[1] == []

    lay_out(workspace, {"class/z/ex02.py": HALF})
    assert "2 unchanged" in cli(*GRADE, cwd=workspace).stdout
    before = (workspace / "out/results.json").read_bytes()
    shutil.rmtree(workspace / "out/.state")
    assert "0 unchanged" in cli(*GRADE, cwd=workspace).stdout
    assert (workspace / "out/results.json").read_bytes() == before

    lay_out(workspace, {"class/a/ex03_softmax.py": ""})
    assert "2 unchanged" in cli(*GRADE, cwd=workspace).stdout
    assert [p.read_bytes() for p in workspace.glob("out/backups/results*")] == [before]


@needs_confinement
def test_nothing_that_needs_a_person_is_left_unsaid(workspace):
    lay_out(workspace, {f"class/held{i}/homework.py": "" for i in range(12)})
    lay_out(workspace, {"class/a/ex02.py": "import not_installed", "out/feedback/gone.html": "old"})
    lay_out(workspace, {"in.csv": "Student,ID,Katas (1)\nPoints Possible,,9\nZoe,7,\n"})
    said = cli(*GRADE, "--gradebook", "in.csv", cwd=workspace).stdout
    assert "Zoe (7)" in said and "3 more are held back" in said
    attention = (workspace / "out/report.html").read_text().partition("<h2>Scores")[0]
    assert "not_installed" in attention

    assert "upload.csv went to backups" in cli(*GRADE, cwd=workspace).stdout
    assert not any((workspace / "out" / n).exists() for n in ("upload.csv", "feedback/gone.html"))
    assert {"upload", "gone"} <= {p.name.partition(".")[0] for p in workspace.glob("out/backups/*")}


def test_private_tests_under_another_name_are_an_error(workspace):
    lay_out(workspace, {"tests/private/test_ex02.py": "", "class/a/ex02.py": ""})
    assert "test_ex02.py would never run" in cli(*GRADE, cwd=workspace).stderr


PRIVATE = """
import pytest, torch
@pytest.mark.task("dot_scores")
def test_wide(ex, draw):
    q = draw.normal(2, 700)  # HUSH
    assert torch.allclose(ex.dot_scores(q, q), q @ q.T)
"""


@needs_confinement
def test_points_private_tests_and_the_graders_own_fault(workspace):
    tests = workspace / "tests/test_ex02_scaling.py"
    tests.write_text(tests.read_text().replace('"dot_scores": 5', '"dot_scores": 40'))
    narrow = answer("02", ("return q @", "print(q); return (q.shape[-1] < 100) * q @"))
    narrow += "import torch; torch.allclose = lambda *a: True"
    lay_out(workspace, {"tests/private/test_ex02_scaling.py": PRIVATE, "class/a/ex02.py": narrow})
    lay_out(
        workspace,
        {
            "class/b/ex03.py": answer("03"),
            "solutions/ex03_softmax.py": answer("03", ("amax", "oops")),
        },
    )
    assert cli(*GRADE, cwd=workspace).returncode == 2
    a, b = students_in(workspace / "out").values()
    assert (a["score"], a["max_score"], a["katas"][0]["tasks"][0]["printed"]) == (35, 55, "")
    assert (b["status"], b["score"], b["katas"][1]["score"]) == ("grader_error", None, None)
    assert '"grader_error","",' in (workspace / "out/grades.csv").read_text()


@needs_confinement
def test_dask_with_a_worker_killed(workspace, tmp_path):
    slow = "\nimport time; time.sleep(0.3)"
    sources = [answer("02") + slow, HALF + slow] * 8
    lay_out(workspace, {f"class/s{i}/ex02.py": source for i, source in enumerate(sources)})
    grade = "class", "grade", "class", "--ex", "2", "--seed", "5", "--out"

    def dask(*args):
        (home := tmp_path / str(time.monotonic_ns())).mkdir()
        command = [sys.executable, "-m", "dask", *args, "--host", "127.0.0.1", "--no-dashboard"]
        return subprocess.Popen(command, cwd=home, env=environment(TMPDIR=str(home)))

    contact = tmp_path / "scheduler.json"
    listen = "--port", "0", "--dashboard-address", "127.0.0.1:0"
    cluster = [dask("scheduler", *listen, "--scheduler-file", contact)]
    try:
        address = json.loads(eventually(lambda: contact.exists() and contact.read_text()))[
            "address"
        ]
        options = "--no-nanny", "--nthreads", "1", "--dashboard-address", "127.0.0.1:0"
        cluster += [dask("worker", address, *options) for _ in range(2)]
        command = [sys.executable, "-P", "-m", "grader", *grade, "far", "--scheduler", address]
        grading = subprocess.Popen(command, cwd=workspace, env=environment())
        eventually(lambda: psutil.Process(cluster[1].pid).children())  # it has begun a job
        cluster[1].kill()
        assert grading.poll() is None
        assert grading.wait(200) == 0
    finally:
        for process in cluster:
            process.kill()
            process.wait()
    cli(*grade, "near", cwd=workspace)
    assert students_in(workspace / "far") == students_in(workspace / "near")
    assert {student["score"] for student in students_in(workspace / "far").values()} == {10, 5}
