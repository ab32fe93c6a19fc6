"""Filling in an LMS's own gradebook."""

import csv
import io
import itertools
import os

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import lay_out

from grader.classroom.gradebooks.history import export_id
from grader.classroom.gradebooks.numerals import possible_values
from grader.classroom.gradebooks.sheets import read_sheet
from grader.classroom.gradebooks.upload import write_upload
from grader.errors import KataError
from grader.verdicts.results import Student

CANVAS = [
    ["Student", "ID", "SIS Login ID", "Section", "Quiz (7)", "Katas (8)", "Current Score"],
    ["", "", "", "", "", "Manual Posting", ""],
    ["    Points Possible", "", "", "", "5.00", "100.00", "(read only)"],
    ["Müller, A", "1", "am", "S", "4", "", "1"],
    ["B", "2", "bb", "S", "", "EX", ""],
    ["C", "3", "cc", "S", "", "12", ""],
    ["D", "4", "dd", "S", "", "", ""],
]
UPLOAD = [
    ["Student", "ID", "SIS Login ID", "Section", "Katas (8)"],
    ["    Points Possible", "", "", "", "100"],
    ["Müller, A", "1", "am", "S", "75"],
]
CLOCK = itertools.count(10**9)


def student(id, score=7.5, lms="canvas", name="", status="graded"):
    known = {"lms": lms, "name": name, "status": status, "files": {}, "katas": []}
    return Student(id=id, score=score, max_score=10, **known)


