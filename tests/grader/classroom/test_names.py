"""Students' names, in any script and any encoding, stay apart and stay legible."""

import os

import pytest
from support import lay_out, zip_of

from grader.classroom.submissions.downloads import find_students
from grader.classroom.submissions.tree import from_path, unpack
from grader.errors import KataError
from grader.present.pages import TEMPLATES
from grader.present.text import inert

JAPANESE = ["能登", "能村", "十河", "山田", "山田能"]


def zip_in(encoding, paths):
    """As Windows writes one: with names in its code page, and nothing to say which."""
    names = [path.encode(encoding) for path in paths]
    stand_ins = [chr(ord("A") + i) * len(name) for i, name in enumerate(names)]
    content = zip_of(dict(zip(stand_ins, map(str, range(len(names))), strict=True)))
    for stand_in, name in zip(stand_ins, names, strict=True):
        content = content.replace(stand_in.encode(), name)
    return content


def files_in(node):
    return [node.name] if node.kind == "file" else [f for n in node.list() for f in files_in(n)]


def students(path):
    owners, strays = find_students(path, skip=path / "out")
    assert not strays
    return {o.id: [name for up in o.uploads for name in files_in(up.node)] for o in owners}


def in_zip(tmp_path, content):
    return students(lay_out(tmp_path, {"class.zip": content}) / "class.zip")


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("cp932", JAPANESE), ("big5", ["許一", "許二", "功A", "功B"]), ("gbk", ["乗一", "乗二"])],
)
def test_letter_that_ends_like_a_backslash_is_no_separator(tmp_path, encoding, names):
    found = in_zip(tmp_path, zip_in(encoding, [f"{name}/ex03.py" for name in names]))
    assert list(found.values()) == [["ex03.py"]] * len(names)


@pytest.mark.parametrize("encoding", ["utf-8", "cp850"])
def test_backslashes_as_separators(tmp_path, encoding):
    paths = ["ada\\hw\\ex03.py", "José\\ex02.py", "José\\hw\\ex03.py", "Zoë\\ex03.py"]
    expected = {"ada": ["ex03.py"], "José": ["ex02.py", "ex03.py"], "Zoë": ["ex03.py"]}
    assert in_zip(tmp_path, zip_in(encoding, paths)) == expected


@pytest.mark.parametrize("form", ["{}\\ex03.py", "{}.zip", "{}_1_2_ex03.py"])
def test_backslash_that_may_be_either_is_refused(tmp_path, form):
    with pytest.raises(KataError, match=r"not in UTF-8.*backslash"):
        in_zip(tmp_path, zip_in("cp932", [form.format(name) for name in JAPANESE]))


def test_backslash_in_one_students_own_zip_costs_nothing(tmp_path):
    lay_out(tmp_path, {"w.zip": zip_in("cp932", ["能登\\ex03.py"])})
    assert files_in(unpack(from_path(tmp_path / "w.zip"))) == ["ex03.py"]


@pytest.mark.parametrize(
    "names",
    [[os.fsdecode(name.encode("cp1251")) for name in ("Иван", "Петр")], ["\u585a", "\ufa10"]],
    ids=["not UTF-8", "alike once normalised"],
)
def test_folders_never_merge(tmp_path, names):
    lay_out(tmp_path, {f"{name}/ex03.py": "" for name in names})
    assert list(students(tmp_path).values()) == [["ex03.py"]] * 2


@pytest.mark.parametrize("end", ["/ex03.py", "_/ex03.py", "_ex03.py"])
@pytest.mark.parametrize("group", ["Default group", "Standardgruppe"])
def test_moodles_default_group_has_no_id(tmp_path, group, end):
    lay_out(tmp_path, {f"{who}_assignsubmission_file{end}": "" for who in (group, "Team 1_7")})
    assert students(tmp_path) == {group: ["ex03.py"], "7": ["ex03.py"]}


@pytest.mark.parametrize("gap", "\u3000\u00a0\u202f\u200c\u200d\u180e", ids=ascii)
def test_spaces_and_joiners_are_part_of_a_name(gap):
    name = f"山田{gap}花子"
    assert inert(name) == TEMPLATES.from_string("{{ name }}").render(name=name) == name


@pytest.mark.parametrize("control", "\x1b\r\x85\x9b\u2028\u202e\u2066\u200f\udc80", ids=ascii)
def test_controls_are_spelt_out(control):
    assert inert(control) == ascii(control)[1:-1]
