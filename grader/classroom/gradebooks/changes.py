"""Which marks of a gradebook to change. One that a person set is kept."""

import collections
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from grader.classroom.gradebooks.matching import Roster
from grader.classroom.gradebooks.sheets import HOW_TO_SAVE, NOT_UTF8, Row, Sheet, plain, shown
from grader.verdicts.reports import Notice, listing
from grader.verdicts.results import Student

EXCUSED = "ex", "excused", "exempt"
# Blackboard may put an earlier attempt's mark after these, in brackets.
PLACEHOLDER = re.compile(r"[-\u2013\u2014]*|(?:needs grading|in progress)(?: ?\((.*)\))?", re.I)

Marks = dict[str, float]  # by the LMS's own id for each person


@dataclass
class Claim:
    """A student's claim to a row."""

    who: str
    mark: float | None  # on the gradebook's scale, if it is settled
    old: str  # the mark that the row has


@dataclass
class Changes:
    marks: Marks = field(default_factory=dict)  # to upload
    unchanged: int = 0
    kept: list[Claim] = field(default_factory=list)  # a person may have set the old mark
    lowered: list[Claim] = field(default_factory=list)
    stale: list[Claim] = field(default_factory=list)  # held now, with an earlier mark of ours
    rivals: list[list[Claim]] = field(default_factory=list)  # for one row
    strangers: list[Student] = field(default_factory=list)
    absent: list[Row] = field(default_factory=list)
    is_repeat: bool = False  # of an earlier run's export, which may be out of date by now

    def notices(self, sheet: Sheet) -> list[Notice]:
        def claims(found: list[Claim]) -> list[dict[str, Any]]:
            return [{"who": c.who, "old": shown(c.old), "mark": c.mark} for c in found]

        groups = [s for s in self.strangers if s.lms == "moodle" and not s.id.isdecimal()]
        others = [{"who": s.label} for s in self.strangers if s not in groups]
        name = int(sheet.lms == "moodle")  # the column
        absent = [{"name": shown(r[name]), "id": shown(sheet.own_id(r))} for r in self.absent]
        # Excel writes a question mark for a letter that its code page lacks.
        unmatched = "".join(cell for row in self.absent for cell in row)
        is_mangled = bool(others and (NOT_UTF8.search(unmatched) or "?" in unmatched))
        return [
            *[Notice("unscaled")] * (not sheet.maximum),
            *listing("kept", claims(self.kept)),
            *listing("lowered", claims(self.lowered)),
            *listing("stale", claims(self.stale)),
            *(Notice("rivals", who=[claim.who for claim in row]) for row in self.rivals),
            *listing("strangers", others),
            *[Notice("names_not_utf8", advice=HOW_TO_SAVE)] * is_mangled,
            *listing("default_group", ({"who": student.id} for student in groups)),
            *listing("absent", absent),
            *[Notice("same_export")] * self.is_repeat,
        ]


def old_mark(sheet: Sheet, row: Row) -> str:
    cell = " ".join(row[sheet.column].split())
    placeholder = PLACEHOLDER.fullmatch(cell)
    return placeholder[1] or "" if placeholder else cell


def find_changes(
    sheet: Sheet, students: Iterable[Student], ours: Marks, sent: Marks, replace: bool = False
) -> Changes:
    """`ours` are the sheet's marks that came from us, and `sent` the latest that we gave out."""
    changes, roster = Changes(), Roster(sheet)
    claims: dict[str, list[Claim]] = collections.defaultdict(list)
    for student in students:
        if not (rows := roster.rows_of(student)):
            changes.strangers.append(student)
        for row in rows:
            claim = Claim(student.label, _mark(student, sheet.maximum), old_mark(sheet, row))
            claims[sheet.own_id(row)].append(claim)
    changes.absent = [row for row in sheet.people if sheet.own_id(row) not in claims]

    for person, [claim, *others] in claims.items():
        old = sheet.value(claim.old)
        if others:
            changes.rivals.append([claim, *others])
        elif plain(claim.old) in EXCUSED:
            continue
        elif claim.mark is None:
            changes.stale += [claim] if person in ours else []
        elif claim.mark == old == sent.get(person, old):
            changes.unchanged += 1
        elif claim.old and person not in ours and not replace:
            changes.kept.append(claim)
        else:
            changes.marks[person] = claim.mark
            changes.lowered += [claim] if old is not None and claim.mark < old else []
    return changes


def _mark(student: Student, maximum: float) -> float | None:
    if not student.is_settled or student.score is None:
        return None
    scale = maximum / student.max_score if maximum and student.max_score else 1
    return round(student.score * scale, 2)
