"""What `kata class grade` tells the instructor. Advice comes first, as long lists are cut short."""

import collections
import itertools
from collections.abc import Iterable

from grader.classroom.changes import Changes
from grader.classroom.handed_in import by_most
from grader.classroom.nbgrader_book import Written
from grader.classroom.pages import number
from grader.classroom.sheets import HOW_TO_SAVE, NOT_UTF8, Sheet, shown
from grader.report.terminal import inert


def _listing(words: str, items: Iterable[str]) -> list[str]:
    return [f"{words}: {listed}"] if (listed := "; ".join(items)) else []


def _ranges(ids: list[str]) -> str:
    """As --ex takes them: 01-03,07."""
    groups = itertools.groupby(enumerate(ids), lambda pair: int(pair[1]) - pair[0])
    runs = [[kata for _, kata in run] for _, run in groups]
    return ",".join(run[0] if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)


def _ex(choice: str, make: bool) -> str:
    return f"EX={choice}" if make else f"--ex {choice}"


def which_katas(started: list[set[str]], make: bool) -> str:
    counts = collections.Counter(kata for ids in started for kata in ids)
    tally = "".join(
        f"\n  {_ranges(list(ids))}: by {count} of {len(started)} students"
        for count, ids in itertools.groupby(sorted(counts), counts.__getitem__)
    )
    likely = _ranges(by_most(started) or sorted(counts)) or "01-07"
    return (
        "Say which katas were assigned, since each one that is not handed in counts as 0.\n"
        + (f"These were handed in:{tally}\n" if tally else "No work on any kata was found.\n")
        + f"Add the likes of {_ex(likely, make)}, or {_ex('all', make)} for the whole course."
    )


def of_unstarted(ids: list[str], make: bool) -> list[str]:
    words = (
        f"WARNING: nobody handed in work on kata {_ranges(ids)}, so everyone has 0 for it. "
        f"Check {'EX' if make else '--ex'} before you upload anything."
    )
    return [words] if ids else []


def upload_summary(sheet: Sheet, changes: Changes) -> str:
    scale = f", each out of {number(sheet.maximum)}" if sheet.maximum else ""
    rest = f"; {changes.unchanged} already had their mark" if changes.unchanged else ""
    return f"'{inert(sheet.title)}' is filled in for {len(changes.marks)}{scale}{rest}"


def of_upload(sheet: Sheet, changes: Changes) -> list[str]:
    notices = _listing(
        "These marks are kept, since a person may have set them. To replace them all, add "
        "--replace-marks",
        (f"{c.who} has {shown(c.old)}, and scored {number(c.mark)}" for c in changes.kept),
    )
    notices += _listing(
        "The upload lowers marks that the gradebook had",
        (f"{c.who}, from {c.old} to {number(c.mark)}" for c in changes.lowered),
    )
    notices += _listing(
        "Held now, but the gradebook still has a mark from an earlier run",
        (f"{c.who} has {c.old}" for c in changes.stale),
    )
    notices += [f"{' and '.join(c.who for c in row)} match the same row." for row in changes.rivals]
    notices += _of_strangers(sheet, changes)
    notices += _listing(
        "No submission, so left as they were in the gradebook",
        (f"{shown(r[sheet.lms == 'moodle'])} ({shown(sheet.own_id(r))})" for r in changes.absent),
    )
    if changes.is_repeat:
        notices.append(
            "This is the same export as last time. If anyone has set a mark in this column since "
            "it was made, export again and rerun, or the upload will replace that mark."
        )
    if not sheet.maximum:
        notices.insert(0, "The gradebook has this column out of 0, so the scores are unscaled.")
    return notices


def _of_strangers(sheet: Sheet, changes: Changes) -> list[str]:
    groups = [s.id for s in changes.strangers if s.lms == "moodle" and not s.id.isdecimal()]
    others = [s.label for s in changes.strangers if s.id not in groups]
    notices = _listing("No single row of the gradebook matches", others)
    # Excel writes a question mark for a letter that its code page lacks.
    unmatched = "".join(cell for row in changes.absent for cell in row)
    if others and (NOT_UTF8.search(unmatched) or "?" in unmatched):
        notices.append(f"Names that were not saved as UTF-8 cannot be matched. {HOW_TO_SAVE}")
    return notices + _listing(
        "Moodle gives all who are in no group one submission. Find out whose work it is, and "
        "enter its mark yourself",
        groups,
    )


def of_nbgrader(written: Written) -> list[str]:
    return [
        *_listing(
            "Held now, but nbgrader still exports a score from an earlier run, which is flagged "
            "as needing a manual grade",
            (f"{who} has {number(score)}" for who, score in written.stale.items()),
        ),
        *_listing(
            "Held, so nbgrader exports 0 or nothing until they are settled", written.unmarked
        ),
        *_listing("timestamp.txt is unreadable, so lateness was not checked", written.undated),
    ]
