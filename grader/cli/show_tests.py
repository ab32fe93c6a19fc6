"""What `kata test` prints, in whichever process runs it."""

from grader.practice.testing import Practice
from grader.present.terminal import Terminal
from grader.present.verdicts import headline, in_full
from grader.verdicts.verdict import Verdict


def run_tests(practice: Practice, choices: list[str], terminal: Terminal) -> int:
    """Returns the exit status."""
    shown = []

    def show_headline(verdict: Verdict) -> None:
        terminal.show([headline(terminal, verdict)])
        shown.append(verdict)

    report = practice.test(choices, show_headline)
    terminal.show([*[""] * bool(shown and report.verdict), *in_full(terminal, report)])
    return 2 if report.has_fault else int(bool(report.verdict and report.verdict.unfinished))
