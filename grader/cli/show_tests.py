"""What `kata test` and `kata explain` print, in whichever process runs them."""

from pathlib import Path

from grader.files import write_atomically
from grader.practice.testing import Practice
from grader.present.notices import sentence
from grader.present.terminal import Terminal
from grader.present.verdicts import ending, headline, in_full
from grader.verdicts.reports import Notice
from grader.verdicts.verdict import Verdict


def run_tests(practice: Practice, choices: list[str], terminal: Terminal) -> int:
    """Returns the exit status."""
    shown = []

    def show_headline(verdict: Verdict) -> None:
        terminal.show([headline(terminal, verdict)])
        shown.append(verdict)

    report = practice.test(choices, show_headline)
    terminal.show([*[""] * bool(shown and report.verdict), *in_full(terminal, report)])
    blame = practice.blame(report.verdict) if report.verdict else None
    terminal.show(ending(terminal, report, blame))
    return 2 if report.has_fault else int(bool(report.verdict and report.verdict.unfinished))


def run_explain(practice: Practice, choices: list[str], terminal: Terminal) -> int:
    from grader.present import walkthrough  # its templates would slow a cold `kata test`

    verdict, found = practice.explain(choices)
    terminal.show([headline(terminal, verdict)])
    for one in found:
        terminal.show(walkthrough.in_terminal(terminal, one))
    path = Path("pictures", f"{verdict.name}.html")
    write_atomically(practice.root / path, walkthrough.page(verdict, found))
    notices = [] if any(one.functions for one in found) else [Notice("nothing_followed")]
    terminal.show(
        ["", *terminal.wrap(*map(sentence, [*notices, Notice("explain_page", path=path)]))]
    )
    return 2 if verdict.score is None else 0


RUNS = {"test": run_tests, "explain": run_explain}
