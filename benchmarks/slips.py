"""One-token slips in a kata's answers: the edits of `kata mutate`, and a name taken for another."""

import ast
import random
from dataclasses import dataclass

from grader.authoring.mutants import mutants
from grader.course.stubs import ANSWER


@dataclass
class Slip:
    source: str
    lines: range  # those that differ
    edit: str


def slips(solution: str, chance: random.Random) -> list[Slip]:
    """In a random order, with one wrong name after every two other edits."""
    edits = [_slip(solution, mutant.source, mutant.edit) for mutant in mutants(solution)]
    names = _wrong_names(solution)
    chance.shuffle(edits)
    chance.shuffle(names)
    return [s for trio in zip(edits[::2], edits[1::2], names, strict=False) for s in trio]


def _slip(solution: str, source: str, edit: str) -> Slip:
    old, new = solution.split("\n"), source.split("\n")
    first = next((n for n, (a, b) in enumerate(zip(old, new, strict=False), 1) if a != b), 1)
    return Slip(source, range(first, first + 1), edit)


def _wrong_names(solution: str) -> list[Slip]:
    lines, found = solution.split("\n"), []
    spans = [
        [solution.count("\n", 0, at) for at in a.span("code")] for a in ANSWER.finditer(solution)
    ]
    for function in (n for n in ast.walk(ast.parse(solution)) if isinstance(n, ast.FunctionDef)):
        nodes = [n for n in ast.walk(function) if isinstance(n, ast.Name | ast.Attribute)]
        own = [n for n in nodes if isinstance(n, ast.Attribute) and ast.unparse(n.value) == "self"]
        for node in nodes:
            if isinstance(node.ctx, ast.Store) or not any(a < node.lineno <= b for a, b in spans):
                continue
            earlier = (n for n in nodes if isinstance(n.ctx, ast.Store) and n.lineno < node.lineno)
            variables = {arg.arg for arg in function.args.args} - {"self"}
            variables |= {n.id for n in earlier if isinstance(n, ast.Name)}
            pool = set(map(ast.unparse, own)) if node in own else variables
            if (name := ast.unparse(node)) not in pool:
                continue
            for other in sorted(pool - {name}):
                line = lines[node.lineno - 1].encode()
                line = line[: node.col_offset] + other.encode() + line[node.end_col_offset :]
                source = "\n".join(
                    [*lines[: node.lineno - 1], line.decode(), *lines[node.lineno :]]
                )
                found.append(_slip(solution, source, f"{name} -> {other}"))
    return found
