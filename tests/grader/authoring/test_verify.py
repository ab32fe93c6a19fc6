"""The course is sound, and `kata verify` notices when a kata is not."""

import pytest
from support import COURSE, cli

from grader.authoring.verify import flaws, verify_katas
from grader.course.course import Course
from grader.grading.setup import with_changes
from grader.present.notices import sentence


@pytest.mark.parametrize("kata", COURSE.katas.values(), ids=list(COURSE.katas))
def test_kata_is_sound(kata, grader):
    assert list(map(sentence, flaws(with_changes(grader, seed=0), kata, seeds=1))) == []


def flaws_in(workspace, choice, seeds=1):
    found = verify_katas(course := Course(workspace), course.select([choice]), seeds)
    return [flaw for _, flaws in found for flaw in flaws]


def test_verify_notices_an_unsound_kata(workspace):
    with (workspace / "solutions/catalogue/02_scaling.toml").open("a") as catalogue:
        catalogue.write('[[mistake]]\nname = "harmless"\nmessage = "m"\ncode = "x = 1"\n')
        catalogue.write('[[right]]\nname = "wrong"\nedits = [["sqrt", "exp"]]\n')
    found = [(flaw.kind, flaw.values.get("name")) for flaw in flaws_in(workspace, "2", seeds=2)]
    assert found.count(("mistake_passes", "harmless")) == found.count(("right_fails", "wrong")) == 1


def test_verify_names_an_authors_slip_once(workspace):
    slips = [
        ("tests/test_ex01_qkv.py", '"project"', '"projct"', "'projct' is in POINTS, but"),
        ("solutions/ex26_linear.py", "    ### END SOLUTION\n\n", "\n", "is without its partner"),
        ("tests/test_ex03_softmax.py", 'refuse("softmax"', 'refuse("soft"', "'soft') names no op"),
        ("solutions/ex04_heads.py", "self.w_o(merged)", "self.w_o(merged).oops", "heads.py:"),
        ("tests/test_ex05_positions.py", "draw, observe", "draw, observer", "fixture 'observer'"),
        ("tests/test_ex09_feed_forward.py", 'task("gelu")', 'task("gel")', "'gel' is not"),
        (
            "solutions/catalogue/23_cost.toml",
            "[[right]]",
            '[[mistake]]\nname = "t"\nmessage = "t"\nedits = [["+ router", "+ ro"]]\n[[right]]',
            "perhaps from a typo",
        ),
    ]
    for file, old, new, _ in slips:
        text = (workspace / file).read_text()
        assert old in text
        (workspace / file).write_text(text.replace(old, new, 1 if "toml" in file else -1))
    said = cli("verify", "1,3-5,9,23,26", cwd=workspace).stdout
    assert [words for *_, words in slips if said.count(words) != 1] == [], said


def test_verify_refuses_a_test_that_the_seed_does_not_change(workspace):
    with (workspace / "tests/test_ex02_scaling.py").open("a") as tests:
        for name, size in ("fixed", "2"), ("wasted", "len(draw.sizes(2))"):
            tests.write(f"@pytest.mark.task('dot_scores')\ndef test_{name}(ex, draw, observe):\n")
            tests.write(
                f"    observe('it', 0 * ex.dot_scores(*__import__('torch').ones(2, {size}, 3)))\n"
            )
    found = [(flaw.kind, flaw.values.get("test")) for flaw in flaws_in(workspace, "2")]
    assert found[:2] == [("unseeded", "test_fixed"), ("same_numbers", "test_wasted")]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ('name = "new"\nedits = [["weights @ v", "v"]]', "has no message"),
        ('name = "new"\nmessage = "m"\nrecurs = true\ncode = "x = 1"', "one task alone"),
        (
            'name = "not_scaled"\nmessage = "m"\nrecurs = true\nedits = [["weights @ v", "v"]]',
            "already recurs",
        ),
    ],
)
def test_verify_checks_recurring_mistakes(workspace, entry, words):
    with (workspace / "solutions/catalogue/03_softmax.toml").open("a") as catalogue:
        catalogue.write(f"\n[[mistake]]\n{entry}\n")
    assert words in " ".join(map(sentence, flaws_in(workspace, "3")))
