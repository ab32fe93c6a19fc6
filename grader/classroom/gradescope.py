"""Grading one submission inside Gradescope's container."""

import json
from collections.abc import Iterator
from pathlib import Path

from grader.classroom.marking import mark
from grader.classroom.submissions.collect import gather
from grader.classroom.submissions.downloads import Submitter, Upload
from grader.classroom.submissions.tree import from_path
from grader.course.course import Course
from grader.errors import GraderFault
from grader.files import digest, write_atomically
from grader.grading.setup import GRADESCOPE, open_grader
from grader.present.gradescope import gradescope_json
from grader.present.messages import first_cause, why_held
from grader.verdicts.findings import Doubt
from grader.verdicts.verdict import Verdict


def grade_on_gradescope(folder: Path) -> None:
    source, output = folder / "source", folder / "results" / "results.json"
    settings = json.loads((source / "settings.json").read_bytes())
    course = Course((source / "course").resolve(), private=True)
    student = Submitter("student", uploads=[Upload(from_path(folder / "submission"))])
    work = gather(course, course.select(settings["katas"]), student)
    # Students read their feedback and resubmit, so each edit changes the inputs.
    seed = int(digest(str(settings["seed"]), *work.submission.values())[:13], 16)
    output.parent.mkdir(exist_ok=True)
    output.unlink(missing_ok=True)

    def verdicts(course: Course) -> Iterator[Verdict]:
        with open_grader(course, GRADESCOPE, seed, closed=[source, output.parent]) as grader:
            for kata in course.select(settings["katas"]):
                verdict = mark(grader, kata, work)
                if verdict.score is None or any(
                    t.doubt == Doubt("disturbed") for t in verdict.tasks
                ):
                    raise GraderFault(why_held(verdict) or first_cause(verdict))
                yield verdict

    # What students see at once comes from workers that never had the private tests.
    public = list(verdicts(Course(course.root)))
    whole = list(verdicts(course)) if course.has_private_tests else public
    # Written once, since without it Gradescope reports a failure, and not a low score.
    write_atomically(output, gradescope_json(public, whole, work.problem))
