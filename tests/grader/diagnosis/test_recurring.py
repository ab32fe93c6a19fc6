"""A mistake that one kata knows is named wherever that step is written again."""

import pytest
from support import answer, cause, kata, lay_out, solutions

from grader.course.course import Course
from grader.grading.setup import PRACTICE, open_grader
from grader.judge.recordings import record
from grader.present.pages import ReportPage
from grader.present.results import as_result
from grader.protocol.jobs import VariantsJob
from grader.verdicts.findings import Recognised
from grader.verdicts.results import Student

MERGED = "merge_heads(context)", "context.reshape(len(context), context.shape[2], -1)"
SCORES = "scaled_scores(q, k)"
ROPE = """
import torch
def rope(x, start, base):
    T, d = x.shape[-2:]
    speeds = base ** -(torch.arange(0, d, 2, device=x.device) / d)
    angles = torch.outer(torch.arange(T, device=x.device) + start, speeds).repeat(1, 2)
    a, b = x.chunk(2, -1)
    return (x * angles.cos() + torch.cat([b, -a], -1) * angles.sin()).to(x.dtype)
"""


def message_of(choice, name):
    [mistake] = (m for m in kata(choice).catalogue.mistake if m.name == name)
    return " ".join(mistake.message.split())


def graded(grader, choice, source):
    one = kata(choice)
    return grader.grade(one, solutions() | {one.name: source.encode()}, blame=False)


@pytest.mark.parametrize(
    ("choice", "source", "owner", "name"),
    [
        ("08", answer("08", MERGED), "04", "merge_by_reshape"),
        ("14", answer("14", MERGED), "04", "merge_by_reshape"),
        ("19", answer("19", (SCORES, "q @ k.mT / q.shape[-1]")), "02", "divided_by_d"),
        (
            "19",
            answer("19", (SCORES, "q @ k.mT / (q.shape[1] * q.shape[3]) ** 0.5")),
            "04",
            "scaled_by_model_width",
        ),
        ("21", answer("21", add=ROPE), "18", "wrong_direction"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_an_earlier_mistake_is_named(grader, choice, source, owner, name):
    found = cause(graded(grader, choice, source))
    assert found == Recognised(name, message_of(owner, name), True, True)


def test_two_that_fit_alike_are_not_stated_flatly(workspace):
    file = workspace / "solutions/catalogue/02_scaling.toml"
    file.write_text(file.read_text().replace('name = "root_of', 'recurs = true\nname = "root_of'))
    code = """
    from .ex08_masks import masked_attention as right
    def masked_attention(q, k, v, mask):
        return right(q * (q.shape[-1] / k.shape[-2]) ** 0.5, k, v, mask)
    """
    with open_grader(course := Course(workspace), PRACTICE) as grader:
        [one] = course.select(["20"])
        found = cause(grader.grade(one, {one.name: answer("20", add=code).encode()}, blame=False))
    assert (found.cause[:8], found.certain) == ("root_of_", False)


def test_only_what_is_written_again_is_tried(monkeypatch):
    course, tried = Course(kata("08").root), []
    with open_grader(course, PRACTICE) as grader:
        run = grader.judge.runner.run

        def counting(job):
            tried.extend(job.variants if isinstance(job, VariantsJob) else ())
            return run(job)

        monkeypatch.setattr(grader.judge.runner, "run", counting)
        graded(grader, "08", answer("08", ("self.w_v(v)", "self.w_v(v).tanh()")))
        assert not any("def merge_heads" in source for source in tried)
        graded(grader, "08", answer("08", MERGED))
        assert any("def merge_heads" in source for source in tried)
        assert not any("def split_heads" in source for source in tried)


def test_a_handout_and_the_class_report_know_it(workspace):
    one, text = kata("08"), message_of("04", "merge_by_reshape")
    with open_grader(Course(workspace), PRACTICE) as author:
        key = record(author.judge.key(author.course.katas[one.name]))
    lay_out(workspace, {f"recorded/{one.name}.key": key, f"recorded/{one.name}.stub": one.stub})
    (workspace / "solutions" / f"{one.name}.py").unlink()
    with open_grader(course := Course(workspace), PRACTICE) as student:
        assert course.katas[one.name].is_recorded
        files = solutions() | {one.name: answer("08", MERGED).encode()}
        verdict = student.grade(course.katas[one.name], files, blame=False)
    assert cause(verdict).message == text

    page = ReportPage([one])
    marks = {"score": 0, "max_score": 10, "katas": [as_result(verdict)]}
    page.add(Student(id="a", status="graded", files={}, **marks), "a.html")
    assert text in page.html([])
