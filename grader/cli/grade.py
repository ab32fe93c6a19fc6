"""`kata grade`."""

import sys
from pathlib import Path

from grader.cli.screen import terminal, write
from grader.practice.scoring import Scoring
from grader.present.notices import sentence
from grader.present.results import grade_json
from grader.present.verdicts import headline, in_brief, tally

FEW = 10  # with more katas than this, an untouched one gets a single line


def grade(folder: Path | None, ex: str | None, json: bool, seed: int | None) -> int:
    scoring, shown, verdicts = Scoring(folder, ex, seed), terminal(), []
    for notice in scoring.notices:
        print(sentence(notice), file=sys.stderr)
    for verdict in scoring.verdicts(blame=json):
        verdicts.append(verdict)
        if not json:
            is_untouched = verdict.status == "not_started" and len(scoring.katas) > FEW
            shown.show([headline(shown, verdict)] if is_untouched else in_brief(shown, verdict))
    if json:
        write(grade_json(scoring.seed, verdicts))
    else:
        shown.show(tally(shown, verdicts))
    return 2 if any(verdict.score is None for verdict in verdicts) else 0
