"""What each evaluation in a run depends on: its operands, the stores it reads, and conditions."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from grader.blame.syntax import JUMPS, Branching, Syntax, key_of, operands
from grader.protocol.flow import Flow, Value
from grader.protocol.outcomes import Outcome

Node = ast.expr | ast.stmt
UNSEEN = Value("other")


@dataclass(eq=False)
class Evaluation:
    node: Node
    statement: ast.stmt
    value: Value
    at: int
    frame: int
    index: int
    is_cleared: bool  # whether its code cannot be at fault
    raised_at: int = 0  # the line, if it is a statement that raised an error
    items: list[Value] = field(default_factory=list)  # if it is a tuple of tensors
    inputs: list["Evaluation"] = field(default_factory=list)  # its operands, or the stores read
    conditions: list["Evaluation"] = field(default_factory=list)  # these decided that it ran so
    returned: list["Evaluation"] = field(default_factory=list)  # by the file's own functions


@dataclass
class Frame:
    caller: int
    function: ast.AST | None = None
    parameters: list[str] = field(default_factory=list)
    evaluations: list[Evaluation] = field(default_factory=list)
    before: int = 0  # how many its caller had when it began
    latest: dict[ast.AST, Evaluation] = field(default_factory=dict)
    stores: dict[str, list[Evaluation]] = field(default_factory=dict)
    turns: dict[str, Evaluation] = field(default_factory=dict)  # what loop variables go through
    guards: dict[ast.AST, Evaluation] = field(default_factory=dict)  # conditions that could jump
    results: list[Evaluation] = field(default_factory=list)  # of callees, for the next call here


class Graph:
    """Raises LookupError if the flow does not fit the file, as a tampered one may not."""

    def __init__(self, syntax: Syntax, outcome: Outcome, cleared: set[ast.AST]) -> None:
        self.syntax, self.outcome, self._cleared = syntax, outcome, cleared
        self.flow = flow = outcome.flow or Flow(callers=[0])
        self.at = flow.events[-1].at if flow.events else 0  # of the call that went wrong
        self.evaluations: list[Evaluation] = []
        self.frames = [Frame(caller) for caller in flow.callers]
        self.effects: list[Evaluation] = []  # each changed something that may outlive its frame
        self._attributes: dict[str, list[Evaluation]] = {}
        self._branches: dict[ast.AST, tuple[bool, list[str]]] = {}
        self._constants = {
            key_of(target): [self._new(node.value, 0, 0)]
            for node in syntax.source.tree.body
            if isinstance(node, ast.Assign)
            for target in node.targets
        }
        for event in flow.events:
            node, value = syntax.source.nodes[event.node], flow.values[event.value]
            if not isinstance(node, Node):
                raise LookupError(event.node)
            self._add(self._new(node, event.at, event.frame, value))

    def is_tracked(self, evaluation: Evaluation) -> bool:
        return any(value.tracked for value in [evaluation.value, *evaluation.items])

    @cached_property
    def cleared_names(self) -> set[str]:
        return {node.name for node in self._cleared if isinstance(node, ast.FunctionDef)}

    def loops_around(self, evaluation: Evaluation) -> set[ast.AST]:
        """In its own function, and in those that called it."""
        around = self.syntax.around(evaluation.statement)
        found: set[ast.AST] = {node for node in around if isinstance(node, ast.For | ast.While)}
        frame = self.frames[evaluation.frame]
        if 0 < frame.caller < evaluation.frame and frame.before:
            found |= self.loops_around(self.frames[frame.caller].evaluations[frame.before - 1])
        return found

    def without_gradients(self, evaluation: Evaluation) -> list[Evaluation]:
        """The `with` items and decorators around it that switch autograd off."""
        around = list(self.syntax.around(evaluation.node))
        heads = [item.context_expr for n in around if isinstance(n, ast.With) for item in n.items]
        heads += [d for n in around if isinstance(n, ast.FunctionDef) for d in n.decorator_list]
        off = (
            head for head in heads if re.search("no_grad|inference_mode", self.syntax.text(head))
        )
        return [self._new(head, evaluation.at, evaluation.frame) for head in off]

    def _new(self, node: Node, at: int, frame: int, value: Value = UNSEEN) -> Evaluation:
        statement, index = self.syntax.statement(node), len(self.evaluations)
        items = [self.flow.values[item] for item in value.items]
        return Evaluation(node, statement, value, at, frame, index, node in self._cleared, 0, items)

    def unfinished(self, frame: int, line: int) -> Evaluation | None:
        """For the statement that raised, with the operands that it had got by then."""
        if not (statement := self.syntax.statement_at(line)):
            return None
        done: list[Evaluation] = []
        for evaluation in reversed(self.frames[frame].evaluations):
            is_repeat = any(evaluation.node is other.node for other in done)
            if is_repeat or evaluation.statement is not statement:
                break
            done.append(evaluation)
        found = self._new(statement, self.at, frame)
        found.raised_at = line
        found.inputs = [e for e in done if not any(e in other.inputs for other in done)]
        found.conditions = self._conditions(statement, self.frames[frame])
        if isinstance(statement, ast.AugAssign):
            found.inputs += self._read(key_of(statement.target), found)
        return found

    def _add(self, new: Evaluation) -> None:
        frame, node = self.frames[new.frame], new.node
        if isinstance(node, ast.FunctionDef):
            frame.function, frame.before = node, len(self.frames[frame.caller].evaluations)
            frame.parameters = [n.arg for n in ast.walk(node.args) if isinstance(n, ast.arg)]
            return
        since = frame.latest[node].index if node in frame.latest else -1
        parts = (frame.latest.get(part) for part in operands(node))
        new.inputs = [part for part in parts if part and part.index > since]
        if isinstance(node, ast.Name | ast.Attribute):
            new.inputs += self._read(key_of(node), new)
        if not isinstance(node, ast.Name):
            new.returned, frame.results = frame.results, []
        frame.latest[node] = new
        frame.evaluations.append(new)
        self.evaluations.append(new)
        parent = self.syntax.parents[node]
        if isinstance(parent, ast.stmt):
            new.conditions = self._conditions(parent, frame)
        self._follow(new, parent, frame)

    def _conditions(self, statement: ast.stmt, frame: Frame) -> list[Evaluation]:
        outer = (n for n in self.syntax.around(statement) if isinstance(n, Branching))
        heads = (frame.latest.get(_head(n)) for n in outer if n is not statement)
        guards = (guard for n, guard in frame.guards.items() if n is not statement)
        return list(dict.fromkeys(filter(None, [*heads, *guards])))

    def _follow(self, new: Evaluation, parent: ast.AST, frame: Frame) -> None:
        """Note what becomes of the value."""
        match parent:
            case ast.Return() | ast.Yield():
                self.frames[frame.caller].results.append(new)
            case ast.Assign(targets=targets) if new.node is parent.value:
                for target in targets:
                    self._store(target, new)
            case ast.AnnAssign() | ast.NamedExpr() if new.node is parent.value:
                self._store(parent.target, new)
            case ast.AugAssign() if new.node is parent.value:
                done = self._new(parent, new.at, new.frame)
                done.inputs = [new, *self._read(key_of(parent.target), done)]
                self._store(parent.target, done)
                self.effects.append(done)
            case ast.For() | ast.comprehension() if new.node is parent.iter:
                self._store(parent.target, new)
                frame.turns |= {key_of(name): new for name in ast.walk(parent.target)}
            case ast.withitem(optional_vars=ast.expr() as target):
                self._store(target, new)
            case ast.Expr() | ast.Lambda() if isinstance(new.node, ast.Call):
                self.effects.append(new)
                for key in _changed_by(new.node):
                    self._amend(key, new)
            case ast.Subscript(ctx=ast.Store()) if value := self._stored_value(parent, frame):
                value.inputs.append(new)  # an index on the left is evaluated last
            case ast.Tuple() | ast.Slice():
                around = self.syntax.around(parent)
                whole = next(n for n in around if not isinstance(n, ast.Tuple | ast.Slice))
                if isinstance(whole, ast.Subscript) and isinstance(whole.ctx, ast.Store):
                    self._follow(new, whole, frame)
        if isinstance(parent, Branching) and new.node is _head(parent):
            self._branch(new, parent, frame)

    def _stored_value(self, target: ast.AST, frame: Frame) -> Evaluation | None:
        return frame.latest.get(getattr(self.syntax.statement(target), "value", target))

    def _branch(self, head: Evaluation, statement: Branching, frame: Frame) -> None:
        """What a branch would have changed depends on its condition, even if it is not taken."""
        if statement not in self._branches:
            self._branches[statement] = _inside(statement)
        jumps, keys = self._branches[statement]
        if jumps:
            frame.guards[statement] = head
        for key in keys:
            self._amend(key, head)

    def _store(self, target: ast.expr, value: Evaluation) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            is_paired = isinstance(value.node, ast.Tuple) and len(value.inputs) == len(target.elts)
            for index, part in enumerate(target.elts):
                self._store(part, value.inputs[index] if is_paired else value)
            return
        key = key_of(target)
        if isinstance(target, ast.Subscript):
            self._amend(key, value)
        else:
            self._stores(key, value)[self._scoped(key, value)] = [value]
        if not isinstance(target, ast.Name):
            self.effects.append(value)
            if isinstance(target, ast.Attribute) and key_of(target.value) != "self":
                self._amend(key_of(target.value), value)

    def _amend(self, key: str, change: Evaluation) -> None:
        link = self._new(change.node, change.at, change.frame)
        link.inputs, link.conditions = [change, *self._read(key, change)], change.conditions
        stores, outer = self._stores(key, change), self._enclosing(self.frames[change.frame])
        stores = outer.stores if outer and key in outer.stores.keys() - stores.keys() else stores
        stores[self._scoped(key, change)] = [link]

    def _stores(self, key: str, user: Evaluation) -> dict[str, list[Evaluation]]:
        return self._attributes if key[:1] == "." else self.frames[user.frame].stores

    def _enclosing(self, frame: Frame) -> Frame | None:
        """For a function that is defined inside another, that one's latest frame."""
        outer = [*self.syntax.around(frame.function)][1:] if frame.function else []
        if any(isinstance(node, ast.FunctionDef) for node in outer):
            return next((f for f in reversed(self.frames) if f.function in outer), None)
        return None

    def _scoped(self, key: str, user: Evaluation) -> str:
        """Two classes may each have a `.norm`."""
        return self.syntax.path(user.node).partition(".")[0] + key if key[:1] == "." else key

    def _read(self, key: str, reader: Evaluation) -> list[Evaluation]:
        if key[:1] == ".":
            anywhere = (
                e for name, all_ in self._attributes.items() if name.endswith(key) for e in all_
            )
            return list(self._attributes.get(self._scoped(key, reader)) or anywhere)
        frame = self.frames[reader.frame]
        if stores := frame.stores.get(key):
            # Each turn of a loop sets its variable afresh, whatever the last turn did with it.
            turn, is_below = frame.turns.get(key), stores[0].node.lineno >= reader.node.lineno
            is_afresh = turn and is_below and turn.statement in self.syntax.around(reader.node)
            return [turn] if turn and is_afresh else list(stores)
        if key in frame.parameters:
            return self._argument(frame, reader) if key != "self" else []
        outer = self._enclosing(frame)
        return list((outer and outer.stores.get(key)) or self._constants.get(key, []))

    def _argument(self, frame: Frame, reader: Evaluation) -> list[Evaluation]:
        """Where the caller got this value or, for a default, the call that left it out."""
        earlier = self.frames[frame.caller].evaluations[max(frame.before - 40, 0) : frame.before]
        same = (e for e in reversed(earlier) if e.value is reader.value)
        return [next(same, earlier[-1])] if earlier else []


def _head(statement: Branching) -> ast.expr:
    return statement.iter if isinstance(statement, ast.For) else statement.test


def _inside(statement: Branching) -> tuple[bool, list[str]]:
    """Whether its blocks can jump, and what they can change."""
    nodes = [node for part in statement.body + statement.orelse for node in ast.walk(part)]
    keys = [key_of(node) for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)]
    calls = (n.value for n in nodes if isinstance(n, ast.Expr) and isinstance(n.value, ast.Call))
    keys += [key for call in calls for key in _changed_by(call)]
    return any(isinstance(node, JUMPS) for node in nodes), list(dict.fromkeys(keys))


def _changed_by(call: ast.Call) -> Iterator[str]:
    """What a call that stands alone may have changed, or have been meant to."""
    owner = call.func
    while isinstance(owner, ast.Attribute | ast.Call | ast.Subscript):
        owner = owner.func if isinstance(owner, ast.Call) else owner.value
        yield from {key_of(owner)} - {"", "self"}
    if key_of(call.func) != "print":
        for argument in call.args:
            text = getattr(argument, "value", None)  # as in register_buffer("table", ...)
            yield f".{text}" if isinstance(text, str) else key_of(argument)
