"""A verdict, and the search for guilty lines that may follow it."""

from dataclasses import dataclass, field

from grader.blame.search import Search
from grader.blame.stated import stated
from grader.verdicts.findings import CallsFailing
from grader.verdicts.verdict import TaskVerdict, Verdict


@dataclass
class Examination:
    verdict: Verdict
    searches: dict[str, Search] = field(default_factory=dict)  # for each task that ran and failed

    def blame(self, task: TaskVerdict) -> None:
        """Give one of the verdict's tasks its blame, which takes longer than the verdict did."""
        if task.blame or not task.findings:
            return
        if isinstance(cause := task.findings[0], CallsFailing):
            self.blame(called := self.verdict.task(cause.task))
            task.blame = called.blame
        elif (blame := stated(cause)) or task.name not in self.searches:
            task.blame = blame
        elif task.status == "failed":
            task.blame = self.searches[task.name].blame()
