"""`kata demo`."""

from typing import Any

from grader.cli.screen import tell, terminal
from grader.course.course import Course
from grader.practice.demos import prepare_demo
from grader.practice.guidance import one_kata
from grader.present.messages import lines_of
from grader.present.notices import sentence
from grader.present.secrets import Show
from grader.present.verdicts import in_brief
from grader.verdicts.reports import Notice
from grader.verdicts.verdict import Verdict


def demo(choices: list[str], reference: bool, **options: Any) -> int:
    course, shown = Course.here(), terminal()
    given = {name: value for name, value in options.items() if value is not None}
    prepared = prepare_demo(course, kata := one_kata(course, choices), reference, given)
    if isinstance(prepared, Verdict):
        shown.show([*in_brief(shown, prepared), "", sentence(Notice("demo_needs_work"))])
        command = f"{shown.command('demo', kata.id)} {'ARGS=' * shown.make}--reference"
        tell([Notice("demo_of_reference", command=command)] * kata.solution_file.exists())
        return 1
    tell(prepared.notices)
    findings, notices, has_ended = prepared.run()
    if has_ended:
        tell(notices)
        return 0
    reasons = [line for finding in findings for line in lines_of(finding, Show())]
    tell([Notice("demo_stopped")])
    shown.show(shown.wrap(*reasons, *map(sentence, notices), indent="  "))
    return 1
