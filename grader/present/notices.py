"""The words for each kind of notice. Advice comes first, since long lists are cut short."""

import itertools
import string
from collections.abc import Callable
from typing import Any

from grader.present.messages import first_cause
from grader.present.text import number
from grader.verdicts.reports import Notice

LEARNING = {
    "stub_written": "wrote exercises/{file}",
    "stub_kept": "kept your exercises/{file}; a reset of kata {kata} gives the new stub",
    "course_file_updated": "updated {file}; the old one is {backup}",
    "workspace_ready": "{count} katas are ready in {folder}. To start:\n  cd {quoted}\n"
    "  {program} test",
    "reset": "exercises/{kata}.py is the stub again.",
    "reset_with_backup": "exercises/{kata}.py is the stub again. Your version is in {backup}",
    "no_hint_needed": "Kata {kata} is green, so there is nothing to hint at.",
    "no_hints": "There are no hints for {task}.",
    "ask_for_solution": "Kata {kata} has not passed yet. Show the answer anyway? [y/N] ",
    "not_shown": "\nNot shown.",
    "not_green": "Not green ({status:words}): {ids:list}",
    "not_tested": "Not green (not tested as it is now): {ids:list}",
    "packed": "submission.zip holds your {count} exercise files. Hand it in as it is.",
    "unconfined": "This code runs without confinement: {obstacle}.",
    "testing": "Testing kata {kata}, at {time:%H:%M:%S}",
    "nothing_followed": "There are no shapes to show, since no function of yours could be followed "
    "line by line.",
    "explain_page": "The same, as a page: {path}",
    "watching": "Watching for saves.  h hint   e explain   n next   l list   q quit",
    "demo_needs_work": "The demo runs your code, so finish the kata first.",
    "demo_of_reference": "Or see the reference's: {command}",
    "demo_not_green": "Kata {kata} is not green yet, so what follows may be wrong.\n",
    "demo_by_reference": "{kata} {title}, computed by the reference\n",
    "demo_by_learner": "{kata} {title}, computed by your code\n",
    "demo_with_stand_ins": "{kata} {title}, computed by your code, on the reference's {ids:list}\n",
    "demo_stopped": "The demo stopped.",
    "demo_at_fault": "It was in its own code, and not the kata's. {error}",
    "demo_frame": "demos/{file}:{line}: {code}",
    "demo_picture": "\nThe picture is in {path}",
}
AUTHORING = {
    "not_a_kata": "solutions/{file} is not a kata until tests/test_{file} exists",
    "sound": "{kata}: sound ({mistakes} mistakes, {right} right answers, {seeds} seeds)",
    "unsound": "{kata}: not sound ({mistakes} mistakes, {right} right answers, {seeds} seeds)",
    "fault": "{reason}",
    "fault_at_seed": "seed {seed}: {reason}",
    "no_lesson": "its solution needs a docstring, which is the lesson",
    "no_catalogue": "there is no {path}",
    "few_mistakes": "it needs at least {count} known mistakes",
    "few_right": "it needs at least {count} other right answers",
    "mistakes_alike": "two mistakes share a {part}",
    "few_hints": "HINTS has {count} hints under {task!r}, and needs {needed}",
    "unseeded": "{test} does not depend on the seed: take its inputs from `draw`",
    "same_numbers": "{test} observes the same numbers at two seeds: draw more of its inputs",
    "right_fails": "seed {seed}: right answer '{name}' fails: {verdict:cause}",
    "mistake_passes": "seed {seed}: mistake '{name}' passes",
    "solution_fails": "the solution does not pass: {verdict:cause}",
    "stub_runs": "the stub is {status}, and should be not started",
    "misnamed": "mistake '{name}' is reported as '{cause}': {verdict:cause}",
    "only_raises": "mistake '{name}' only raises, perhaps from a typo: {error}",
    "steps_unreached": "none of its named steps is ever reached",
    "unknown_step": "the steps of {function} name `{name}`, which the solution lacks",
    "mutated": "{kata}: {caught} of {total} lose marks",
    "equivalent": "  line {line}: {edit}\n    {reason}",
    "hole": "  line {line}: {edit}\n    A HOLE IN THE TESTS?",
    "mutation_total": "\n{caught} of {total} edits lose marks ({share:.1%}).\n"
    "Of the rest, {equivalent} are equivalent and {holes} are unexplained.",
}
TEACHING = {
    "earlier_release": "The earlier release is now {path}.",
    "released_folder": "The handout is in {out}. It holds no answers to these katas.",
    "released_notebooks": "The notebooks are in {out}. Students need {bundle} beside them.",
    "released_nbgrader": "The nbgrader course is in {out}. Keep it from students. There, with\n"
    "nbgrader's Python environment activated, run:\n  nbgrader generate_assignment {name}",
    "released_gradescope": "Upload {path} to Gradescope. It holds the answers: keep it private.",
    "nobody_started": "WARNING: nobody handed in work on kata {ids:ranges}, so everyone has 0 for "
    "it. Check the katas that you named before you upload anything.",
    "strays": "These belong to no student: {files:list}",
    "other_points": "Kata {kata} is out of {theirs:g} in nbgrader and {ours:g} in POINTS. The "
    "gradebook's scores follow nbgrader, and the files here follow POINTS.",
    "unscaled": "The gradebook has this column out of 0, so the scores are unscaled.",
    "rivals": "{who:and} match the same row.",
    "names_not_utf8": "Names that were not saved as UTF-8 cannot be matched. {advice}",
    "same_export": "This is the same export as last time. If anyone has set a mark in this column "
    "since it was made, export again and rerun, or the upload will replace that mark.",
    "upload_retired": "With no gradebook to fill in, the earlier upload.csv went to backups/.",
    "reports": "{out}/report.html: start here\n{out}/grades.csv, and results.json\n"
    "{out}/feedback: a page for each student",
    "database": "{path}: scores of {count} students",
    "upload": "{path}: '{title}' is filled in for {count}, each out of {maximum:number}",
    "upload_unchanged": "  {count} already had their mark",
}
# What comes before the items, and then each item.
LISTINGS = {
    "kept": (
        "These marks are kept, since a person may have set them. To replace them all, add "
        "--replace-marks",
        "{who} has {old}, and scored {mark:number}",
    ),
    "lowered": (
        "The upload lowers marks that the gradebook had",
        "{who}, from {old} to {mark:number}",
    ),
    "stale": (
        "Held now, but the gradebook still has a mark from an earlier run",
        "{who} has {old}",
    ),
    "strangers": ("No single row of the gradebook matches", "{who}"),
    "default_group": (
        "Moodle gives all who are in no group one submission. Find out whose work it is, and "
        "enter its mark yourself",
        "{who}",
    ),
    "absent": ("No submission, so left as they were in the gradebook", "{name} ({id})"),
    "stale_in_nbgrader": (
        "Held now, but nbgrader still exports a score from an earlier run, which is flagged as "
        "needing a manual grade",
        "{who} has {mark:number}",
    ),
    "unmarked": ("Held, so nbgrader exports 0 or nothing until they are settled", "{who}"),
    "undated": ("timestamp.txt is unreadable, so lateness was not checked", "{who}"),
}
SENTENCES = LEARNING | AUTHORING | TEACHING


def ranges(ids: list[str]) -> str:
    """As --ex takes them: 01-03,07."""
    groups = itertools.groupby(enumerate(ids), lambda pair: int(pair[1]) - pair[0])
    runs = [[kata for _, kata in run] for _, run in groups]
    return ",".join(run[0] if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)


FORMATS: dict[str, Callable[[Any], str]] = {
    "number": number,
    "list": ", ".join,
    "and": " and ".join,
    "ranges": ranges,
    "words": lambda status: status.replace("_", " "),
    "cause": first_cause,
}


class Formatter(string.Formatter):
    def format_field(self, value: Any, spec: str) -> str:
        return FORMATS[spec](value) if spec in FORMATS else format(value, spec)


def sentence(notice: Notice) -> str:
    if notice.kind not in LISTINGS:
        return Formatter().format(SENTENCES[notice.kind], **notice.values)
    start, each = LISTINGS[notice.kind]
    return f"{start}: " + "; ".join(Formatter().format(each, **item) for item in notice.items)
