"""Filling in an LMS's own gradebook."""

import csv
import io

import pytest

from grader.classroom.ledger import Student
from grader.classroom.sheets import fill, read_sheet
from grader.errors import KataError

CANVAS = [
    ["Student", "ID", "SIS Login ID", "Section", "Quiz (7)", "Katas (8)", "Current Score"],
    ["", "", "", "", "", "Manual Posting", ""],
    ["    Points Possible", "", "", "", "5.00", "100.00", "(read only)"],
    ["Müller, A", "1", "am", "S", "4", "", "1"],
    ["B", "2", "bb", "S", "", "EX", ""],
    ["C", "3", "cc", "S", "", "12", ""],
    ["D", "4", "dd", "S", "", "", ""],
]


def student(id, score=7.5, lms="canvas", name="", status="graded"):
    known = {"lms": lms, "name": name, "status": status, "files": {}, "katas": []}
    return Student(id=id, score=score, max_score=10, **known)


def filled(tmp_path, rows, students, column=None, delimiter=",", encoding="utf-8", before=""):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    (tmp_path / "in.csv").write_bytes((before + text.getvalue()).encode(encoding))
    content, _, notices = fill(read_sheet(tmp_path / "in.csv", column), students)
    return list(csv.reader(io.StringIO(content.decode(encoding)), delimiter=delimiter)), notices


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"encoding": "utf-8-sig"},
        {"encoding": "cp1252", "delimiter": ";"},
        {"delimiter": "\t"},
        {"before": "Grades for term 1\n\n,,,\n"},
    ],
    ids=str,
)
def test_canvas(tmp_path, form):
    students = [student("1"), student("2"), student("3", 0, status="refused"), student("9")]
    rows, notices = filled(tmp_path, CANVAS, students, "katas", **form)
    assert rows == [*CANVAS[:3], ["Müller, A", "1", "am", "S", "4", "75", "1"], *CANVAS[4:]]
    assert notices[0].endswith("matches: 9") and notices[1].endswith(": D (4)")


def test_lowering_an_existing_mark_is_pointed_out(tmp_path):
    assert "3, from 12 to 10" in filled(tmp_path, CANVAS, [student("3", 1)], "katas")[1][0]
    assert "lowers" not in str(filled(tmp_path, CANVAS, [student("3", 1.2)], "katas")[1])


def test_folders_are_matched_by_login_and_never_twice(tmp_path):
    students = [student("DD", lms=""), student("am", lms=""), student("1", lms="")]
    rows, notices = filled(tmp_path, CANVAS, students, "Katas (8)")
    assert [row[5] for row in rows[3:]] == ["", "EX", "12", "75"]
    assert "am and 1 match the same row" in notices[0]


@pytest.mark.parametrize("column", [None, "Nonsense"])
def test_column_is_never_guessed(tmp_path, column):
    with pytest.raises(KataError, match=r"--column:\n  Quiz \(7\)\n  Katas \(8\)"):
        filled(tmp_path, CANVAS, [], column)


@pytest.mark.parametrize("column", ["Katas", "8", "katas 1\u20137"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_column_by_a_part_of_its_title(tmp_path, column, encoding):
    header = [title.replace("Katas", "Katas 1\u20137") for title in CANVAS[0]]
    rows, _ = filled(tmp_path, [header, *CANVAS[1:]], [student("1")], column, encoding=encoding)
    assert rows[3][5] == "75"


def test_part_that_fits_two_columns_is_not_guessed(tmp_path):
    with pytest.raises(KataError, match="fits 2 columns"):
        filled(tmp_path, [["Student", "ID", "Katas 1 (7)", "Katas 2 (8)"]], [], "katas")


def test_column_in_utf8_is_never_taken_for_a_mangled_one(tmp_path):
    with pytest.raises(KataError, match="fits 0 columns"):
        filled(tmp_path, [["Student", "ID", "作业 (7)"]], [], "第一组")


def test_moodle_in_german(tmp_path):
    sheet = [
        ["ID", "Vollständiger Name", "Status", "Bewertung", "Bestwertung", "Zuletzt geändert"],
        ["Teilnehmer/in11", "Jörg A", "Abgegeben", "", "5,00", "-"],
        ["Teilnehmer/in12", "Bea B", "Abgegeben", "", "5,00", "-"],
    ]
    students = [
        student("11", lms="moodle", name="Jörg A"),
        student("12", lms="moodle", name="Team"),
    ]
    rows, _ = filled(tmp_path, sheet, students, encoding="utf-8-sig")
    assert [row[3] for row in rows] == ["Bewertung", "3,75", ""]


def test_moodle_group_id_is_not_a_participant_id(tmp_path):
    sheet = [["Identifier", "Full name", "Group", "Grade", "Maximum Grade"]]
    sheet += [[f"Participant {i}", "N", group, "", "10.00"] for i, group in enumerate("AABB")]
    rows, _ = filled(tmp_path, sheet, [student("3", lms="moodle", name="A")])
    assert [row[3] for row in rows[1:]] == ["7.5", "7.5", "", ""]


def test_blackboard(tmp_path):
    sheet = [["Last Name", "Username", "Katas [Total Pts: 20 Score] |55"], ["B", "a_b", ""]]
    assert filled(tmp_path, sheet, [student("a_b", lms="blackboard")])[0][1][2] == "15"


def test_other_files_are_refused_by_cause(tmp_path):
    with pytest.raises(KataError, match="UTF-16"):
        filled(tmp_path, CANVAS, [], encoding="utf-16")
    with pytest.raises(KataError, match="not a Canvas"):
        filled(tmp_path, [["a", "b"], ["1", "2"]], [])


def test_columns_in_another_order(tmp_path):
    rows, _ = filled(tmp_path, [row[::-1] for row in CANVAS], [student("1")], "katas")
    assert rows[3][1] == "75"
    sheet = [["Maximum Grade", "Grade", "Identifier"], ["(x)", "", ""], ["20", "", "Participant 4"]]
    assert (
        filled(tmp_path, sheet, [student("4", lms="moodle", name="Participant")])[0][2][1] == "15"
    )


@pytest.mark.parametrize(("name", "grade"), [("第一组", ""), ("Группа 1", ""), ("王 芳", "7.5")])
def test_moodle_row_must_bear_the_folders_name(tmp_path, name, grade):
    sheet = [["序号", "全名", "成绩", "最高成绩"], ["参与者12", "王芳", "", "10.00"]]
    assert filled(tmp_path, sheet, [student("12", lms="moodle", name=name)])[0][1][2] == grade


@pytest.mark.parametrize(
    ("name", "saved", "encoding", "grade"),
    [
        ("李 明", "? ?", "cp1252", "7.5"),
        ("Nguyễn Văn An", "Nguy?n Van An", "cp1252", "7.5"),
        ("Łukasz Żółć", "Lukasz Zólc", "cp1252", "7.5"),
        ("иван петров", "иван петров", "cp1251", "7.5"),
        ("山田 花子", "山田 花子", "cp932", "7.5"),
        ("第一组", "? ?", "cp1252", ""),
    ],
)
def test_moodle_names_as_excel_saves_them(tmp_path, name, saved, encoding, grade):
    sheet = [["Identifier", "Full name", "Grade", "Maximum Grade"]]
    sheet.append(["Participant 12", saved, "", "10.00"])
    rows, _ = filled(tmp_path, sheet, [student("12", lms="moodle", name=name)], encoding=encoding)
    assert rows[1] == ["Participant 12", saved, grade, "10.00"]
