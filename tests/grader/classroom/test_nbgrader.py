"""The notebooks, under real nbgrader and a real kernel."""

import csv
import json
import os
import re
import shutil
import sys
from datetime import timedelta
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbgrader.api import Gradebook
from support import COURSE, cli, lay_out, needs_confinement, run, students_in

from grader.classroom.release.notebooks import make_notebook
from grader.course.cells import notebook_as_script


def nbgrader(*args, cwd):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = run("nbgrader", *args, cwd=cwd, PATH=path)
    assert result.returncode == 0, result.stderr
    return result.stdout


def exported(course):
    nbgrader("export", cwd=course)
    rows = csv.DictReader((course / "grades.csv").read_text().splitlines())
    return {row["student_id"]: round(float(row["score"]), 3) for row in rows}


@pytest.mark.parametrize("kata", COURSE.katas.values(), ids=list(COURSE.katas))
def test_notebooks_are_valid_and_start_unsolved(kata, grade):
    solved, blank = (make_notebook(kata, with_answers) for with_answers in (True, False))
    for notebook in solved, blank:
        nbformat.validate(nbformat.reads(notebook.decode(), 4))
    assert grade(kata.id, notebook_as_script(blank)).status == "not_started"


def test_plain_notebook_says_what_to_do_and_why(workspace):
    cli("class", "release", "--ex", "2", "--format", "notebooks", "--out", "nb", cwd=workspace)
    notebook = nbformat.read(workspace / "nb/ex02_scaling.ipynb", 4)
    cells = {cell.id: cell for cell in notebook.cells}
    cells["answer-scaled_scores"].source = "def scaled_scores(q, k):\n    return q @ k"
    NotebookClient(notebook, resources={"metadata": {"path": workspace / "nb"}}).execute()
    assert "Write it in the cell above" in cells["test-dot_scores"].outputs[0].text
    assert "line 2: return q @ k" in "".join(
        o.get("text", "") for o in cells["test-scaled_scores"].outputs
    )


@needs_confinement
def test_nbgrader_and_our_grader_agree(workspace):
    release = "--ex", "2-3", "--format", "nbgrader", "--assignment", "ps1", "--out", "course"
    assert cli("class", "release", *release, cwd=workspace).returncode == 0
    course = workspace / "course"
    nbgrader("generate_assignment", "ps1", cwd=course)
    assert "amax" not in (course / "release/ps1/ex03_softmax.ipynb").read_text()
    assert "Success" in nbgrader("validate", "source/ps1/ex03_softmax.ipynb", cwd=course)
    assert "FAILED" in nbgrader("validate", "release/ps1/ex02_scaling.ipynb", cwd=course)

    def submit(student, *edits):
        folder = shutil.copytree(course / "release/ps1", course / "submitted" / student / "ps1")
        for path in folder.glob("*.ipynb"):
            notebook = nbformat.read(path, 4)
            answers = {
                c.id: c.source for c in nbformat.read(course / "source/ps1" / path.name, 4).cells
            }
            for cell in notebook.cells:
                if cell.id.startswith("answer"):
                    cell.source = re.sub(r" *### .*\n?", "", answers[cell.id])
                    for old, new in edits:
                        cell.source = cell.source.replace(old, new)
            nbformat.write(notebook, path)
        return folder

    submit("warns", ("    d = q", "    import warnings; warnings.warn('w')\n    d = q"))
    submit(
        "partly",
        ("return scores / math.sqrt(d)", "return scores.detach() / math.sqrt(d)"),
        ("weights @ v", "scores @ v"),
    )
    nbgrader("autograde", "ps1", cwd=course)
    nbgrader("generate_feedback", "ps1", cwd=course)
    assert "cut off" in (course / "feedback/partly/ps1/ex02_scaling.html").read_text()
    theirs = exported(course)
    assert theirs == {"warns": 20, "partly": 13.333}

    with Gradebook(f"sqlite:///{course}/gradebook.db") as book:
        book.find_grade("test-attention", "ex03_softmax", "ps1", "partly").manual_score = 2
        book.db.commit()
    damaged = submit("damaged")
    notebook = json.loads((damaged / "ex02_scaling.ipynb").read_text())
    notebook["cells"] = [cell | {"metadata": {}} for cell in notebook["cells"] * 2]
    (damaged / "ex02_scaling.ipynb").unlink()
    stamp = "2027-01-02 10:00:00 +0200"
    lay_out(damaged, {"ex02_scaling (1).ipynb": json.dumps(notebook), "timestamp.txt": stamp})
    lay_out(course, {"submitted/absent/ps0/ex02_scaling.py": ""})

    for wrong, words in (
        (["--ex", "1-3"], "no notebook ex01"),
        (["--assignment", "p1"], "No student"),
    ):
        args = "class", "grade", "course/submitted", "--out", "out", *wrong
        assert words in cli(*args, cwd=workspace).stderr
    result = cli("class", "grade", "course/submitted", "--ex", "2-3", "--out", "out", cwd=workspace)
    assert (result.returncode, result.stderr) == (0, "")
    ours = {who: round(s["score"], 3) for who, s in students_in(workspace / "out").items()}
    assert ours == theirs | {"damaged": 20, "absent": 0}
    assert exported(course) == {"warns": 20, "partly": 15.333, "damaged": 20}
    assert "2027-01-02 08:00:00" in (course / "grades.csv").read_text()
    assert len(list(workspace.glob("out/backups/gradebook*.db"))) == 1

    tests = workspace / "tests/test_ex02_scaling.py"
    tests.write_text(tests.read_text().replace('"dot_scores": 5', '"dot_scores": 40'))
    result = cli("class", "grade", "course/submitted", "--ex", "2", "--out", "out", cwd=workspace)
    assert "out of 10 in nbgrader and 45 in POINTS" in result.stdout


