"""An exercise file runs by itself, as from an editor's Run button."""

import sys

from support import COURSE, kata, lay_out, run

from grader.classroom.release.handout import make_handout
from grader.course.stubs import solved


def test_every_stub_runs_from_another_folder(workspace, tmp_path):
    # One Python for all, since each would load torch. It has the path that a script would have.
    code = "import runpy, sys; sys.path[0] = sys.argv[1]\n"
    code += "for path in sys.argv[2:]: runpy.run_path(path, run_name='__main__')"
    files = sorted(workspace.glob("exercises/ex*.py"))
    result = run(sys.executable, "-c", code, workspace / "exercises", *files, cwd=tmp_path)
    assert (len(files), result.returncode, result.stderr) == (len(COURSE.katas), 0, "")


def test_an_experiment_reaches_katas_that_were_given(tmp_path):
    lay_out(tmp_path / "handout", make_handout(COURSE, [kata("04")], earlier_given=True))
    with (path := tmp_path / "handout/exercises/ex04_heads.py").open("a") as file:
        file.write("print(attention(*torch.ones(3, 1, 2))[0].tolist())")
    assert run(sys.executable, path, cwd=tmp_path).stdout == "[[1.0, 1.0]]\n"


def test_each_spelling_of_an_import_loses_its_dot():
    before = "from . import ex01_a\ndef f():\n    from .ex02_b import g\n"
    assert solved(before) == "import ex01_a\ndef f():\n    from ex02_b import g\n"
