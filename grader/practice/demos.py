"""Running a kata's demo, on the learner's code or on the reference."""

import ast
import importlib.util
from dataclasses import dataclass
from typing import Any

from grader.course.course import Course
from grader.course.kata import Kata
from grader.course.source import parse
from grader.diagnosis.failures import KataFile, of_failure
from grader.errors import KataError, needs_extra
from grader.files import write_atomically
from grader.grading.grader import whole_kata
from grader.judge.programs import NeedsEarlier
from grader.practice.guidance import reference_of
from grader.practice.testing import Practice
from grader.protocol.jobs import Program
from grader.verdicts.findings import Blocked, Finding, NotRun, Unwritten
from grader.verdicts.reports import Notice
from grader.verdicts.verdict import Verdict


@dataclass
class Demo:
    kata: Kata
    program: Program
    options: dict[str, Any]
    notices: list[Notice]  # to show before it runs

    def run(self) -> tuple[list[Finding], list[Notice], bool]:
        """What is wrong with the kata, what else there is to say, and whether it ran to its end."""
        from grader.worker.demos import DemoFailure, perform

        outcome = perform(self.kata.demo_file, self.program, self.options)
        if not isinstance(outcome, DemoFailure):
            path = self.kata.root / "pictures" / f"{self.kata.name}.png"
            write_atomically(path, outcome)
            return [], [Notice("demo_picture", path=path.relative_to(self.kata.root))], True
        if (failure := outcome.failure).kind != "error" or failure.kata:
            file = KataFile(self.kata.name, parse(self.program.sources[self.kata.name].encode()))
            return [of_failure(failure, file)], [], False
        frames = [Notice("demo_frame", file=f, line=n, code=code) for f, n, code in outcome.frames]
        return (
            [],
            [Notice("demo_at_fault", error=f"{failure.type}: {failure.text}"), *frames],
            False,
        )


def prepare_demo(
    course: Course, kata: Kata, reference: bool, options: dict[str, Any]
) -> Demo | Verdict:
    """Or the kata's verdict, if there is not yet enough of it to run."""
    also = _check(course, kata, options)
    title = {"kata": kata.id, "title": kata.title}
    if reference:
        parts = {part for one in (*also, kata) for part in [*course.prerequisites(one), one]}
        program = Program(
            dict(sorted((k.name, reference_of(k).text) for k in parts)), kata.imported
        )
        return Demo(kata, program, options, [Notice("demo_by_reference", **title)])

    with Practice(course.root) as practice:
        grader, submission = practice.grader(), course.exercises()
        verdict = grader.grade(kata, submission, blame=False)
        causes = (task.findings[0] for task in verdict.unfinished)
        is_unfit = any(isinstance(cause, NotRun | Unwritten) for cause in causes)
        if is_unfit or verdict.status not in ("passed", "failed"):
            return verdict
        try:
            code, _ = grader.judge.job(kata, submission, also)
        except NeedsEarlier as need:
            return whole_kata(kata, "blocked", Blocked(kata.id, need.earlier.id))
    notices = [Notice("demo_not_green", kata=kata.id)] if verdict.unfinished else []
    ids = sorted(earlier.id for earlier in code.borrowed)
    notices += [
        Notice("demo_with_stand_ins", ids=ids, **title)
        if ids
        else Notice("demo_by_learner", **title)
    ]
    return Demo(kata, code.program, options, notices)


def _check(course: Course, kata: Kata, options: dict[str, Any]) -> list[Kata]:
    """Refuse a call that cannot work. Returns the earlier katas that the demo imports."""
    if not kata.demo_file.exists():
        raise KataError(f"Kata {kata.id} has no demo: there is no demos/{kata.demo_file.name}.")
    if not all(map(importlib.util.find_spec, ["matplotlib", "huggingface_hub", "tokenizers"])):
        raise needs_extra("A demo", "demo")
    script = parse(kata.demo_file.read_bytes())
    nodes = ast.walk(script.find("demo") or ast.Pass())
    for name in options.keys() - {node.arg for node in nodes if isinstance(node, ast.arg)}:
        raise KataError(f"The demo of kata {kata.id} takes no --{name}.")
    text = options.get("text", "none")
    if not text.strip():
        raise KataError("The text is empty. Give some, or leave the option out for an example.")
    if text != text.encode(errors="replace").decode():
        raise KataError("The text is not valid UTF-8.")
    for name in script.imported_katas - course.katas.keys():
        raise KataError(f"This demo also needs {name}, which this workspace does not have.")
    return course.imported_by(kata, script)
