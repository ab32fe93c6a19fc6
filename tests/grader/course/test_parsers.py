"""Properties of our own parsers, on seeded random input."""

import contextlib

from hypothesis import given, settings
from hypothesis import strategies as st
from support import COURSE

from grader.course.source import Source
from grader.diagnosis.failures import of_syntax
from grader.errors import KataError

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
    assert (
        source.error is None
        or of_syntax(source.error, source.place(source.error.lineno or 0)).reason
    )


def test_names_used_by_a_task_are_its_own():
    assert Source(b"def f(): return a\ndef g(): return b").names_used_by("g") == {"b"}