def test_every_solved_notebook_passes_and_can_be_built_on(grader):
    katas = COURSE.katas.values()
    work = {k.name: notebook_as_script(make_notebook(k, with_answers=True)) for k in katas}
    results = [grader.grade(k, work) for k in katas]
    assert [result for result in results if result.unfinished or result.borrowed] == []


PLUGIN = """
from nbgrader.plugins import BasePlugin
class PerHour(BasePlugin):
    def late_submission_penalty(self, student_id, score, total_seconds_late):
        return score / 10 * total_seconds_late / 3600
"""


@needs_confinement
@pytest.mark.filterwarnings("ignore::sqlalchemy.exc.SAWarning")
def test_late_penalties_are_nbgraders_own(workspace):
    release = "--ex", "2", "--format", "nbgrader", "--assignment", "ps1", "--out", "course"
    cli("class", "release", *release, cwd=workspace)
    course = workspace / "course"
    nbgrader("generate_assignment", "ps1", cwd=course)
    for student, hour in ("prompt", 9), ("late", 13), ("excused", 13):
        folder = shutil.copytree(course / "source/ps1", course / "submitted" / student / "ps1")
        lay_out(folder, {"timestamp.txt": f"2027-01-02 {hour:02}:00:00.000000 UTC"})
    with Gradebook(f"sqlite:///{course}/gradebook.db") as book:
        book.update_or_create_assignment("ps1", duedate="2027-01-02 10:00:00 UTC")
        book.add_student("excused")
        book.add_submission("ps1", "excused").extension = timedelta(hours=2)
        book.db.commit()
    config = (course / "nbgrader_config.py").read_text()

    def grade(setting):
        lay_out(course, {"nbgrader_config.py": config + setting, "per_hour.py": PLUGIN})
        return cli("class", "grade", "course/submitted", "--out", "out", cwd=workspace)

    assert grade("c.LateSubmissionPlugin.penalty_method = 'zero'").stderr == ""
    assert exported(course) == {"prompt": 10, "late": 0, "excused": 0}
    for broken in "c.AssignLatePenalties.plugin_class = 'gone.Plugin'", "oops(":
        assert "nbgrader_config.py of" in grade(broken).stderr

    plugin = "c.AssignLatePenalties.plugin_class = 'per_hour.PerHour'"
    assert grade(plugin).stderr == ""
    assert exported(course) == {"prompt": 10, "late": 7, "excused": 9}
    ours = (course / "grades.csv").read_text()
    nbgrader("autograde", "ps1", cwd=course)
    exported(course)
    assert (course / "grades.csv").read_text() == ours

    lay_out(course, {"submitted/late/ps1/timestamp.txt": "2027-01-02 09:00:00 UTC"})
    lay_out(course, {f"submitted/{who}/ps1/ex02_scaling.ipynb": "{" for who in ("prompt", "new")})
    lay_out(course, {"submitted/excused/ps1/timestamp.txt": "soon"})
    said = " ".join(grade(plugin).stdout.split())
    assert "prompt has 10" in said and "settled: new" in said and "checked: excused" in said
    assert exported(course) == {"prompt": 10, "late": 10, "excused": 9}
    with Gradebook(f"sqlite:///{course}/gradebook.db") as book:
        assert book.find_submission("ps1", "prompt").needs_manual_grade
