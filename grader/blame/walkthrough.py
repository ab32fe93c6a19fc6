"""Laying a run beside the code that made it."""

import ast
import collections

from grader.blame.graph import Evaluation, Graph
from grader.blame.rightness import Match
from grader.blame.search import Search
from grader.blame.sheets import wrong_tensor
from grader.blame.syntax import first_line
from grader.diagnosis.failures import KataFile
from grader.judge.compare import Mismatch
from grader.protocol.flow import MAX_EVENTS
from grader.verdicts.verdict import TaskVerdict
from grader.verdicts.walkthrough import Line, Made, Walkthrough

Simple = ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Return | ast.Expr


def of_failing(task: TaskVerdict, search: Search) -> Walkthrough:
    graph, (test, problem) = search.graph, search.task.first_problem
    blamed = {place[:2] for place in task.blame.places} if task.blame else set()
    file = search.task.file
    guilty = {n for n in range(1, len(file.source.lines) + 1) if file.source.place(n)[:2] in blamed}
    tainted: set[Evaluation] = set()
    for evaluation in graph.evaluations:
        if evaluation.node.lineno in guilty or any(
            _is_in(e, tainted, graph) for e in _sources(evaluation)
        ):
            tainted.add(evaluation)

    functions = []
    for lines in _functions(graph, file, guilty):
        for number, (line, results) in lines.items():
            tensors = [e for e in results if e.value.kind == "tensor" or e.items]
            unlike = [e for e in tensors if search.right.match(e) < Match.TURNED]
            if number in guilty:
                line.mark = "blamed"
            elif tensors and not unlike:
                line.mark = "right"
            elif tainted.intersection(unlike):  # any other may just be a step of the learner's own
                line.mark = "wrong"
        functions.append([line for line, _ in lines.values()])
    seen = search.task.key.expected[test].observations
    call = seen[min(search.last, len(seen) - 1)].call if seen else ""
    tensor = wrong_tensor(search, problem, guilty) if isinstance(problem, Mismatch) else None
    return Walkthrough(task, call, functions, tensor)


def of_passing(task: TaskVerdict, graph: Graph, file: KataFile, call: str) -> Walkthrough:
    functions = _functions(graph, file, set())
    return Walkthrough(task, call, [[line for line, _ in lines.values()] for lines in functions])


def _sources(evaluation: Evaluation) -> list[Evaluation]:
    return [*evaluation.inputs, *evaluation.returned, *evaluation.conditions]


def _is_in(source: Evaluation, tainted: set[Evaluation], graph: Graph) -> bool:
    """A change to a variable, such as `x[0] = 1`, is no evaluation of its own."""
    return source in tainted or any(
        e in tainted for e in source.inputs if e.statement is source.statement
    )


def _functions(
    graph: Graph, file: KataFile, guilty: set[int]
) -> list[dict[int, tuple[Line, list[Evaluation]]]]:
    """Those that ran in the call or hold a guilty line, each line with its results."""
    runs: dict[ast.AST | None, list[Evaluation]] = collections.defaultdict(list)
    for evaluation in graph.evaluations:
        runs[graph.frames[evaluation.frame].function].append(evaluation)
    found = []
    for function in dict.fromkeys(frame.function for frame in graph.frames):
        if (
            not isinstance(function, ast.FunctionDef)
            or graph.syntax.function(function) is not function
        ):
            continue
        span = range(first_line(function), (function.end_lineno or 0) + 1)
        inside = [e for f, all_ in runs.items() if f and f.lineno in span for e in all_]  # type: ignore[attr-defined]
        now = [e for e in inside if e.at == graph.at and not e.is_cleared]
        if now or not guilty.isdisjoint(span):
            found.append(_lines(function, now or inside, file, graph))
    outside = sorted(guilty.difference(*found))  # a constant at the top of the file, say
    return [{n: (Line(file.always_place(n)), list[Evaluation]()) for n in outside}] * bool(
        outside
    ) + found


def _lines(
    function: ast.FunctionDef, evaluations: list[Evaluation], file: KataFile, graph: Graph
) -> dict[int, tuple[Line, list[Evaluation]]]:
    numbers, first = range(first_line(function), (function.end_lineno or 0) + 1), function.body[0]
    has_docstring = ast.get_docstring(function) and first.lineno > function.lineno
    hidden = range(first.lineno, (first.end_lineno or 0) + 1) if has_docstring else ()
    shown = (n for n in numbers if file.source.line(n) and n not in hidden)
    lines = {n: (Line(file.always_place(n)), list[Evaluation]()) for n in shown}
    by_statement: dict[ast.stmt, list[Evaluation]] = collections.defaultdict(list)
    for evaluation in evaluations:
        by_statement[evaluation.statement].append(evaluation)
    is_whole = len(graph.flow.events) < MAX_EVENTS
    ran = {e.node.lineno for e in evaluations} | {line for _, line in graph.flow.raised}
    for statement in ast.walk(function):
        if isinstance(statement, Simple) and statement.value and statement.lineno in lines:
            line, results = lines[statement.lineno]
            own = [e for e in by_statement[statement] if e.node is statement.value]
            if own and not isinstance(statement, ast.AugAssign):  # whose result is not recorded
                results += own
                line.runs, line.made = len(own) * is_whole, _made(statement, own[0], graph)
            span = range(statement.lineno, (statement.end_lineno or 0) + 1)
            line.mark = "skipped" if is_whole and ran.isdisjoint(span) else ""
    reads = {getattr(e.node, "id", ""): e for e in reversed(evaluations)}
    given = [arg.arg for arg in function.args.args if arg.arg in reads]
    lines[function.lineno][0].made = [m for name in given for m in _describe(name, reads[name])]
    return lines


def _made(statement: ast.stmt, result: Evaluation, graph: Graph) -> list[Made]:
    target = next(iter(getattr(statement, "targets", [])), getattr(statement, "target", None))
    if isinstance(target, ast.Tuple) and len(target.elts) == len(result.items):
        names = map(graph.syntax.text, target.elts)
        return [
            Made(n, "tensor", [item.shape]) for n, item in zip(names, result.items, strict=True)
        ]
    is_name = isinstance(target, ast.Name | ast.Attribute)
    return _describe(graph.syntax.text(target) if target and is_name else "", result)


def _describe(name: str, evaluation: Evaluation) -> list[Made]:
    value = evaluation.value
    if value.kind == "number" and value.sums:
        return [Made(name, value.kind, [], value.sums[0])]
    tensors = [value] if value.kind == "tensor" else evaluation.items
    is_worth_saying = tensors or (value.kind == "none" and name)
    return [Made(name, value.kind, [tensor.shape for tensor in tensors])] if is_worth_saying else []