def as_csv(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


@pytest.fixture
def fill(tmp_path):
    """Returns the upload's rows and notices. With no `rows`, the last export is used again."""

    def fill(
        rows, students, column=None, delimiter=",", encoding="utf-8", before="", replace=False
    ):
        path = tmp_path / "in.csv"
        if rows:
            path.write_bytes((before + as_csv(rows, delimiter)).encode(encoding))
            os.utime(path, (next(CLOCK),) * 2)
        sheet = read_sheet(path, column)
        changes = write_upload(tmp_path, sheet, export_id(path), students, replace)
        upload = io.StringIO((tmp_path / "upload.csv").read_bytes().decode(encoding))
        return list(csv.reader(upload, delimiter=delimiter)), {
            n.kind: n.items or n.values for n in changes.notices(sheet)
        }

    return fill


def canvas(old="", maximum="100.00", titles=("Katas (8)",)):
    return [
        ["Student", "ID", "Section", *titles],
        ["Points Possible", "", "", *[maximum] * len(titles)],
        ["A", "1", "S", *[old] * len(titles)],
    ]


def blackboard(old="", maximum="100"):
    return [["Username", f"Katas [Total Pts: {maximum} Score] |55"], ["1", old]]


def moodle(old="", maximum="100.00", name="A"):
    header = ["Identifier", "Full name", "Grade", "Maximum Grade"]
    return [header, ["Participant 1", name, old, maximum]]


def mark_in(rows):
    """Of the one student in those three, or None if the upload leaves them out."""
    column = rows[0].index("Grade") if "Grade" in rows[0] else -1
    return next((row[column] for row in rows[1:] if "Points" not in row[0]), None)


@pytest.fixture
def mark(fill):
    def mark(rows, score=7.5, status="graded", **options):
        return mark_in(fill(rows, [student("1", score, "", status=status)], **options)[0])

    return mark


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
def test_canvas_gets_only_the_cells_that_change(fill, form):
    students = [student("1"), student("2"), student("3", 0, status="refused"), student("9")]
    rows, notices = fill(CANVAS, students, "katas", **form)
    assert rows == UPLOAD
    assert notices == {"strangers": [{"who": "9"}], "absent": [{"name": "D", "id": "4"}]}


def test_canvas_gets_its_columns_in_its_own_order(fill):
    assert fill([row[::-1] for row in CANVAS], [student("1")], "katas")[0] == UPLOAD
    titles = ["LastName", "FirstName", "ID", "SIS User ID", "SIS Login ID", "Root Account"]
    sheet = [["Notes", "Katas (8)", *titles[::-1]], ["n", "", "r", "l", "u", "1", "A", "B"]]
    with pytest.raises(KataError, match="no maximum"):
        fill(sheet, [student("1")])
    sheet.append(["", "10", *[""] * 5, "Points Possible"])
    assert fill(sheet, [student("1")])[0] == [
        [*titles, "Section", "Katas (8)"],
        ["    Points Possible", *[""] * 6, "10"],
        ["B", "A", "1", "u", "l", "r", "", "7.5"],
    ]


def test_canvas_id_saved_as_a_float(mark):
    assert mark([*canvas()[:2], ["A", "1.0", "S", ""]]) == "75"


def test_blackboard_gets_only_the_cells_that_change(fill):
    who, katas = ["Last Name", "First Name", "Username"], "Katas [Total Pts: 20 Score] |55"
    sheet = [[*who, "Availability", "Quiz [Total Pts: 5 Score] |54", katas, "Feedback to Learner"]]
    sheet += [["B", "A", name, "Yes", "4.00", "", "Good"] for name in ("a_b", "c")]
    rows, _ = fill(sheet, [student("a_b", lms="blackboard")], "katas")
    assert rows == [[*who, katas], ["B", "A", "a_b", "15"]]


@pytest.mark.parametrize("comment", ["", "Good: 7/10"])
@pytest.mark.parametrize(
    "header",
    [
        "Identifier,Full name,Status,Grade,Maximum grade,Last modified (grade),Feedback comments",
        "ID,Name,Status,Bewertung,Bestwertung,Zuletzt geändert (Bewertung),Feedback als Kommentar",
    ],
)
def test_moodle_gets_the_time_and_no_comments(fill, header, comment):
    time = "Dienstag, 2. Dezember 2025, 10:37"
    sheet = [header.split(",")]
    sheet += [["Teilnehmer/in11", "Jörg A", "Abgegeben", "", "5,00", time, comment]]
    sheet += [["Teilnehmer/in12", "Bea B", "Abgegeben", "", "5,00", "-", comment]]
    students = [
        student("11", lms="moodle", name="Jörg A"),
        student("12", lms="moodle", name="Team"),
    ]
    [titles, row], _ = fill(sheet, students, encoding="utf-8-sig")
    assert (row[:3], row[-1]) == (["Teilnehmer/in11", "Jörg A", "3,75"], time)
    assert (titles[2], titles[-1]) == (sheet[0][3], sheet[0][5])


def test_moodle_with_columns_in_another_order(mark):
    sheet = [["Maximum Grade", "Grade", "Identifier"], ["(x)", "", ""], ["20", "", "Participant 1"]]
    assert mark(sheet) == "15"


def test_folders_are_matched_by_login_and_never_twice(fill):
    students = [student("DD", lms=""), student("am", lms=""), student("1", lms="")]
    rows, notices = fill(CANVAS, students, "Katas (8)")
    assert rows[2:] == [["D", "4", "dd", "S", "75"]]
    assert notices["rivals"] == {"who": ["am", "1"]}


def test_moodle_group_id_is_not_a_participant_id(fill):
    sheet = [["Identifier", "Full name", "Group", "Grade", "Maximum Grade"]]
    groups = "A", "A", "Default group", "B"
    sheet += [[f"Participant {i}", "N", group, "", "10.00"] for i, group in enumerate(groups)]
    students = [student("3", lms="moodle", name="A"), student("Default group", lms="moodle")]
    rows, notices = fill(sheet, students)
    assert [(row[0][-1], row[2]) for row in rows[1:]] == [("0", "7.5"), ("1", "7.5")]
    assert notices["default_group"] == [{"who": "Default group"}]


@pytest.mark.parametrize(("name", "marks"), [("第一组", []), ("Группа 1", []), ("王 芳", ["7.5"])])
def test_moodle_row_must_bear_the_folders_name(fill, name, marks):
    sheet = [["序号", "全名", "成绩", "最高成绩"], ["参与者12", "王芳", "", "10.00"]]
    rows, _ = fill(sheet, [student("12", lms="moodle", name=name)])
    assert [row[2] for row in rows[1:]] == marks


def test_other_files_are_refused_by_cause(fill):
    with pytest.raises(KataError, match="UTF-16"):
        fill(CANVAS, [], encoding="utf-16")
    with pytest.raises(KataError, match="not a Canvas"):
        fill([["a", "b"], ["1", "2"]], [])


@pytest.mark.parametrize("column", [None, "Nonsense"])
def test_column_is_never_guessed(fill, column):
    with pytest.raises(KataError, match=r"--column:\n  Quiz \(7\)\n  Katas \(8\)"):
        fill(CANVAS, [], column)


def test_part_that_fits_two_columns_is_not_guessed(fill):
    with pytest.raises(KataError, match="fits 2 columns"):
        fill(canvas(titles=["Katas 1 (7)", "Katas 2 (8)"]), [], "katas")


@pytest.mark.parametrize(
    ("title", "column", "encoding"),
    [
        ("Katas 1\u20137", "katas 1\u20137", "utf-8"),
        ("Katas 1\u20137", "Katas", "cp1252"),
        ("課題1-7", "1-7", "cp932"),
        ("課題", "8", "cp932"),
    ],
)
def test_column_by_a_part_of_its_title(fill, title, column, encoding):
    sheet = canvas(titles=["Quiz 8 (7)", f"{title} (8)"])
    assert fill(sheet, [student("1")], column, encoding=encoding)[0][0][-1] == f"{title} (8)"


@pytest.mark.parametrize(
    ("titles", "column", "encoding"),
    [
        (["期末 (7)", "課題1-7 (8)"], "課題", "cp932"),
        (["Übung (7)"], "Übung", "cp1252"),
        (["ア (7)", "課題 (8)"], "A", "cp932"),
        (["一 (7)", "乙 (8)"], "A", "big5"),
        (["丄 (7)", "作业 (8)"], "A", "gbk"),
        (["Settings\u2013Katas (7)", "Katas quiz (8)"], "katas", "cp1252"),
    ],
)
def test_column_is_not_matched_against_other_encodings(fill, titles, column, encoding):
    with pytest.raises(KataError, match="CSV UTF-8"):
        fill(canvas(titles=titles), [], column, encoding=encoding)


@pytest.mark.parametrize(
    ("name", "saved", "encoding"),
    [
        ("李 明", "? ?", "cp1252"),
        ("иван", "петр", "cp1251"),
        ("山田 花子", "山田 花子", "cp932"),
        ("A", "ア", "cp932"),
    ],
)
def test_name_is_not_matched_against_other_encodings(fill, name, saved, encoding):
    students = [student("1", lms="moodle", name=name)]
    rows, notices = fill(moodle(name=saved), students, encoding=encoding)
    assert mark_in(rows) is None and "names_not_utf8" in notices


@pytest.mark.parametrize("lms", [canvas, blackboard, moodle])
@pytest.mark.parametrize("maximum", ["1,000.00", "1.000,00", "1 000", "1\u202f000,00", "1'000"])
def test_thousands(mark, lms, maximum):
    assert mark(lms(maximum=maximum)) == "750"


@pytest.mark.parametrize(
    ("sheet", "delimiter", "expected"),
    [
        (blackboard(maximum="1,000"), ",", "750"),
        (canvas(maximum="1,000"), ",", "750"),
        (canvas(maximum="1.000"), ";", "750"),
        (canvas(maximum="2.001,00"), ",", "1500,75"),
        (canvas(maximum="10,5"), ",", "7,88"),
        (canvas(maximum="10"), ";", "7,5"),
        (moodle(maximum="100.000"), ",", "75"),
    ],
)
def test_separator_by_the_rest_of_the_file(mark, sheet, delimiter, expected):
    assert mark(sheet, delimiter=delimiter) == expected


@pytest.mark.parametrize(
    ("sheet", "delimiter"),
    [
        (blackboard(maximum="1.000"), ","),
        (blackboard("4,5", maximum="1,000"), ";"),
        ([["ID", "Name", "Note", "Max"], ["Teilnehmer/in1", "A", "", "1,000"]], ","),
    ],
)
def test_ambiguous_maximum_is_refused(mark, sheet, delimiter):
    with pytest.raises(KataError, match="may mean 1000 or 1,"):
        mark(sheet, delimiter=delimiter)


quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)


