"""Running a failing task with changes, to see which of them help."""

import ast
import re
from dataclasses import dataclass, field

from msgspec.structs import replace

from grader.blame.syntax import Syntax, end_of
from grader.diagnosis.syntax import last_name
from grader.judge.compare import first_problem
from grader.processes.runner import ACCIDENTS, Runner
from grader.protocol.arrays import Array
from grader.protocol.jobs import Edit, EditsJob, ScoreJob
from grader.protocol.outcomes import Outcome, Run

BATCH = 12
TIME_LIMIT = 0.5  # seconds for a trial: an edit easily makes a loop endless
OUTSIDE = {
    "os",
    "shutil",
    "subprocess",
    "pathlib",
    "Path",
    "open",
    "save",
    "savefig",
    "savetxt",
    "write_text",
    "write_bytes",
    "unlink",
}


def reaches_outside(syntax: Syntax) -> bool:
    """Whether its functions use files or programs, where a changed argument could do harm."""
    functions = (node for node in syntax.source.nodes if isinstance(node, ast.FunctionDef))
    names = {last_name(node) for function in functions for node in ast.walk(function)}
    taken = (
        node for node in syntax.source.imports if OUTSIDE & {*re.findall(r"\w+", ast.unparse(node))}
    )
    return not names.isdisjoint(
        OUTSIDE | {a.asname or a.name for node in taken for a in node.names}
    )


@dataclass
class Change:
    node: ast.expr | ast.stmt
    text: str  # in its place
    lines: tuple[int, ...] = ()  # where the text differs
    adds: bool = False  # whether it puts something in, which might as well go on another line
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
    _spoilt: set[ast.AST] = field(default_factory=set)  # a change here ended its worker

    @property
    def wanted(self) -> Outcome:
        return Outcome(test="", observations=self.expected[self.test].observations[: self.last + 1])

    def first_to_help(self, changes: list[Change], whole_task: bool = False) -> Change | None:
        """One that puts the wrong observation right or, with `whole_task`, all of the tests."""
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
            if (failure := run[self.test].failure) and failure.kind in ACCIDENTS:
                self._spoilt.add(change.node)
                self.left -= 5 * BATCH
            elif not first_problem(self.wanted, run[self.test]):
                helping.append(change)
        return helping

    def _passes(self, change: Change) -> bool:
        """From a fresh load, with the bans in force."""
        self.left -= len(self.expected)
        tests = replace(self.job.tests, time_limit=4 * TIME_LIMIT)
        job = EditsJob(
            self.job.program, tests, [f"0/{t}" for t in self.expected], [self._edit(change)]
        )
        [run] = self.runner.run_variants(job)
        return not any(first_problem(self.expected[test], run[test]) for test in self.expected)

    def _edit(self, change: Change) -> Edit:
        syntax, node = self.syntax, change.node
        function = syntax.function(node)
        assert function
        first = min([function.lineno, *(part.lineno for part in function.decorator_list)])
        before = syntax.between((first, 0), (node.lineno, node.col_offset))
        text = f"({change.text})" if isinstance(node, ast.expr) else change.text
        code = before + text + syntax.between(end_of(node), end_of(function))
        owner = syntax.parents[function]
        head = f"class {owner.name}:" if isinstance(owner, ast.ClassDef) else "if True:"
        return Edit(head * bool(function.col_offset) + "\n" * (first - 1) + code, change.given)
