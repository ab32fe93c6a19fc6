"""Running one test again, to follow its values through the learner's file."""

import ast

from msgspec.structs import replace

from grader.blame.graph import Graph
from grader.blame.syntax import Syntax
from grader.course.kata import Kata
from grader.course.source import parse
from grader.judge.attempts import Attempt
from grader.processes.runner import Runner
from grader.protocol.jobs import FlowJob, ScoreJob


def follow(
    runner: Runner,
    kata: Kata,
    attempt: Attempt,
    test: str,
    last: int,
    passing: list[str],
    room: int = 0,
) -> Graph:
    """Up to observation `last`. The tasks in `passing` are cleared, as is the stub's own code."""
    job, syntax = quick(attempt.job), Syntax(attempt.code.source)
    outcome = runner.run(FlowJob(job.program, job.tests, [test], [kata.name], last, room))[test]
    stub, cleared = parse(kata.stub.encode()), set[ast.AST]()
    constants = {ast.dump(top) for top in stub.tree.body if isinstance(top, ast.Assign)}
    for top in syntax.source.tree.body:
        cleared.update(
            ast.walk(top) if isinstance(top, ast.Assign) and ast.dump(top) in constants else ()
        )
    for node in syntax.source.nodes:
        if isinstance(node, ast.FunctionDef) and syntax.function(node) is node:
            supplied = stub.find(path := syntax.path(node))
            is_supplied = supplied and ast.dump(supplied) == ast.dump(node)
            if is_supplied or path.partition(".")[0] in passing:
                cleared.update(ast.walk(node))
    return Graph(syntax, outcome, cleared)


def quick(job: ScoreJob) -> ScoreJob:
    """Watching for libraries is slow, and one bad index on a real GPU spoils all later runs."""
    program = replace(job.program, may_use_libraries=False)
    return replace(job, program=program, tests=replace(job.tests, gpu=False))
