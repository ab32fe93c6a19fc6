"""`kata stubs`, `verify` and `mutate`."""

from grader.authoring.holes import mutate_katas
from grader.authoring.verify import verify_katas
from grader.cli.screen import tell, terminal
from grader.course.course import Course
from grader.course.workspace import write_stubs
from grader.errors import KataError
from grader.present.notices import sentence
from grader.verdicts.reports import Notice

SHOWN = 20  # flaws of one kata


def stubs() -> None:
    tell(write_stubs(course := Course.here()))
    solutions = sorted(course.root.glob("solutions/ex*.py"))
    tell(Notice("not_a_kata", file=p.name) for p in solutions if p.stem not in course.katas)


def verify(choices: list[str], seeds: int) -> int:
    if seeds < 1:
        raise KataError("--seeds must be 1 or more.")
    course, status = Course.here(), 0
    for summary, flaws in verify_katas(course, course.select(choices or ["all"]), seeds):
        terminal().show([sentence(summary), *(f"  {sentence(flaw)}" for flaw in flaws[:SHOWN])])
        status |= bool(flaws)
    return status


def mutate(choices: list[str]) -> int:
    course = Course.here()
    return int("hole" in tell(mutate_katas(course, course.select(choices or ["all"]))))