@quick
@given(st.integers(-(10**9), 10**9), st.sampled_from([".,", ",.", ". ", ",\u00a0", ".'", ","]))
def test_any_number_is_read_as_it_was_written(hundredths, signs):
    text = f"{hundredths / 100:,.2f}".translate({ord("."): signs[0], ord(","): signs[1:]})
    assert possible_values(text) == {signs[0]: hundredths / 100}


@quick
@given(st.text("0129.,-' \u00a0²٣e"))
def test_any_text_is_one_number_or_none_or_a_thousandfold_doubt(text):
    values = sorted(set(possible_values(text).values()), key=abs)
    assert len(values) < 2 or values[1] == pytest.approx(1000 * values[0])


@pytest.mark.parametrize("old", ["0", "80.00", "B+", "Needs Grading(12.00)"])
def test_persons_mark_is_kept_and_listed(fill, mark, old):
    rows, notices = fill(blackboard(old), [student("1", lms="")])
    assert mark_in(rows) is None and notices["kept"][0]["who"] == "1"
    assert mark(blackboard(old), replace=True) == "75"


@pytest.mark.parametrize("old", ["Needs Grading", "In Progress", "-", " "])
def test_placeholder_is_no_mark(mark, old):
    assert mark(blackboard(old)) == "75"


