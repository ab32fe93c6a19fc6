"""A verdict fits its screen, and submitted text cannot steer that."""

import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from support import answer

from grader.cli.screen import terminal
from grader.present.text import inert
from grader.present.verdicts import in_full
from grader.verdicts.reports import PracticeReport


def on_screen(verdict, width=80, colour=False):
    shown = terminal(on=(width, colour, False), file=(file := io.StringIO()))
    shown.show(in_full(shown, PracticeReport(verdict)))
    return file.getvalue()


@pytest.mark.parametrize("width", [40, 80])
def test_verdict_fits_one_screen_and_is_inert(grade, width):
    noise = r"print('\x1b[2J漢字' * 99 + '\n' * 3 + 'a\n' * 99); "
    noise += r"raise ValueError('漢字\x1b]0;x\a' * 999)"
    lines = on_screen(grade("04", answer("04", ("B, T, D = x.shape", noise))), width).splitlines()
    assert len(lines) < 30
    assert all(line.isprintable() for line in lines)
    assert width - 5 < max(map(cell_len, lines)) <= width
    assert "Your code printed:" in lines


def test_whole_screen(grade):
    verdict = grade("02", answer("02", ("return q @", "print('[red]x'); return 3 * q @")))
    assert on_screen(verdict).splitlines()[:5] == [
        "02 Scores, and why they are scaled: failed, 5/10",
        "  failed  dot_scores     0/5  0 of 3 tests pass",
        "  passed  scaled_scores  5/5  with the reference's dot_scores",
        "",
        "dot_scores: In the scores, every value is 3 times what it should be.",
    ]
    assert "  | [red]x" in on_screen(verdict)
    assert "\x1b[31mfailed\x1b[0m" in on_screen(verdict, colour=True)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text())
def test_any_text_is_inert_and_fits(text):
    shown = terminal(on=(20, False, False))
    for line in *(line.plain for line in shown.wrap(text)), shown.clip(text):
        assert inert(line) == line and "\x1b" not in line and "\n" not in line
        assert cell_len(line) <= 20
