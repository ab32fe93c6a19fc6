"""A verdict, laid out for a terminal or under a notebook's cell."""

from rich.text import Text

from grader.present.blame import blame_lines
from grader.present.messages import first_cause, message, printed, why_held
from grader.present.terminal import Lines, Terminal, bar, status
from grader.present.text import beginnings, borrowing, line_of, points, standing_in
from grader.verdicts.blame import Blame
from grader.verdicts.findings import Blocked, NotStarted, Recognised
from grader.verdicts.reports import Check, PracticeReport, SavedFile
from grader.verdicts.results import Points
from grader.verdicts.verdict import TaskVerdict, Verdict, totals

MAX_LINES = 29
ENDING_LINES = 9
PRINTED_LINES = 6


def headline(terminal: Terminal, verdict: Verdict) -> Text:
    title = terminal.clip(f"{verdict.id} {verdict.title}", used=26)
    return Text.assemble((title, "bold"), ": ", status(verdict.status), f", {points(verdict)}")


def in_full(terminal: Terminal, report: PracticeReport) -> Lines:
    """One kata: the first failing task in full, and the rest in brief. `ending` follows it."""
    if not (verdict := report.verdict):
        return [f"{bar(1, 1)} All green."]
    first = verdict.explained
    head = [headline(terminal, verdict), *_tasks(terminal, verdict, first)]
    head += terminal.wrap(*_how_it_ran(verdict), device_line(verdict), indent="  ")
    body = _printed(terminal, first or max(verdict.tasks, key=lambda task: bool(printed(task))))
    if first:
        room = max(MAX_LINES - len(head) - len(body) - ENDING_LINES, 6)
        body = ["", *_explanation(terminal, verdict, first, room), *body]
    return [*head, *body]


def ending(terminal: Terminal, report: PracticeReport, blame: Blame | None) -> Lines:
    """Where the fault is, and what to do next."""
    if not (verdict := report.verdict):
        return []
    if first := verdict.explained:
        foot = _advice(terminal, verdict, first)
    else:
        demo = f" See it at work: {terminal.command('demo', verdict.id)}" * report.has_demo
        onward = f"Next: {terminal.command('test', report.next_id or '')}"
        foot = [f"Green.{demo}", onward if report.next_id else "That was the last."]
    return [*blamed(terminal, blame), "", *terminal.wrap(*foot)]


def blamed(terminal: Terminal, blame: Blame | None) -> Lines:
    if not (lines := blame_lines(blame)):
        return []
    return ["", *terminal.wrap(lines[0], style="bold"), *terminal.wrap(*lines[1:], indent="  ")]


def in_brief(terminal: Terminal, verdict: Verdict) -> Lines:
    """A line for each task, or one in all if they share their reason."""
    if _share_a_reason(verdict):
        lines = terminal.fit(first_cause(verdict), 3, indent="  ")
    else:
        lines = _tasks(terminal, verdict, None)
    doubt = f"This score is in doubt. {why_held(verdict)}" * bool(verdict.doubt)
    notes = terminal.wrap(*_how_it_ran(verdict), doubt, indent="  ")
    return [headline(terminal, verdict), *lines, *notes]


def tally(terminal: Terminal, verdicts: list[Verdict]) -> Lines:
    total, passed = Points(**totals(verdicts)), [v.status for v in verdicts].count("passed")
    device = terminal.wrap(device_line(max(verdicts, key=lambda verdict: verdict.device)))
    counts = f"{points(total)} points, {passed} of {len(verdicts)} katas passed"
    return ["", *device, f"{bar(total.score or 0, total.max_score)} {counts}"]


def under_a_cell(terminal: Terminal, check: Check) -> Lines:
    task, lines = check.task, message(check.task)
    if task.status == "not_started":
        lines = ["Write it in the cell above, run that cell, and then run this one again."]
    lines = _blocker(*check.blocker) if check.blocker else lines
    lines += _saved(check.saved) if check.saved else []
    outcome = f", {points(task)} {standing_in(task.borrowed)}".rstrip()
    head = Text.assemble(f"{task.name}: ", status(task.status), outcome)
    return [head, *terminal.wrap(*lines), *_printed(terminal, task)]


def _blocker(earlier: Verdict, file: SavedFile) -> list[str]:
    start = f"This builds on kata {earlier.id},"
    if not file.name:
        save = f"save it here as {earlier.name}.ipynb, and run this cell again."
        return [f"{start} and no file in this folder has work on it. If you have done it, {save}"]
    reason = f"{start} which is not green as saved in {file.name}: {first_cause(earlier)}"
    return [reason, "Put that right, save it, and run this cell again."]


