"""For each way of failing: where to walk back from, and whom to suspect on the way."""

import ast
import collections
import re
from dataclasses import dataclass, field

from grader.blame.graph import UNSEEN, Evaluation, Graph
from grader.blame.rightness import Match, RightValues
from grader.blame.syntax import lines_of
from grader.blame.walk import Matcher, Stretch, data_of, makers, origins, takers, walk_back
from grader.diagnosis.habits import NOT_ONE_NUMBER
from grader.diagnosis.meanings import meaning_of, name_in
from grader.diagnosis.syntax import last_name
from grader.judge.compare import Mismatch, Problem
from grader.protocol.outcomes import Failure

# Meanings of errors which are about one operand's dtype, or about what a function accepts.
OF_A_DTYPE = {"index_dtype", "whole_numbers", "dtypes"}
OF_A_CALL = {"tuple", "number_for_tensor"}


@dataclass
class Symptom:
    stretch: Stretch
    match: Matcher
    # Where a right value, in place of a wrong one, might mend it. It may be more than `stretch`.
    mendable: Stretch = field(default_factory=Stretch)


def symptom_of(problem: Problem, graph: Graph, right: RightValues) -> Symptom:
    if isinstance(problem, Failure):
        return _of_error(problem, graph, right)
    role, roots = problem.expected.role, _results(graph)
    if role == "parameters":
        return _of_parameters(problem, graph)
    if role == "gradient":
        return _of_gradient(problem, graph, right)
    if problem.kind in ("dtype", "device"):
        return _of_type(problem, roots, right)
    if role == "value":
        stretch = walk_back(roots, right.match)
        # Where the right numbers are there, only the last touch can be missing.
        is_nearly = problem.kind == "shape" and all(map(right.match, roots))
        stretch.last = roots if is_nearly or problem.kind == "form" else []
        stretch.takers = takers(roots, graph)
        return Symptom(stretch, right.match, Stretch() if is_nearly else stretch)
    # Those of the call, each once.
    done = list({e.node: e for e in graph.evaluations if e.at == graph.at}.values())
    if excess := problem.actual.excess:
        costly = [e for e in done if excess.line in lines_of(e.node)]
        return Symptom(walk_back(costly, right.match), right.match)
    # A fact may be about anything that the call did, so right values clear nothing.
    done = [evaluation for evaluation in done if not evaluation.is_cleared]
    checks = [e for e in done if _is_check(e.statement)] * (problem.index == graph.at)
    # Only wrong floats are worth mending: many a mask or token would make a fact hold.
    floats = [e for e in walk_back(roots, right.match).suspects if "float" in e.value.dtype]
    return Symptom(Stretch(checks or done), right.match, Stretch(floats))


def _nothing(evaluation: Evaluation) -> Match:
    return Match.NONE


def _unless(goes_on: bool) -> Match:
    return Match.NONE if goes_on else Match.EXACT


def _moves_layer(call: Evaluation) -> bool:
    return call.value.kind == "layer" and last_name(getattr(call.node, "func", call.node)) == "to"


def _bindings(use: Evaluation) -> list[Evaluation]:
    """Where the layer got its name."""
    earlier = walk_back([use], lambda e: _unless(e.value.kind == "layer" or e.value is UNSEEN))
    return [e for e in earlier.suspects if isinstance(e.statement, ast.Assign)][:1]


def _is_check(statement: ast.stmt) -> bool:
    body = statement.body if isinstance(statement, ast.If) else [statement]
    return isinstance(body[0], ast.Raise | ast.Assert)


def _results(graph: Graph) -> list[Evaluation]:
    """What the test's last call gave it, and changed."""
    returned = [e for e in graph.frames[0].results if e.at == graph.at]
    if graph.flow.observed:
        value = graph.flow.values[graph.flow.observed]
        if made := [e for e in graph.evaluations if e.value is value]:
            return made[-1:]
    return [*returned, *(e for e in graph.effects if e.at == graph.at)] or graph.evaluations[-1:]


