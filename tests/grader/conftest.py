import pytest
from support import COURSE, kata, solutions

from grader.course.workspace import copy_course
from grader.judge.grader import Grader
from grader.judge.store import Store
from grader.run.runner import Runner


@pytest.fixture(scope="session")
def runner():
    with Runner(COURSE.root) as runner:
        yield runner


@pytest.fixture(scope="session")
def grader(runner):
    return Grader(COURSE, runner, Store(), seed=11, secret=True)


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