def test_excused_is_always_kept(mark):
    assert mark(canvas("ex"), replace=True) is None


@pytest.mark.parametrize("lms", [canvas, blackboard, moodle])
def test_our_own_mark_is_replaced_however_it_is_written(fill, mark, lms):
    assert mark(lms("", "2,000.00")) == "1500"
    assert mark(lms("1,500.00", "2,000.00")) is None
    rows, notices = fill(lms("1,500.00", "2,000.00"), [student("1", 5, lms="")])
    assert mark_in(rows) == "1000" and notices["lowered"] == [
        {"who": "1", "old": "1,500.00", "mark": 1000}
    ]


def test_rerun_on_one_export(fill, mark):
    assert [mark(canvas(), 5), mark(canvas("50"), 8), mark(None, 9)] == ["50", "80", "90"]
    rows, notices = fill(None, [student("1", 5)])
    assert mark_in(rows) == "50" and "same_export" in notices


def test_older_mark_that_was_put_back_is_a_persons(mark):
    assert [mark(canvas(), 5), mark(canvas("50"), 8), mark(canvas("50"), 8)] == ["50", "80", None]


def test_mark_stays_a_persons(mark):
    assert [mark(canvas()), mark(canvas("0")), mark(canvas("75"), 9)] == ["75", None, None]


def test_history_follows_the_column_and_not_its_title(mark):
    assert mark(canvas()) == "75"
    assert mark(canvas("75", titles=["Katas (9)"]), 9) is None
    assert mark(canvas("75", titles=["Renamed (8)"]), 9) == "90"


def test_student_who_is_held_later(fill, mark):
    assert mark(canvas()) == "75"
    rows, notices = fill(canvas("75"), [student("1", 0, status="ambiguous")])
    assert mark_in(rows) is None and notices["stale"][0]["old"] == "75"
    assert mark(canvas("75"), 9) == "90"


@pytest.mark.parametrize("history", [{}, {".state/uploads.json": "{"}], ids=["absent", "damaged"])
def test_folder_with_no_history(fill, tmp_path, history):
    """Version 0.2 uploaded the whole export. Here it held 2, and a person then edited 3's cell."""
    sheet = canvas()[:2] + [["N", who, "S", old] for who, old in (("1", 75), ("2", 75), ("3", 60))]
    earlier = [student("1"), student("2", status="refused"), student("3")]
    results = msgspec.json.encode({"format": 1, "seed": 5, "students": earlier})
    lay_out(tmp_path, {"upload.csv": as_csv(sheet), "results.json": results} | history)
    rows, _ = fill(sheet, [student(who, 9) for who in "123"])
    assert rows[2:] == [["N", "1", "S", "90"]]
