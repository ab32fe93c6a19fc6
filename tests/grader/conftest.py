import pytest
from support import COURSE, kata, solutions

from grader.course.workspace import copy_course
from grader.grading.setup import CLASS, UNCONFINED_CLASS, open_grader


@pytest.fixture(scope="session")
def grader():
    with open_grader(COURSE, UNCONFINED_CLASS, seed=11) as grader:
        yield grader


@pytest.fixture(scope="session")
def confined():
    """At the practice seed."""
    with open_grader(COURSE, CLASS) as grader:
        yield grader


@pytest.fixture
def grade(grader):
    """Grades one file. The other katas are right, unless given as in `ex02=...`."""

    def grade(choice, source, **others):
        files = {kata(key).name: text for key, text in (others | {choice: source}).items()}
        files = {k: v.encode() if isinstance(v, str) else v for k, v in files.items()}
        return grader.grade(kata(choice), solutions() | files)

    return grade


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "my katas 練習"
    list(copy_course(COURSE, folder))
    return folder
