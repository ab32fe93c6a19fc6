"""What stops `kata class grade` from uploading a wrong mark."""

import pytest
from support import COURSE, answer, cli, kata, lay_out, needs_confinement

from grader.classroom.state import ClassState
from grader.classroom.submissions.downloads import find_students
from grader.classroom.submissions.handed_in import by_most, started_by_each
from grader.errors import KataError

GRADE = "class", "grade", "class", "--out", "out"


@needs_confinement
def test_leaving_out_the_katas_stops_and_says_what_to_type(workspace):
    work = {f"ex{n}.py": answer(n) for n in ("01", "02", "04")} | {"ex05.py": kata("05").stub}
    lay_out(workspace / "class", {f"{who}/{n}": text for who in "abc" for n, text in work.items()})
    lay_out(workspace / "class/keen", {f"{k.name}.py": k.solution for k in COURSE.katas.values()})
    result = cli(*GRADE, cwd=workspace)
    assert (result.returncode, (workspace / "out").exists()) == (2, False)
    assert "01-02: by 4 of 4" in result.stderr and "--ex 01-02,04, or --ex all" in result.stderr
    assert "EX=01-02,04, or EX=all" in cli(*GRADE, cwd=workspace, KATA_MAKE="1").stderr


def test_whole_course_leaves_no_doubt(tmp_path):
    katas = list(COURSE.katas.values())
    lay_out(tmp_path, {f"a/{k.name}.py": k.solution for k in katas} | {"b/essay.pdf": ""})
    owners, _ = find_students(tmp_path, skip=tmp_path / "out")
    assert by_most(list(started_by_each(COURSE, katas, owners, None))) == [k.id for k in katas]


@needs_confinement
def test_kata_that_nobody_did_and_a_persons_mark(workspace):
    lay_out(workspace / "class/1", {"ex02.py": answer("02"), "ex03.py": kata("03").stub})
    lay_out(workspace, {"in.csv": "Student,ID,Section,K (1)\nPoints Possible,,,100\nA,1,S,0\n"})
    grade = *GRADE, "--ex", "2-3", "--gradebook", "in.csv"
    said = " ".join(cli(*grade, cwd=workspace).stdout.split())
    for text in said, (workspace / "out/report.html").read_text():
        assert "nobody handed in work on kata 03" in text and "1 has 0, and scored 50" in text
    assert "A,1" not in (workspace / "out/upload.csv").read_text()
    cli(*grade, "--replace-marks", cwd=workspace)
    assert "A,1,S,50" in (workspace / "out/upload.csv").read_text()


@needs_confinement
def test_second_run_into_one_folder_is_refused(workspace):
    lay_out(workspace, {"class/a/ex02.py": answer("02")})
    with ClassState(workspace / "out").lock():
        result = cli(*GRADE, "--ex", "2", cwd=workspace)
    assert result.returncode == 2 and "Another run is grading into out" in result.stderr
    assert [path.name for path in workspace.glob("out/**/*.json")] == []
    with ClassState(workspace / "out").lock():
        pass


@pytest.mark.parametrize("damage", [b"", b"\0" * 9, b'{"seed": "\xff"}', b"[]"])
def test_damaged_seed_is_taken_from_the_results(tmp_path, damage):
    lay_out(tmp_path, {".state/seed.json": damage})
    with pytest.raises(KataError, match="--seed"):
        ClassState(tmp_path).seed(None)
    lay_out(tmp_path, {"results.json": '{"seed": 5, "students": []}'})
    assert ClassState(tmp_path).seed(None) == 5