def _saved(file: SavedFile) -> list[str]:
    if not file.name:
        return ["No saved copy of this notebook was found here, so hand in just what has run."]
    if not file.task:
        return [f"The saved {file.name} cannot be read: {file.damage}."]
    why = ["It still has the stub."] if file.task.status == "not_started" else message(file.task)
    differs = f"But the saved {file.name} differs from what has run here"
    return [
        f"{differs}, and would get {points(file.task)}. Save it, and run this cell again.",
        *why,
    ]


def _share_a_reason(verdict: Verdict) -> bool:
    [first, *others] = (task.findings for task in verdict.tasks)
    return bool(first) and all(findings == first for findings in others)


def _tasks(terminal: Terminal, verdict: Verdict, explained: TaskVerdict | None) -> list[Text]:
    names = max(len(task.name) for task in verdict.tasks)
    marks = max(len(points(task)) for task in verdict.tasks)
    statuses = max(len(task.status) for task in verdict.tasks)
    lines = []
    spare = 3 * len(verdict.tasks) if explained is None else 4  # lines, for notes that need them
    for index, task in enumerate(verdict.tasks):
        before = filter(None, [explained, *verdict.tasks[:index]])
        twin = next((other for other in before if _gist(other) == _gist(task)), None)
        whole = _note(task, task is explained, twin).partition("\n")[0]
        used = statuses + names + marks + 8
        beside = terminal.fit(whole, 1, " " * used) if used < terminal.console.width else []
        below = [] if beside else terminal.fit(beginnings(whole)[-1], min(spare, 3), " " * 4)
        note, spare = beside[0].plain.strip() if beside else "", spare - len(below)
        rest = f"  {task.name:{names}}  {points(task):>{marks}}  {note}".rstrip()
        lines += [Text.assemble("  ", status(task.status, statuses), rest), *below]
    return lines


def _note(task: TaskVerdict, is_explained: bool, twin: TaskVerdict | None) -> str:
    if not task.findings:
        return standing_in(task.borrowed)
    if isinstance(task.findings[0], NotStarted):
        return line_of(task.findings[0].place)
    if is_explained:
        passing = f"{task.tests_passed} of {task.tests} tests pass" * bool(task.tests)
        return ", ".join(filter(None, [passing, standing_in(task.borrowed)]))
    return f"same cause as {twin.name}" if twin else message(task)[0]


def _gist(task: TaskVerdict) -> object:
    """Equal for two tasks that fail for one reason."""
    cause = next(iter(task.findings), None)
    return cause.cause if isinstance(cause, Recognised) else cause


def _how_it_ran(verdict: Verdict) -> list[str]:
    if not (place := verdict.trimmed_at):
        return [borrowing(verdict.borrowed)]
    why = f"{line_of(place)} raises an error" if place.line else "one of them reuses a task's name"
    return [borrowing(verdict.borrowed), f"Ran without the lines that no task needs, as {why}."]


def device_line(verdict: Verdict) -> str:
    name = verdict.device
    why = f"the GPU was not used: {verdict.no_gpu}" if verdict.no_gpu else "no GPU was used"
    aside = f" (on the CPU; {why})" if name == "simulated" else ""
    return f"Second device: {name}{aside}." if name else ""


def _explanation(terminal: Terminal, verdict: Verdict, task: TaskVerdict, room: int) -> Lines:
    [cause, *evidence] = message(task)
    if not (_share_a_reason(verdict) or task.status == "not_started"):
        cause = f"{task.name}: {cause}"
    lines = terminal.fit(cause, room, style="bold")
    lines = lines or terminal.wrap(beginnings(cause)[-1], style="bold")
    for text in evidence:
        lines += terminal.fit(text, room - len(lines), indent="  ")
    return lines


def _printed(terminal: Terminal, task: TaskVerdict) -> Lines:
    if not (text := printed(task)).strip():
        return []
    lines = text.strip("\n").split("\n")
    if len(lines) > PRINTED_LINES:
        lines[PRINTED_LINES - 1 :] = ["... (cut here)"]
    return ["", "Your code printed:", *(f"  | {terminal.clip(line, used=4)}" for line in lines)]


def _advice(terminal: Terminal, verdict: Verdict, task: TaskVerdict) -> list[str]:
    hint = f"For a hint: {terminal.command('hint', verdict.id)}"
    if verdict.status == "not_started":
        then = "save" if terminal.watching else f"run {terminal.command('test', verdict.id)} again"
        return [f"The lesson is at the top of that file. Then {then}.", hint]
    if verdict.status == "missing":
        return [f"To get the stub back: {terminal.command('reset', verdict.id)}"]
    if verdict.status == "grader_error":
        return ["This is a fault of the grader or the course, and not of your code."]
    if isinstance(task.findings[0], Blocked):
        return []
    explain = f"To see each line's shapes: {terminal.command('explain', verdict.id)}"
    return [hint, explain * (task.status == "failed" and bool(task.tests))]
