"""Gradescope's results.json."""

import json
from collections.abc import Iterator

from grader.present.results import as_result, note_on
from grader.present.text import borrowing, inert, standing_in
from grader.verdicts.findings import UploadProblem
from grader.verdicts.results import SETTLED, KataResult, TaskResult
from grader.verdicts.verdict import Verdict

NOT_FINAL = (
    "So this score may be too low. Put that right and hand in again, or tell your instructor."
)


def gradescope_json(
    public: list[Verdict], whole: list[Verdict], problem: UploadProblem | None
) -> str:
    """`public` is by the public tests alone, and `whole` by the private ones too."""
    seen, every = list(map(as_result, public)), list(map(as_result, whole))
    in_doubt = (problem and problem.cause not in SETTLED) or any(kata.held for kata in seen)
    results = {
        "tests": [test for pair in zip(seen, every, strict=True) for test in _tests(*pair)],
        "output": inert(note_on(seen, problem) + f"\n{NOT_FINAL}" * bool(in_doubt)),
        "output_format": "text",
        "extra_data": {"note": note_on(every, problem)},
    }
    return json.dumps(results)


def _tests(public: KataResult, whole: KataResult) -> Iterator[dict[str, object]]:
    """Each task's public tests now, and what its private ones add once grades are published."""
    for number, (seen, task) in enumerate(zip(public.tasks, whole.tasks, strict=True), 1):
        share = seen.tests / task.tests if seen.tests and task.tests else 1
        score, most = round((seen.score or 0) * share, 4), round(task.max_score * share, 4)
        place = {"name": f"{public.id} {task.name}", "number": f"{int(public.id)}.{number}"}
        yield place | _outcome(public, seen) | {"score": score, "max_score": most}
        if share < 1 or task.score != seen.score:
            rest = {
                "name": f"{place['name']}: private tests",
                "score": round((task.score or 0) - score, 4),
                "max_score": round(task.max_score - most, 4),
                "visibility": "after_published",
            }
            yield place | _outcome(whole, task) | rest


def _outcome(kata: KataResult, task: TaskResult) -> dict[str, object]:
    stand_in = f"Ran {standing_in(task.borrowed)}." * bool(task.borrowed)
    return {
        "status": "passed" if task.status == "passed" else "failed",
        "output": inert(
            "\n".join(filter(None, [task.message, stand_in, borrowing(kata.borrowed)]))
        ),
        "output_format": "text",
    }