def _of_error(failure: Failure, graph: Graph, right: RightValues) -> Symptom:
    def by_form(evaluation: Evaluation) -> Match:
        """Few errors come from a tensor's values."""
        if evaluation.value.kind != "tensor":
            return right.match(evaluation)
        # An operand that does not fit here may have a form that is right elsewhere.
        is_odd = evaluation.statement is raising and not right.match(evaluation)
        return _unless(is_misfit and (is_odd or not right.has_form(evaluation.value)))

    def is_on_cpu(evaluation: Evaluation) -> bool:
        return evaluation.value.kind == "tensor" and evaluation.value.on_cpu

    stack = graph.flow.raised[::-1]
    if failure.type == "RecursionError":  # it can run out anywhere, but one line repeats
        counts = collections.Counter(line for _, line in stack)
        stack.sort(key=lambda place: -counts[place[1]])
    unfinished = (graph.unfinished(frame, line) for frame, line in stack)
    if not (root := next((e for e in unfinished if e and not e.is_cleared), None)):
        return Symptom(walk_back(_results(graph), right.match), right.match)

    is_misfit = failure.type in ("RuntimeError", "IndexError", "ValueError")
    raising = root.statement
    stretch, meaning = walk_back([root], by_form), meaning_of(failure.text)
    if "not callable" in failure.text:
        called = (e for e in root.inputs if e.value.kind not in ("layer", "code", "tensor"))
        stretch.last = [maker for callee in called for maker in makers(callee, root)[:1]]
        stretch.suspects += stretch.last
    elif meaning == "two_devices":
        # A layer is moved for good, perhaps in an earlier call. It may have been meant as a copy.
        moves = filter(_moves_layer, graph.evaluations)
        moved = [e for move in moves for e in [move, *_bindings(move)]]
        stretch.suspects = [*origins(walk_back([root], _nothing), is_on_cpu), *moved, root]
        stretch.last = moved
    elif meaning in OF_A_DTYPE:
        dtypes = {e.value.dtype for e in data_of(root) if e.value.kind == "tensor"}
        odd = {e.value.dtype for e in stretch.suspects if right.is_retyped(e)}
        floats = {dtype for dtype in dtypes if "float" in dtype}
        wrong = floats if meaning == "index_dtype" else dtypes - floats or set(sorted(floats)[:1])
        wrong = odd if odd and meaning == "dtypes" else wrong
        whole = walk_back([root], lambda e: _unless(e.value.dtype in wrong or not e.value.sums))
        made = origins(whole, lambda e: e.value.kind == "tensor" and e.value.dtype in wrong)
        return Symptom(Stretch([*made, root], edge=stretch.edge), right.match)
    elif meaning == "no_super_init":
        stretch.suspects = [*graph.frames[root.frame].evaluations[:1], root]
        stretch.last = stretch.suspects
    elif meaning in OF_A_CALL or re.search(NOT_ONE_NUMBER, failure.text):
        stretch = Stretch([root], edge=[(used, root) for used in data_of(root)])
    elif failure.type == "AttributeError" and f"self.{name_in(failure.text)}" in graph.syntax.text(
        root.node
    ):
        built = (e for e in graph.evaluations if graph.syntax.path(e.node).endswith(".__init__"))
        stretch.suspects += [e for e in built if not e.is_cleared][-1:]  # which could have set it
    return Symptom(stretch, right.match, walk_back([root], right.match) if is_misfit else Stretch())


