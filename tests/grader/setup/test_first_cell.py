"""A notebook's first cell stops at versions that the grader cannot use."""

import importlib.metadata
import sys

import pytest

from grader.classroom.release.notebooks import BUNDLE, SETUP

CHECKS = SETUP.format(bundle=BUNDLE, id="01").partition("from grader.notebook")[0]


def test_old_packages_are_named_with_the_cure(monkeypatch):
    exec(CHECKS, {})
    old, real = {"torch": "2.9.1+cu126", "rich": "13.7.1"}, importlib.metadata.version
    monkeypatch.setattr(importlib.metadata, "version", lambda name: old.get(name) or real(name))
    with pytest.raises(RuntimeError, match=r'%pip install "torch>=2.11" "rich>=13.8"$'):
        exec(CHECKS, {})


def test_an_old_python_is_named(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match=r"Python 3\.11"):
        patch.setattr(sys, "version_info", (3, 10, 12))
        exec(CHECKS, {})
