"""What users stored with an earlier release still opens. format1.zip was written by 0.1.0."""

import zipfile
from pathlib import Path

import pytest
from support import cli, lay_out

from grader.classroom.state import ClassState


@pytest.fixture
def stored(tmp_path):
    zipfile.ZipFile(Path(__file__).with_name("format1.zip")).extractall(tmp_path)
    return tmp_path


@pytest.mark.parametrize(("code", "words"), [("x**2", "passed, 10/10"), ("2 * x", "doubles x")])
def test_handout(stored, code, words):
    lay_out(stored / "handout", {"exercises/ex01_square.py": f"def square(x): return {code}"})
    assert words in cli("test", cwd=stored / "handout").stdout


def test_class_run(stored):
    state = ClassState(stored / "grades")
    [kata] = state.read("ada").student.katas
    assert (state.seed(None), kata.max_score, kata.tasks[0].cause) == (5, 10, "doubled")


def test_progress(workspace):
    entry = '{"version": "", "status": "", "tasks": {}, "hints": {"project": 1}}'
    lay_out(
        workspace, {".kata/progress.json": f'{{"format": 1, "katas": {{"ex01_qkv": {entry}}}}}'}
    )
    assert "hint 2 of 3" in cli("hint", cwd=workspace).stdout
