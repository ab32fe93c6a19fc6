"""What right answers compute on the way, with nothing of their code."""

import ast
from collections.abc import Iterator

from msgspec.structs import replace

from grader.course.source import parse
from grader.processes.runner import Runner
from grader.protocol.flow import MAX_EVENTS, NODES_IN_A_FILE, Flow, RightValue, Value, sums_of
from grader.protocol.jobs import FlowJob, ScoreJob
from grader.protocol.outcomes import Run, Step

ROOM = 300_000  # numbers kept whole, for each answer


def right_values(
    runner: Runner, job: ScoreJob, others: list[str], test: str, last: int | None
) -> list[RightValue]:
    """`job` runs the reference, and `others` are right answers in other styles.

    With no `last`, it is the whole test in outline: the reference's own file, and no whole tensors.
    """
    found: list[RightValue] = []
    kata, is_outline = job.program.kata, last is None
    answers = [job.program.sources[kata], *([] if is_outline else others)]
    for number, answer in enumerate(answers):
        program = replace(job.program, sources=job.program.sources | {kata: answer})
        # The others share their earlier katas with the reference.
        katas = [kata] if number or is_outline else list(program.sources)
        run = runner.run(
            FlowJob(program, job.tests, [test], katas, last, 0 if is_outline else ROOM)
        )
        files = [program.sources[name] for name in katas]
        found += _values(run[test].flow or Flow(), files, number, len(answers))
    return found


def first_result(run: Run, task: str) -> tuple[str, int]:
    """The test and the observation in which a task first gives numbers."""
    own = ((test, outcome) for test, outcome in run.items() if outcome.task == task)
    return next(
        (t, i) for t, outcome in own for i, seen in enumerate(outcome.observations) if seen.array
    )


def from_steps(steps: list[Step]) -> Iterator[RightValue]:
    """A handout has whole tensors only for its named steps. These do not say their dtype."""
    names = [step.name for step in steps]
    for step in steps:
        value = Value("tensor", step.array.shape, sums=sums_of(step.array.values), array=step.array)
        yield RightValue(step.at, value, True, names.index(step.name) - len(names))


def _values(flow: Flow, files: list[str], answer: int, answers: int) -> Iterator[RightValue]:
    nodes = [parse(file.encode()).nodes for file in files]
    stored = {n.value for file in nodes for n in file if isinstance(n, ast.Assign | ast.Return)}
    best: dict[tuple[int, int], RightValue] = {}
    firsts: dict[tuple[int, int], int] = {}
    for position, event in enumerate(flow.events):
        file, index = divmod(event.node, NODES_IN_A_FILE)
        node, whole = nodes[file][index], flow.values[event.value]
        is_named = isinstance(node, ast.Name) or node in stored
        # The kata's own variables are the likeliest to have a twin in a learner's code.
        grade = 2 * (file < len(files) - 1) + (node not in stored)
        for part, number in enumerate([event.value, *whole.items]):
            if (value := flow.values[number]).sums or value.setup:
                right = best.setdefault((event.at, number), RightValue(event.at, value, False))
                right.is_named |= is_named or (
                    isinstance(node, ast.Attribute) and value.kind != "other"
                )
                turn = (grade * answers + answer) * MAX_EVENTS + firsts.setdefault(
                    (event.node, part), position
                )
                if grade < 3 and not isinstance(node, ast.Name | ast.Attribute):
                    right.turn = turn if right.turn is None else min(right.turn, turn)
    for right in best.values():
        yield (
            right
            if right.turn is not None
            else replace(right, value=replace(right.value, array=None))
        )
