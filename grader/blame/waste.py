"""Work that nothing used. It was meant for something, so it is often where the fault is."""

import ast

from grader.blame.graph import UNSEEN, Evaluation, Graph
from grader.blame.syntax import is_plain
from grader.diagnosis.syntax import last_name

SETTABLE = {"weight", "bias", "training"}  # what code may well set on someone else's layer


def wasted(graph: Graph) -> list[Evaluation]:
    """The statements of the last call whose results went nowhere, any time that they ran."""
    reached = [source for e in graph.evaluations for source in e.inputs]
    seen = set(reached)
    for source in reached:  # and all that a change to a variable was made on top of
        reached += [e for e in source.inputs if source.value is UNSEEN and e not in seen]
        seen.update(source.inputs)
    used = {source.node for source in seen}
    read = {e.node.attr for e in graph.evaluations if isinstance(e.node, ast.Attribute)}
    ran = {evaluation.node for evaluation in graph.evaluations}
    whole = {
        e.node: e
        for e in graph.evaluations
        if not e.is_cleared and e.node is getattr(e.statement, "value", None)
        if e.at == graph.at or isinstance(e.node, ast.Name)
    }

    def is_wasted(result: Evaluation) -> bool:
        match result.statement:
            case ast.Expr(value=ast.Name() | ast.Call(func=ast.Name(id="super"))):
                return True
            case ast.Expr(value=ast.Call(func=func)):
                owner = graph.frames[result.frame].latest.get(getattr(func, "value", func))
                is_method = owner is not None and owner.value.kind == result.value.kind == "tensor"
                return (is_method or bool(result.items)) and not last_name(func).endswith("_")
            case ast.Assign(targets=[ast.Name(id=name)]) if result.node not in used:
                # It may be meant for a branch that this call did not take.
                nodes = ast.walk(graph.syntax.function(result.node) or result.node)
                reads = (n for n in nodes if isinstance(n, ast.Name) and n.id == name)
                is_awaited = any(type(n.ctx) is ast.Load and n not in ran for n in reads)
                return not (is_awaited or is_plain(result.statement))
            case ast.Assign(targets=[ast.Attribute(value=ast.Name() as owner, attr=name)]):
                theirs = graph.frames[result.frame].latest.get(owner)
                is_foreign = theirs and owner.id != "self" and theirs.value.kind != "tensor"
                return bool(is_foreign) and name not in read | SETTABLE
        return False

    return sorted(
        filter(is_wasted, whole.values()), key=lambda e: isinstance(e.statement, ast.Assign)
    )


def unused_parameters(graph: Graph) -> list[Evaluation]:
    """The calls in each function that never read one of its parameters."""
    found: dict[ast.AST, Evaluation] = {}
    for frame in graph.frames:
        read = {getattr(evaluation.node, "id", "") for evaluation in frame.evaluations}
        if {*frame.parameters} - read - {"self"}:
            found |= {e.node: e for e in frame.evaluations if isinstance(e.node, ast.Call)}
    return list(found.values())
