"""Properties of our own parsers, on seeded random input."""

import contextlib
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st
from support import COURSE

from grader.course.source import Source
from grader.errors import KataError
from grader.judge.slips import explain_syntax
from grader.report.terminal import JOINERS, Terminal

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)


@quick
@given(st.text("0123456789-, exalsoftm_./²٣"))
def test_any_choice_names_katas_or_is_refused(choice):
    with contextlib.suppress(KataError):
        assert COURSE.select([choice])


@quick
@given(st.binary() | st.text("def f():\n\t\u3000\x0c\r#'\\ coding:utf-7").map(str.encode))
def test_any_file_parses_or_is_explained(content):
    source = Source(content)
    assert source.error is None or "does not load" in explain_syntax(source, "file.py")


@quick
@given(st.text())
def test_any_text_is_inert_on_a_terminal(text):
    shown = "".join([*Terminal().wrap(text), Terminal().clip(text)])
    assert all(c.isprintable() or c in JOINERS or unicodedata.category(c) == "Zs" for c in shown)
