"""Recognising `*` where a matrix product is due, by the shape that the product would have."""

import ast
import json
import re

import numpy as np

from grader.diagnosis.expressions import Expression, turned
from grader.diagnosis.syntax import assigned, called, last_name, operands
from grader.judge.compare import Mismatch
from grader.protocol.outcomes import Site, Value

PRODUCTS = {"matmul", "mm", "bmm", "einsum", "linear", "tensordot", "inner", "sum"}


def star_for_product(at: Expression, shapes: list[list[int]], function: ast.AST | None) -> bool:
    """Whether this is a `*` whose sides, as a matrix product, would give one of `shapes`."""
    if not (isinstance(at.node, ast.BinOp) and isinstance(at.node.op, ast.Mult)):
        return False
    left, right = (at.value(side).shape or [] for side in operands(at.node))
    products = _product(left, right), _product(left, turned(right))
    # A mask keeps a side's shape too, so that counts only where no other product is in sight.
    weak = (left, right) if _has_product(function) else ()
    return any(shape in shapes and shape not in weak for shape in products)


def silent_star(problem: Mismatch, function: ast.AST) -> int:
    """The line of such a `*` between the arguments, where it ran and gave the wrong shape."""
    wanted, got = problem.expected.array, problem.actual.array
    if problem.kind != "shape" or _has_product(function) or not (wanted and got):
        return 0
    given = re.findall(r"(\w+) (\[[\d, ]*\])", problem.expected.call)
    values = {
        name: Value("tensor", shape=json.loads(shape))
        for name, shape in given
        if not assigned(name, function)
    }
    for node in ast.walk(function):
        if isinstance(node, ast.BinOp) and all(map(last_name, operands(node))):
            at = Expression(node, Site((0, 0, 0, 0), values))
            sides = [at.value(side).shape for side in operands(node)]
            if got.shape in sides and star_for_product(at, [wanted.shape], function):
                return node.lineno
    return 0


def _has_product(function: ast.AST | None) -> bool:
    nodes = ast.walk(function or ast.Pass())
    return any(isinstance(node, ast.MatMult) or called(node) in PRODUCTS for node in nodes)


def _product(left: list[int], right: list[int]) -> list[int] | None:
    if min(len(left), len(right)) < 2 or left[-1] != right[-2]:
        return None
    try:
        return [*np.broadcast_shapes(left[:-2], right[:-2]), left[-2], right[-1]]
    except ValueError:
        return None
