"""Running a failing task with changes, to see which of them help."""

import ast
import time
from dataclasses import dataclass, field

from msgspec.structs import replace

from grader.blame.syntax import Syntax, end_of, first_line
from grader.course.source import parse
from grader.errors import Cancelled
from grader.judge.compare import first_problem
from grader.processes.runner import ACCIDENTS, Runner
from grader.protocol.arrays import Array
from grader.protocol.jobs import Edit, EditsJob, Program, ScoreJob
from grader.protocol.outcomes import Outcome, Run

SAVING = {"save", "save_file", "save_model", "save_pretrained"}
BATCH = 12
TIME_LIMIT = 0.5  # seconds for a trial: an edit easily makes a loop endless
PATIENCE = 4.0  # seconds for them all. Only slow code, or a very busy machine, comes near it


def saves_files(program: Program) -> bool:
    """A worker refuses changed code all writing that goes through Python. torch.save does not."""
    trees = (parse(text.encode()).nodes for text in program.sources.values() if "save" in text)
    named = (n for nodes in trees for n in nodes if isinstance(n, ast.Attribute | ast.alias))
    return any((n.name if isinstance(n, ast.alias) else n.attr) in SAVING for n in named)


@dataclass
class Change:
    node: ast.expr | ast.stmt
    text: str  # in its place
    lines: tuple[int, ...] = ()  # where the text differs
    makes_up: bool = False  # whether it is of a kind that often makes up for a fault elsewhere
    given: dict[int, Array] = field(default_factory=dict)


@dataclass
class Trials:
    runner: Runner
    job: ScoreJob
    syntax: Syntax
    expected: Run  # the task's tests
    test: str
    last: int  # the observation that is wrong, or that was never reached
    left: int  # how many more may be tried. It is a count, so that the verdict repeats
    _deadline: float = 0
    _spoilt: set[ast.AST] = field(default_factory=set)  # a change here ended its worker

    @property
    def wanted(self) -> Outcome:
        return Outcome(test="", observations=self.expected[self.test].observations[: self.last + 1])

    def first_to_help(self, changes: list[Change], whole_task: bool = False) -> Change | None:
        """One that puts the wrong observation right or, with `whole_task`, all of the tests."""
        self._deadline = deadline = self._deadline or time.monotonic() + PATIENCE
        is_unwanted = self.runner.cancelled
        self.runner.cancelled = lambda: time.monotonic() > deadline or is_unwanted()
        try:
            return self._first(changes, whole_task)
        except Cancelled:
            if is_unwanted():
                raise
            self.left = 0
            return None
        finally:
            self.runner.cancelled = is_unwanted

    def _first(self, changes: list[Change], whole_task: bool) -> Change | None:
        for start in range(0, len(changes), BATCH):
            batch = [c for c in changes[start : start + BATCH] if c.node not in self._spoilt]
            if not (batch := batch[: max(self.left, 0)]):
                continue
            self.left -= len(batch)
            for change in self._helping(batch):
                if not whole_task or self._passes(change):
                    return change
        return None

    def _helping(self, batch: list[Change]) -> list[Change]:
        tests = replace(self.job.tests, time_limit=TIME_LIMIT)
        only = [f"{number}/{self.test}" for number in range(len(batch))]
        job = EditsJob(self.job.program, tests, only, list(map(self._edit, batch)), self.last)
        helping = []
        for change, run in zip(batch, self.runner.run_variants(job), strict=True):
            if (failure := run[self.test].failure) and (
                failure.kind in ACCIDENTS or failure.loading
            ):
                self._spoilt.add(change.node)
                self.left -= 5 * BATCH
            elif not first_problem(self.wanted, run[self.test]):
                helping.append(change)
        return helping

    def _passes(self, change: Change) -> bool:
        """From a fresh load, with the bans in force."""
        tests, edit = replace(self.job.tests, time_limit=4 * TIME_LIMIT), self._edit(change)
        for names in [self.test], [test for test in self.expected if test != self.test]:
            self.left -= len(names)
            job = EditsJob(self.job.program, tests, [f"0/{name}" for name in names], [edit])
            [run] = self.runner.run_variants(job) if names else [{}]
            if any(first_problem(self.expected[name], run[name]) for name in names):
                return False
        return True

    def _edit(self, change: Change) -> Edit:
        syntax, node = self.syntax, change.node
        function = syntax.function(node)
        assert function
        first = first_line(function)
        before = syntax.between((first, 0), (node.lineno, node.col_offset))
        text = f"({change.text})" if isinstance(node, ast.expr) else change.text
        code = before + text + syntax.between(end_of(node), end_of(function))
        owner = syntax.parents[function]
        head = f"class {owner.name}:" if isinstance(owner, ast.ClassDef) else "if True:"
        return Edit(head * bool(function.col_offset) + "\n" * (first - 1) + code, change.given)
