"""Finding each student's files, in every layout."""

import io
import tarfile
import zipfile

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import COURSE, answer, kata, lay_out, zip_of

from grader.classroom.submissions.collect import gather
from grader.classroom.submissions.downloads import find_students
from grader.errors import KataError

KATAS = COURSE.select(["02"])
OLD, NEW = "old = 1", "new = 2"


def collect(path, **options):
    owners, _ = find_students(path, skip=path / "out")
    return {owner.id: gather(COURSE, KATAS, owner, **options) for owner in owners}


def found(path, **options):
    works = collect(path, **options).items()
    msgspec.json.encode([work.files for _, work in works])  # as the results must
    return {
        who: work.submission["ex02_scaling"].decode() if work.status == "graded" else work.status
        for who, work in works
    }


def tar_of(name, content=b"", **fields):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        member = tarfile.TarInfo(name)
        member.size = len(content)
        for field, value in fields.items():
            setattr(member, field, value)
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


LAYOUTS = {
    "plain": (
        {
            "ada/hw/deep/EX02_Scaling (1).py": NEW,
            "ada/__MACOSX/hw/._ex02_scaling.py": "\0",
            "ada/.ipynb_checkpoints/ex02_scaling-checkpoint.py": OLD,
            "ada/test_ex02_scaling.py": OLD,
            "ada/conftest.py": OLD,
            "山田 花子/a.zip": zip_of({"b.zip": zip_of({"ex02_scaling.py": NEW})}),
            "tar/work.tar.gz": tar_of("./x/ex2.py", NEW.encode()),
            "zipped.zip": zip_of(
                {"exercises/ex02_scaling.py": NEW, "solutions/ex02_scaling.py": OLD}
            ),
            "copies/a/ex02.py": NEW,
            "copies/b/ex02.py": NEW + "\r\n",
            "copies/handout/ex02_scaling.py": kata("02").stub,
            "two/ex02_scaling.py": OLD,
            "two/ex02_scaling (1).py": NEW,
            "renamed/homework.py": NEW,
            "beside/ex02_scaling.py": kata("02").stub,
            "beside/mine.py": "def dot_scores(q, k): ...",
            "all/ex01-07.py": answer("01") + answer("02"),
            "xz/work.tar.xz": "",
            "latin/w.tgz": tar_of("\udcdcbung/ex02.py", NEW.encode()),
            "al_2025_01_hw.zip": zip_of({"ex02.py": NEW}),
            "bo_2025_01_hw.zip": zip_of({"ex02.py": OLD}),
            "nothing/essay.pdf": "",
            "chat/notes.txt": "Sorry, I ran out of time.",
            ".DS_Store": "",
        },
        dict.fromkeys(["ada", "山田 花子", "tar", "zipped", "copies"], NEW)
        | {"two": "ambiguous", "renamed": "unrecognised", "nothing": "unrecognised"}
        | {"all": answer("01") + answer("02"), "chat": "missing"}
        | {"beside": "unrecognised", "xz": "unrecognised", "latin": NEW}
        | {"al_2025_01_hw": NEW, "bo_2025_01_hw": OLD},
    ),
    "canvas": (
        {
            "lovelaceada_4211_90017_ex02.py": OLD,
            "lovelaceada_LATE_4211_90388_ex02-1.py": NEW,
            "lovelaceada_4212_9999_ex02-9.py": OLD,
            "lovelaceada_late_4212_90020_ex02-1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed.py": NEW,
            "team_1_4213_90021_ex02_scaling.py": NEW,
            "müller_ü_4214_90022_2027_01_hw-1.tar.gz": tar_of("ex02.py", NEW.encode()),
            "LATE_anon_aB3xZ_90023_ex02.py": NEW,
            "typist_4215_text.html": "",
        },
        dict.fromkeys(["4211", "4212", "4213", "4214", "anon_aB3xZ"], NEW)
        | {"4215": "unrecognised"},
    ),
    "moodle": (
        {
            "Ada Lovelace_11_assignsubmission_file/ex02_scaling.py": NEW,
            "Ada Lovelace_11_assignsubmission_onlinetext/onlinetext.html": "",
            "Ada Lovelace_12_assignsubmission_file_/ex02_scaling.py": NEW,
            "Participant_13_assignsubmission_file_ex02_scaling.py": NEW,
            "Иван Петров_14_assignsubmission_file_w.zip": zip_of({"ex02.py": NEW}),
        },
        dict.fromkeys(["11", "12", "13", "14"], NEW),
    ),
    "blackboard": (
        {
            "HW_1_a_byron_attempt_2027-01-02-10-00-00_ex02_scaling.py": NEW,
            "HW_1_a_byron_attempt_2026-12-31-23-00-00_ex02_scaling.py": OLD,
            "HW_1_a_byron_attempt_2027-01-02-10-00-00.txt": "Name: Ada B (a_byron)\r\nAssignment",
            "HW_1_bob_attempt_2027-01-01-10-00-00_ex02_scaling.py": NEW,
        },
        {"a_byron": NEW, "bob": NEW},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("form", ["folder", "zip", "wrapped zip", "zip in a folder"])
def test_layout(tmp_path, layout, form):
    files, expected = LAYOUTS[layout]
    if form == "wrapped zip":
        files = {f"submissions/{name}": content for name, content in files.items()}
    lay_out(tmp_path, files if form == "folder" else {"submissions.zip": zip_of(files)})
    assert found(tmp_path if "folder" in form else tmp_path / "submissions.zip") == expected


def test_nbgraders_folder_with_two_assignments(tmp_path):
    lay_out(tmp_path, {"submitted/ada/ps1/ex02.py": OLD, "submitted/ada/ps2/ex02.py": NEW})
    assert found(tmp_path / "submitted") == {"ada": "ambiguous"}
    assert found(tmp_path / "submitted", assignment="ps2") == {"ada": NEW}


def test_unsafe_work_is_refused_for_that_student_alone(tmp_path):
    link = io.BytesIO()
    with zipfile.ZipFile(link, "w") as archive:
        entry = zipfile.ZipInfo("ex02.py")
        entry.external_attr = 0o120777 << 16
        archive.writestr(entry, "../good/ex02.py")
    nested = zip_of({"ex02.py": NEW})
    for _ in range(4):
        nested = zip_of({"again.zip": nested})
    bad = {
        "up/a.zip": zip_of({"../../ex02.py": NEW}),
        "backslash/a.zip": zip_of({"..\\ex02.py": NEW}),
        "absolute/a.zip": zip_of({"/tmp/ex02.py": NEW}),
        "ziplink/a.zip": link.getvalue(),
        "tarlink/a.tgz": tar_of("ex02.py", type=tarfile.LNKTYPE, linkname="x"),
        "huge/a.zip": zip_of({"ex02.py": "#" * 600_000}),
        "bomb/a.zip": zip_of({f"{i}.bin": bytes(30_000_000) for i in range(7)}),
        "nested/a.zip": nested,
        "deep/a.zip": zip_of({"a/" * 500 + "ex02.py": NEW}),
        "damaged/a.zip": zip_of({"ex02.py": NEW})[:-30],
        "link/readme": "",
    }
    lay_out(tmp_path, bad | {"good/ex02.py": NEW})
    (tmp_path / "link/ex02.py").symlink_to(tmp_path / "good/ex02.py")
    (tmp_path / "linked").symlink_to(tmp_path / "good")
    refused = [name.partition("/")[0] for name in bad] + ["linked"]
    assert found(tmp_path) == dict.fromkeys(refused, "refused") | {"good": NEW}


def test_one_kata_is_never_taken_for_several(tmp_path):
    lay_out(tmp_path, {f"{k.id}/{k.name}.py": k.solution for k in COURSE.katas.values()})
    owners, _ = find_students(tmp_path, skip=tmp_path / "out")
    assert {gather(COURSE, COURSE.select(["all"]), owner).status for owner in owners} == {"graded"}


def test_student_with_no_code_is_told_what_arrived(tmp_path):
    assert collect(lay_out(tmp_path, {"ada/essay.pdf": ""}))["ada"].problem.files == ["essay.pdf"]
    assert collect(lay_out(tmp_path, {"bo_42_link.html": ""}))["42"].status == "unrecognised"


def test_folder_with_no_students(tmp_path):
    with pytest.raises(KataError, match="kata grade DIR"):
        collect(lay_out(tmp_path, {"ex02_scaling.py": NEW}))


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.integers(0, 300), st.binary(min_size=1, max_size=8))
def test_any_damage_to_an_archive_is_survived(tmp_path_factory, position, noise):
    archives = {"a/w.zip": zip_of({"x/ex02.py": NEW * 9}), "b/w.tgz": tar_of("ex02.py", b"x = 1")}
    for name, data in archives.items():
        at = position % len(data)
        archives[name] = data[:at] + noise + data[at + len(noise) :]
    assert found(lay_out(tmp_path_factory.mktemp("class"), archives)).keys() == {"a", "b"}


def test_output_folder_among_the_submissions(tmp_path):
    lay_out(tmp_path, {"submissions.zip": zip_of({"a/ex02.py": NEW}), "out/results.json": ""})
    assert found(tmp_path) == {"a": NEW}


@pytest.mark.parametrize(
    "code",
    [
        f"def dot_scores(): raise X({'+'.join('a' * 600)})",
        "# coding: raw_unicode_escape\n'\\ud800'",
    ],
    ids=["deep", "surrogate"],
)
def test_odd_code_does_not_stop_collection(tmp_path, code):
    assert found(lay_out(tmp_path, {"a/ex02.py": code})) == {"a": code}
