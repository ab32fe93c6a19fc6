"""What right answers compute on the way, with nothing of their code."""

from msgspec.structs import replace

from grader.processes.runner import Runner
from grader.protocol.flow import Flow, RightValue
from grader.protocol.jobs import FlowJob, ScoreJob

ROOM = 300_000  # numbers kept whole, for each answer


def right_values(runner: Runner, job: ScoreJob, others: list[str], test: str, last: int) -> list[RightValue]:
    """`job` runs the reference, and `others` are right answers in other styles."""
    found: list[RightValue] = []
    sources, kata = job.program.sources, job.program.kata
    for answer in sources[kata], *others:
        program = replace(job.program, sources=sources | {kata: answer})
        run = runner.run(FlowJob(program, job.tests, [test], list(sources), last, ROOM))
        flow, seen, makers = run[test].flow or Flow(), set(), {}
        for event in flow.events:
            for index in event.value, *flow.values[event.value].items:
                value = flow.values[index]
                if (value.sums or value.setup) and (event.at, index) not in seen:
                    seen.add((event.at, index))
                    source = makers.setdefault((event.node, index == event.value), len(found))
                    found.append(RightValue(event.at, source, value))
    return found
