"""The course itself is sound, and what is generated from it is current."""

import os
import zlib

import msgspec
import pytest
from support import COURSE, ROOT

from grader.classroom.release.handout import program_files
from grader.classroom.release.leaks import refuse_leaks
from grader.course.source import parse
from grader.course.stubs import ANSWER, make_stub
from grader.course.workspace import PYTEST_INI, STUB_DIGESTS, stub_digests
from grader.errors import KataError

each_kata = pytest.mark.parametrize("kata", COURSE.katas.values(), ids=list(COURSE.katas))


@each_kata
def test_stub_gives_nothing_away(kata):
    assert "SOLUTION" not in kata.stub
    assert "from torch" not in kata.stub or "\nimport torch\n" in kata.stub
    assert not parse(kata.stub.encode()).error
    told = kata.stub + str(kata.hints) + "".join(m.message for m in kata.catalogue.mistake)
    for block in ANSWER.finditer(kata.solution):
        for line in block["code"].splitlines():
            code = line.partition("#")[0].strip()
            assert len(code) < 25 or code not in told


def test_generated_files_are_current():
    stubs = {kata.name: kata.stub for kata in COURSE.katas.values()}
    assert (ROOT / STUB_DIGESTS).read_text() == stub_digests(stubs), "run: make stubs"
    assert (ROOT / "pytest.ini").read_text() == PYTEST_INI


@pytest.mark.skipif("KATA_PRISTINE" not in os.environ, reason="exercises/ is the learner's")
def test_committed_stubs_are_pristine():
    found = {path.stem: path.read_text() for path in (ROOT / "exercises").glob("*.py")}
    assert found == {kata.name: kata.stub for kata in COURSE.katas.values()}


def test_stub_drops_helpers_and_telling_imports():
    stub = make_stub(
        "import math\nimport torch\nfrom .ex01_a import f\n\n"
        "### BEGIN SOLUTION\nSECRET = 1\n### END SOLUTION\n"
        "def g():\n    ### BEGIN SOLUTION\n    return math.pi\n    ### END SOLUTION\n"
    )
    assert stub.startswith("import torch\nfrom ex01_a import f\n\ndef g():\n    raise NotImpl")


@pytest.mark.parametrize(
    ("markers", "line"), [("BEGIN", 1), ("END", 1), ("BEGIN BEGIN END", 1), ("BEGIN END END", 3)]
)
def test_unpaired_marker_is_an_error(markers, line):
    with pytest.raises(ValueError, match=f"on line {line} "):
        make_stub("".join(f"### {marker} SOLUTION\n" for marker in markers.split()))


@pytest.mark.parametrize(
    ("choice", "ids"),
    [
        *[(c, "03") for c in ("03", "3", "003", "softmax", "SoftMax", "ex03", "ex03_softmax")],
        ("exercises/ex03_softmax.py", "03"),
        ("gpu-parity", "07"),
        ("02-04", "02 03 04"),
        ("5, 1", "01 05"),
    ],
)
def test_choices(choice, ids):
    assert [kata.id for kata in COURSE.select([choice])] == ids.split()


def test_leading_zero_is_not_octal(tmp_path):
    (tmp_path / "tests").mkdir()
    for name in "ex08_a", "ex09_b", "ex10_c":
        (tmp_path / "tests" / f"test_{name}.py").touch()
    course = type(COURSE)(tmp_path)
    assert [kata.id for kata in course.select(["08", "010"])] == ["08", "10"]


@pytest.mark.parametrize("choice", ["99", "0", "07-01", "01-99", "nonsense", "s", "", "-"])
def test_unknown_choice_lists_the_katas(choice):
    with pytest.raises(KataError, match="03  softmax"):
        COURSE.select([choice])


def test_whole_course_can_be_handed_out():
    katas = list(COURSE.katas.values())
    paths = [*ROOT.glob("tests/*.py"), *ROOT.glob("demos/*.py")]
    files = {str(path.relative_to(ROOT)): path.read_bytes() for path in paths} | program_files()
    files |= {f"exercises/{kata.name}.py": kata.stub.encode() for kata in katas}
    refuse_leaks(files, hidden=katas, given=[])
    with pytest.raises(KataError, match=r"notes\.txt holds code"):
        refuse_leaks({"notes.txt": katas[2].solution.encode()}, hidden=katas, given=[])
    key = zlib.compress(msgspec.msgpack.encode({"mistakes": [{"message": katas[2].solution}]}))
    with pytest.raises(KataError, match=r"a\.key holds code"):
        refuse_leaks({"a.key": key}, hidden=katas, given=[])
