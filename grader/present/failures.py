"""Words for code that does not run to its end."""

import re
import signal
import unicodedata

from grader.present.meanings import IN_TORCH, MEANINGS
from grader.present.secrets import Show
from grader.present.text import line_of, quote, sentences, some, where
from grader.verdicts.findings import (
    Blocked,
    CutShort,
    DoesNotParse,
    Ended,
    Error,
    FailedAssertion,
    Fault,
    MissingName,
    Misused,
    NoFile,
    NotOwnWork,
    NotRun,
    NotStarted,
    OutOfTime,
    Raised,
    Unwritten,
    UploadProblem,
    WaitsForKeys,
)
from grader.verdicts.places import SUPPLIED

MAX_ERROR, MAX_MESSAGE = 240, 600  # characters of an error's own text, and of a test's


def not_run(finding: NotRun) -> list[str]:
    match finding:
        case NoFile(file):
            return [f"There is no file {file}."]
        case UploadProblem():
            return [_upload(finding)]
        case NotStarted(task, place) if place.cell == SUPPLIED:
            return [f"No cell defines {task}."]
        case NotStarted(task, place):
            return [f"Write {task} in {where(place._replace(file=f'exercises/{place.file}'))}"]
        case DoesNotParse(place, kind, reason, character):
            reason = _character(character, place.text) if character else sentences(reason, 300)
            why = f"{kind}: {reason}" if reason else kind
            end = "." * (not why.endswith((".", "?")))
            return [f"{where(place)} does not load. {why}{end}", *quote(place)]
        case Blocked(kata, earlier):
            return [f"Kata {kata} builds on kata {earlier}: finish that first."]
        case Fault(reason):
            return [reason]


def _upload(problem: UploadProblem) -> str:
    match problem.cause:
        case "ambiguous":
            return f"{' and '.join(problem.files[:4])} differ, and either could be meant."
        case "unrecognised":
            return f"A kata is missing, and may be in: {some(problem.files)}"
        case "missing":
            only = f" There is only: {some(problem.files)}" * bool(problem.files)
            return f"No exercise file was handed in.{only}"
        case _ if problem.files:
            return f"{problem.files[0]} {problem.reason}."
    return f"This submission was not graded: {problem.reason}."


def _character(character: str, line: str) -> str:
    name = unicodedata.name(character, "control character").lower()
    name = "full-width space" if character == "\u3000" else name
    place = "in the indentation" if character.isspace() and line[:1].isspace() else "here"
    return f"there is a {name} (U+{ord(character):04X}) {place}; retype it with plain characters"


def cut_short(finding: CutShort, show: Show) -> list[str]:
    if isinstance(finding, MissingName):
        return [_missing(finding, show)]
    at = where(finding.place) if finding.place else "Your code"
    match finding:
        case OutOfTime("flood", _, seconds):
            return [f"{at} kept printing until its {seconds:g} s ran out."]
        case OutOfTime("stalled", _, seconds):
            waiting = f"{at} was still waiting after {seconds:g} s, and had hardly computed."
            return [f"{waiting} Does it sleep, or is the machine very busy?"]
        case OutOfTime(_, _, seconds):
            return [f"{at} was still computing after {seconds:g} s. Is there an endless loop?"]
        case Ended("exit"):
            return [f"{at} ends the program, with sys.exit() or the like."]
        case Ended("over_limit"):
            return ["Your code made too many threads, or too much on disk."]
        case Ended("killed", _, status):
            return [f"Its process was killed each time ({_signal(status)}). Is memory running out?"]
        case Ended(_, _, status) if status < 0:
            return [f"Your code crashed its process ({_signal(status)})."]
        case Ended(_, _, status):
            return [f"Your code ended its process (exit status {status}): os._exit?"]
        case WaitsForKeys(_, True, kata):
            return [
                f"{at} calls breakpoint(). To debug, run: .venv/bin/pytest tests/test_{kata}.py"
            ]
        case WaitsForKeys():
            return [f"{at} waits for input(), but tests have no keyboard."]
        case NotOwnWork(place, name, True):
            library = show(name, "a library")
            return [f"{at} has {library} do its work. Write it in plain torch.", *quote(place)]
        case NotOwnWork(place, name):
            built_in = f"the built-in {show(name, '')}".strip()
            return [f"{at} uses {built_in}, which is what this kata has you build.", *quote(place)]
        case Unwritten(_, _, True):
            return [f"{at} still raises NotImplementedError. Delete that line once you are done."]
        case Unwritten(_, function):
            return [f"{show(function, 'A function')} is not written yet: edit {at}."]


def _signal(status: int) -> str:
    return "signal " + next((s.name for s in signal.Signals if s == -status), str(-status))


def _missing(missing: MissingName, show: Show) -> str:
    owner, name = show(missing.owner) if missing.owner else missing.file, show(missing.name)
    text = f"{owner} has no `{name}`, which the stub asks for."
    if missing.owner and not missing.found:
        return f"{text} Store it on self, in __init__."
    found = ", ".join(f"`{shown}`" for other in missing.found if (shown := show(other, "")))
    lists = found and (missing.is_near or missing.owner)
    return f"{text} Expected `{name}`, found {found}." if lists else text


def error(finding: Error, show: Show) -> list[str]:
    match finding:
        case FailedAssertion(text):
            return [sentences(show(text, ""), MAX_MESSAGE) or "An assertion in the test failed."]
        case Misused(caller, task):
            return [f"Check what {line_of(caller)} gives to {task}, which passes alone."]
        case Raised():
            return _raised(finding, show)


def _gist(text: str) -> str:
    """An error's own words, in whole sentences and without torch's list of overloads."""
    if "INTERNAL ASSERT FAILED" in text:  # which asks for a bug report, whatever the cause
        return ""
    text = re.split(r"\n\n|, but expected one of:", text)[0].replace(", )", ")")
    return sentences(" ".join(text.split()), MAX_ERROR)


def _raised(raised: Raised, show: Show) -> list[str]:
    meaning = MEANINGS.get(raised.meaning, "")
    names = {"name": show(raised.name), "nearest": show(raised.nearest), "it": raised.subject}
    lines = [meaning.format(**names, torch=IN_TORCH.get(raised.subject))] * bool(meaning)
    text = _gist(show(raised.text, ""))
    if not text and (name := show(raised.name, "")):
        text = f"`{name}` is not there"
    at = where(raised.place) if raised.place else "Calling your code"
    verb = "does not load: it raises" if raised.loading else "raises"
    lines += [f"{at} {verb} {show(raised.type, 'an exception')}" + f": {text}" * bool(text)]
    lines += quote(raised.place)
    if raised.further_in and (file := show(raised.further_in[0], "")):
        lines += [f"The error arose further in, at {file}.py:{raised.further_in[1]}."]
    if shapes := [f"{show(name)} {shape}" for name, shape in raised.shapes if show(name, "")]:
        lines += ["Shapes: " + ", ".join(shapes[:6])]
    return lines + [f"Called from {line}" for line in quote(raised.caller)]