def _of_type(problem: Mismatch, roots: list[Evaluation], right: RightValues) -> Symptom:
    def is_bad(evaluation: Evaluation) -> bool:
        value, got = evaluation.value, problem.actual
        is_alike = (
            value.dtype == got.dtype if problem.kind == "dtype" else value.on_cpu == got.on_cpu
        )
        return value.kind == "tensor" and is_alike

    def is_mixed(evaluation: Evaluation) -> bool:
        tensors = (e for e in data_of(evaluation) if e.value.kind == "tensor")
        return {True, False} == {is_bad(e) for e in tensors if e.value.dtype != "bool"}

    stretch = walk_back(
        roots, lambda e: Match.EXACT if e.value.kind == "tensor" and not is_bad(e) else Match.NONE
    )
    brought_in = origins(stretch, is_bad)
    # Right code may work in another type too, and turn back at the end.
    unusual = [e for e in brought_in if not right.has_form(e.value)]
    # Or where it first meets a tensor of another kind.
    brought_in = [
        *(unusual or brought_in),
        *[e for e in stretch.suspects if is_bad(e) and is_mixed(e)][:1],
    ]
    last = [e for e in stretch.suspects if not isinstance(e.node, ast.Name)][-1:]
    # As in `before = x.dtype`, for turning back to it later.
    kept = [
        e
        for e in stretch.suspects
        if getattr(e.node, "attr", "") == problem.kind
        and e.node is getattr(e.statement, "value", 0)
    ]
    return Symptom(
        Stretch([*brought_in, *last, *roots, *kept], last=[*roots, *kept], edge=stretch.edge),
        right.match,
    )


def _of_gradient(problem: Mismatch, graph: Graph, right: RightValues) -> Symptom:
    def cuts(evaluation: Evaluation) -> bool:
        value, sources = evaluation.value, data_of(evaluation)
        is_float = value.kind == "numbers" or "float" in value.dtype
        return is_float and not value.tracked and any(map(graph.is_tracked, sources))

    def spoils(evaluation: Evaluation) -> bool:
        sources = data_of(evaluation)
        return not evaluation.value.bad_gradient and any(e.value.bad_gradient for e in sources)

    whole = walk_back(_results(graph), _nothing)
    found = origins(whole, right.tracks_otherwise)
    if problem.expected.array is None:  # there should be none
        whole.suspects = [evaluation for evaluation in whole.suspects if evaluation.value.tracked]
    else:
        cutting = list(filter(cuts, whole.suspects))
        if off := [head for e in whole.suspects for head in graph.without_gradients(e)]:
            return Symptom(Stretch([*off, *cutting[:1]]), right.match)
        spoiling = [e for e in whole.suspects if spoils(e) and e.value.tracked]
        found = (
            [e for e in cutting if right.match(e) != Match.EXACT] or spoiling or found or cutting
        )
    edge = [(used, user) for user in found for used in data_of(user)]
    return Symptom(Stretch(found, edge=edge) if found else whole, right.match)


def _of_parameters(problem: Mismatch, graph: Graph) -> Symptom:
    """The statements that name the first parameter that differs, or one that is too many."""
    wanted, got = problem.expected.parameters, problem.actual.parameters
    first = next(name for name in [*wanted, *got] if wanted.get(name) != got.get(name))
    shared = [name for name in (wanted.get(first), got.get(first)) if isinstance(name, str)]
    extra = sorted(got.keys() - wanted.keys())[:1]
    words = {w for name in [first, *shared, *extra] for w in name.split(".")[:-1] or [name]}
    roots = [effect for effect in graph.effects if words & _attributes_set(effect.statement)]

    def stays_near(evaluation: Evaluation) -> Match:
        return Match.EXACT if evaluation.value.kind == "number" else Match.NONE

    stretch = walk_back(roots or graph.effects, stays_near)
    stretch.suspects = [
        e for e in stretch.suspects if e.frame in {r.frame for r in roots}
    ] or stretch.suspects
    if shared:  # which a helper may have tied
        leaf = first.rpartition(".")[2]
        stretch.last = [e for e in graph.effects if leaf in _attributes_set(e.statement)]
        stretch.suspects += stretch.last
    return Symptom(stretch, stays_near)


def _attributes_set(statement: ast.stmt) -> set[object]:
    parts = (
        node for target in getattr(statement, "targets", [statement]) for node in ast.walk(target)
    )
    return {
        node.value if isinstance(node, ast.Constant) else getattr(node, "attr", "")
        for node in parts
    }
