"""Which Python, which torch and which extras a set-up takes."""

import json
import re
import sys
import tomllib

import pytest
from support import ROOT

from grader.classroom.release.notebooks import SETUP
from scripts import launch, pythons, torches


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Puts stand-ins for Pythons on the PATH, and gives the name of the one that is chosen."""
    for name in "PYTHON", "TORCH":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(pythons, "PLACES", f"{tmp_path}/elsewhere-*")
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python3"))

    def choose(installed):
        for name, description in installed.items():
            version, system, torch = [*description.split(), "", ""][:3]
            numbers = list(map(int, version.split(".")))
            facts = json.dumps([str(tmp_path / name), "/usr", numbers, system, torch, True])
            (tmp_path / name).write_text(f"#!/bin/sh\necho '{facts}'")
            (tmp_path / name).chmod(0o755)
        return pythons.choose(str(tmp_path / ".venv")).rpartition("/")[2]

    return choose


@pytest.mark.parametrize(
    ("installed", "chosen"),
    [
        ({"python3": "3.11", "python3.13": "3.13"}, "python3"),
        ({"python3": "3.9", "python3.11": "3.11", "python3.13": "3.13"}, "python3.13"),
        ({"python3": "3.10", "elsewhere-1": "3.12"}, "elsewhere-1"),
        ({"python3": "3.15", "python3.12": "3.12"}, "python3.12"),
        ({"python3": "3.15 linux-x86_64 2.15.0", "python3.12": "3.12"}, "python3"),
        ({"python3": "3.15", "python": "2.7"}, "python3"),
        ({"python3": "3.12 macosx-x86_64", "python3.11": "3.11 macosx-arm64"}, "python3.11"),
        ({"python3": "3.12 macosx-x86_64 2.11.0"}, "python3"),
        ({"python3": "3.13 win-arm64", "python": "3.13 win32", "python3.12": "3.12"}, "python3.12"),
    ],
)
def test_a_suitable_python_is_found(machine, installed, chosen):
    assert machine(installed) == chosen


@pytest.mark.parametrize(
    ("python", "words"),
    [
        ("3.9", "(?s)3.9, at .* is too old.*Install"),
        ("3.12 macosx-x86_64 2.2.2", "On an Intel Mac"),
    ],
)
def test_with_no_suitable_python_the_reason_is_given(machine, python, words):
    with pytest.raises(pythons.NoPython, match=words):
        machine({"python3": python})


def test_a_named_python_comes_before_the_remembered_one(machine, tmp_path, monkeypatch):
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv" / pythons.REMEMBERED).write_text(str(tmp_path / "mine"))
    assert machine({"python3": "3.12"}) == "python3"  # since that one is gone
    assert machine({"mine": "3.11", "other": "3.13", "old": "3.10"}) == "mine"
    monkeypatch.setenv("PYTHON", "other")
    assert machine({}) == "other"
    for name, words in ("old", "too old"), ("absent", "does not run"):
        monkeypatch.setenv("PYTHON", name)
        with pytest.raises(pythons.NoPython, match=words):
            machine({})


@pytest.mark.parametrize(
    ("available", "chosen"),
    [
        ("2.16.0, 2.13.1, 2.13.0+cpu, 2.12.1", "2.13.0"),
        ("2.11.0, 2.10.0, 2.9.1", "2.11.0"),  # macOS 13
        ("2.16.0, 2.15.0", "2.15.0"),  # Python 3.15
        ("2.14.1, 2.14.0, 2.13.0rc1, 2.11.0", "2.14.1"),
        ("2.2.2, 2.2.1", None),  # an Intel Mac
    ],
)
def test_nearest_torch(available, chosen):
    assert (
        torches.nearest(torches.offered(f"torch (x)\nAvailable versions: {available}\n")) == chosen
    )


def test_being_offline_is_not_called_a_lack_of_wheels():
    none = "ERROR: No matching distribution found for torch"
    assert "finds no torch" in torches.why_none(none)
    assert "cannot reach" in torches.why_none(f"WARNING: Retrying (Retry(total=1))\n{none}")


def test_oldest_versions_agree_with_pyproject():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["requires-python"] == ">={}.{}".format(*pythons.OLDEST)
    in_cell = {f"{n}>={a}.{b}" for n, a, b in re.findall(r"(\w+)=\((\d+), (\d+)\)", SETUP)}
    assert "torch>=2.11" in in_cell <= set(project["dependencies"])
    assert (pythons.is_accepted("2.10.9"), pythons.is_accepted("2.11.0a0+git")) == (False, True)


@pytest.mark.parametrize(
    ("command", "extras"),
    [
        ("test 01", ""),
        ("demo 04", "demo"),
        ("class release --out x", ""),
        ("class release --format=nbgrader", "nbgrader"),
        ("class grade a.zip --scheduler b", "demo cluster"),
        ("class grade a.zip --gradebook marks.db", "demo nbgrader"),
        ("class grade course/submitted", "demo nbgrader"),
    ],
)
def test_a_command_gets_its_extras(command, extras, tmp_path, monkeypatch):
    (tmp_path / "course/submitted").mkdir(parents=True)
    (tmp_path / "course/gradebook.db").touch()
    monkeypatch.chdir(tmp_path)
    assert launch.extras_for(command.split()) == extras.split()
