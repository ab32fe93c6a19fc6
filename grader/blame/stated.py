"""Findings that are themselves about a line."""

from grader.verdicts import findings
from grader.verdicts.blame import Blame
from grader.verdicts.findings import Finding


def stated(cause: Finding) -> Blame | None:
    match cause:
        case (
            findings.DoesNotParse(place=place)
            | findings.Slip(place=place)
            | findings.Ended(place=place)
            | findings.WaitsForKeys(place=place)
            | findings.NotOwnWork(place=place)
            | findings.Unwritten(place=place)
            | findings.Raised(place=place, loading=True)
        ) if place and place.line:
            return Blame("stated", [place])
    return None
