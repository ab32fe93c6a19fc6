"""A notebook's check, in a real kernel. It agrees with the test and the grade, or says why not."""

import contextlib
import os
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jupyter_client.manager import start_new_kernel
from support import COURSE, answer, kata, lay_out, marked, needs_confinement, notebook

from grader.classroom.release.formats import release_notebooks
from grader.classroom.release.notebooks import BUNDLE, SETUP
from grader.course.course import Course
from grader.course.workspace import copy_course
from grader.practice.testing import Practice

SOFTMAX = "def softmax_rows(s):\n    return (s - s.logsumexp(-1, keepdim=True)).exp() * math.cos(0)"
STUB = "def softmax_rows(s):\n    raise NotImplementedError"
OWN, EARLIER = "ex03_softmax.ipynb", "ex02_scaling.ipynb"


class Kernel:
    def __init__(self, client, folder):
        self.client, self.folder = client, folder

    def run(self, code, cell_id=None):
        """What it prints, on one line. JupyterLab and VS Code say which cell the code is from."""
        content = {"code": code, "silent": False, "store_history": True, "allow_stdin": False}
        request = self.client.session.msg("execute_request", content, metadata={"cellId": cell_id})
        self.client.shell_channel.send(request)
        text = ""
        while True:
            reply = self.client.get_iopub_msg(timeout=200)
            text += reply["content"].get("text", "") + reply["content"].get("evalue", "")
            is_ours = reply["parent_header"].get("msg_id") == request["header"]["msg_id"]
            if is_ours and reply["content"].get("execution_state") == "idle":
                return " ".join(re.sub(r"\x1b\[\d+m", "", text).split())

    def check(self, task="softmax_rows"):
        return self.run(f"check({task!r})")

    def save(self, name, *cells):
        lay_out(self.folder, {name: notebook(*cells)})


@contextlib.contextmanager
def started(folder, choice):
    manager, client = start_new_kernel(cwd=str(folder))
    try:
        kernel = Kernel(client, folder)
        assert not kernel.run(SETUP.format(bundle=BUNDLE, id=choice))
        kernel.run("from grader.notebook import check")
        yield kernel
    finally:
        client.stop_channels()
        manager.shutdown_kernel()


@pytest.fixture
def folder(tmp_path):
    release_notebooks(COURSE, [kata("02"), kata("03")], False, tmp_path / "notebooks")
    return tmp_path / "notebooks"


def test_check_says_how_the_saved_notebook_differs(folder):
    lay_out(folder, {"ex02_scaling.py": answer("02")})
    with started(folder, "03") as kernel:
        kernel.run("import math", "imports")
        kernel.run(SOFTMAX, "answer")
        assert re.search("passed.* would get 0/5.* still has the stub", kernel.check())
        kernel.save(OWN, "import math", SOFTMAX)
        assert kernel.check() == "softmax_rows: passed, 5/5"
        kernel.save(OWN, SOFTMAX)
        assert re.search("would get 0/5.* `math` is used.* cell 1, line 2", kernel.check())
        kernel.save(OWN, "import math", SOFTMAX.replace("_rows", ""))
        assert "would get 0/5" in kernel.check()
        (folder / OWN).unlink()
        assert "No saved copy" in kernel.check()

        kernel.run("softmax_rows = softmax_rows(__import__('torch').ones(2))")
        assert "passed" in kernel.check()
        kernel.run(SOFTMAX.replace("_rows", ""), "answer")
        assert "not started" in kernel.check()
        kernel.run(SOFTMAX)
        kernel.run(STUB)
        assert "not started" in kernel.check()
        kernel.run(SOFTMAX.replace("return", "retrun"))
        assert re.search(r"cell \[\d+\], line 2: retrun", kernel.check())


def test_earlier_kata_is_found_or_the_reason_is_given(folder):
    with started(folder, "03") as kernel:
        kernel.run(answer("03").replace("from .", "from "))
        assert f"save it here as {EARLIER}" in kernel.check()
        kernel.save(EARLIER, answer("02", ("math.sqrt(d)", "d")))
        assert re.search(f"as saved in {EARLIER}: .*divided by d itself", kernel.check())
        os.utime(folder / EARLIER, (1, 1))
        kernel.save("ex02_scaling (1).ipynb", answer("02"), "def mine(): return 'my helper'")
        assert "passed" in kernel.check("attention")
        kernel.run("start('03')")
        assert kernel.run("from ex02_scaling import mine; print(mine())") == "my helper"


VARIANTS = [*kata("02").catalogue.mistake, *kata("02").catalogue.right]
HABITS = [
    "import not_installed",
    "print('noise')",
    "import torch\ndot_scores = torch.jit.script(dot_scores)",
    "def helper(): return helper",
    "# Größe",
    "data = open('no such file')",
    "if __name__ == '__main__':\n    dot_scores = None",
    "def dot_scores(q, k):\n    raise ValueError",
]


@needs_confinement
def test_test_check_and_grade_agree(folder, tmp_path_factory, confined):
    """A handout has no stand-ins, so there a task that calls a wrong one may score less."""
    list(copy_course(COURSE, workspace := tmp_path_factory.mktemp("workspace")))
    with started(folder, "02") as kernel, Practice(workspace) as practice:

        @settings(derandomize=True, max_examples=25, deadline=None, database=None)
        @given(
            st.sampled_from(VARIANTS), st.lists(st.sampled_from(HABITS), max_size=2, unique=True)
        )
        def agree(variant, habits):
            if "jit" in str(habits) and variant.code:
                return  # TorchScript cannot compile every style
            code = "\n".join([variant.apply(kata("02").solution), *habits])
            lay_out(workspace, {"exercises/ex02_scaling.py": code})
            own = Course(workspace)
            tested = practice.grader().grade(own.select(["02"])[0], own.exercises())
            kernel.run(code, "answer")
            for name, content in ("ex02.py", code), ("ex02.ipynb", notebook(code)):
                _, [graded] = marked(confined, tmp_path_factory.mktemp("s"), "02", {name: content})
                for one, other in zip(tested.tasks, graded.tasks, strict=True):
                    assert one.score == other.score or (
                        name == "ex02.ipynb" and "raise Val" in code
                    )
            for one in tested.tasks:
                checked = float(kernel.run(f"print('=', check({one.name!r}))").rpartition("=")[2])
                assert checked <= one.score if one.borrowed else checked == one.score

        agree()


def test_check_names_the_guilty_line_of_a_cell(folder):
    with started(folder, "02") as kernel:
        kernel.run("def dot_scores(q, k):\n    turned = q.mT\n    return q @ turned")
        assert re.search(r"cell \[\d+\], line 2: turned = q.mT", kernel.check("dot_scores"))
