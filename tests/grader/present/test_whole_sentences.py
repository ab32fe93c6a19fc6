"""A message ends where a sentence does, or is left out."""

import io

import pytest
from support import answer

from grader.cli.screen import terminal
from grader.present.messages import message
from grader.present.verdicts import in_brief, in_full
from grader.verdicts.reports import PracticeReport

TURN = "k.transpose(-2, -1)"


def said(grade, new):
    return message(grade("02", answer("02", (TURN, new), add="import torch")).unfinished[0])


def test_overloads_are_left_out(grade):
    assert "expected one of" not in " ".join(said(grade, "torch.max(k, 0.5)"))


def test_long_error_and_long_line(grade):
    error, line, *_ = said(grade, f"exec('raise ValueError(\"It broke. {'And so on ' * 99}\")')")
    assert error.endswith("ValueError: It broke.")
    assert line.endswith(" [...]")


@pytest.mark.parametrize("width", [30, 80])
def test_nothing_on_screen_trails_off(grade, width):
    edits = [("x.reshape(B", "x.astype(B"), ("x.transpose(1, 2)", "x.transpose(0, 2, 1, 3)")]
    verdict = grade("04", answer("04", *edits, ("self.w_o(merged)", "merged @ self.w_o")))
    shown = terminal(on=(width, False, False), file=(file := io.StringIO()))
    shown.show(in_full(shown, PracticeReport(verdict))[1:])  # a title may be shortened
    shown.show(in_brief(shown, verdict)[1:])
    assert "..." not in file.getvalue()
    assert width < 80 or "takes exactly two axes, and swaps them." in file.getvalue()


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("[:-2]", "only indices 15 and 16 of axis 0 (size 17) are right"),
        ("[1::2]", "only indices 1, 3 and so on to 15 of axis 0 (size 17) are wrong"),
    ],
)
def test_indices_are_named_in_full(grade, rows, words):
    spoil = f"""
    right = sinusoidal_table
    def sinusoidal_table(max_len, d_model):
        table = right(max_len, d_model)
        table{rows} += 1
        return table
    """
    assert words in " ".join(message(grade("05", answer("05", add=spoil)).unfinished[0]))
