"""The names that a statement could have used, with their values where the run showed them."""

import ast
from dataclasses import dataclass
from functools import cached_property

from grader.blame.graph import Evaluation, Graph
from grader.protocol.flow import Value

MOST_ALIKE = 10
MOST_UNUSED = 4


@dataclass
class Scope:
    graph: Graph
    where: Evaluation
    may_be_types: bool  # whether a dtype or a device may be what is wrong

    def text(self, node: ast.expr | ast.stmt | ast.keyword) -> str:
        return self.graph.syntax.text(node)

    def value_of(self, node: ast.AST) -> Value | None:
        found = self.graph.frames[self.where.frame].latest.get(node)
        return found.value if found else None

    @cached_property
    def _reads(self) -> list[tuple[str, Evaluation]]:
        evaluations = self.graph.frames[self.where.frame].evaluations
        latest = {(e.node, e.index > self.where.index): e for e in evaluations}
        return [
            (self.text(e.node), e)
            for e in sorted(latest.values(), key=lambda e: e.index)
            if isinstance(e.node, ast.Name | ast.Attribute) and e.value.kind != "code"
        ]

    @cached_property
    def names(self) -> dict[str, Value | None]:
        frame = self.graph.frames[self.where.frame]
        found: dict[str, Value | None] = dict.fromkeys([*frame.parameters, *frame.stores])
        owner = self.graph.syntax.parents.get(frame.function or self.where.node)
        for node in ast.walk(owner) if isinstance(owner, ast.ClassDef) else ():
            match node:
                case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store()):
                    found[f"self.{name}"] = None
        for name, read in self._reads:
            if read.index <= self.where.index or not found.get(name):
                found[name] = read.value
        return {name: value for name, value in found.items() if name not in ("", "_", "self")}

    @property
    def unused(self) -> list[str]:
        read = {name for name, _ in self._reads}
        return [name for name in self.names if name not in read][:MOST_UNUSED]

    @property
    def calls(self) -> list[ast.Call]:
        """Those that the function made, the nearest first."""
        made = self.graph.frames[self.where.frame].latest
        calls = (node for node in made if isinstance(node, ast.Call))
        return sorted(calls, key=lambda call: abs(call.lineno - self.where.node.lineno))

    def is_like(self, node: ast.expr, value: Value) -> bool:
        own = self.value_of(node)
        return bool(own and own.kind == value.kind and len(own.shape) == len(value.shape))

    def of_kind(self, kind: str) -> dict[str, Value]:
        return {name: value for name, value in self.names.items() if value and value.kind == kind}

    def alike(self, node: ast.expr) -> list[str]:
        """Other names for a value of its kind: first unused ones, then those of as many axes."""
        own, name = self.value_of(node), self.text(node)
        others = {
            other: bool(own and value and len(value.shape) == len(own.shape))
            for other, value in self.names.items()
            if other != name and not (own and value and (value is own or value.kind != own.kind))
        }
        unused = self.unused
        ranked = sorted(others, key=lambda other: (other not in unused, not others[other]))
        return ranked[:MOST_ALIKE] if name in self.names else []
