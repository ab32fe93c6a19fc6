"""Findings about code that does not load, or whose test does not run to its end."""

import ast
import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from grader.course.source import NotUtf8, Source
from grader.diagnosis.habits import habit_in
from grader.diagnosis.meanings import meaning_of, name_in
from grader.diagnosis.syntax import assigned
from grader.processes.runner import LOADING
from grader.protocol.outcomes import Failure
from grader.verdicts.findings import (
    DoesNotParse,
    Ended,
    FailedAssertion,
    Finding,
    MissingName,
    NotOwnWork,
    OutOfTime,
    Raised,
    Untrusted,
    Unwritten,
    WaitsForKeys,
)
from grader.verdicts.places import Place


@dataclass
class KataFile:
    """The file under test, which turns line numbers into places."""

    kata: str
    source: Source

    def place(self, line: int) -> Place | None:
        return self.source.place(line)._replace(file=f"{self.kata}.py") if line else None

    def always_place(self, line: int | None) -> Place:
        return self.place(line or 0) or Place("", 0, "", f"{self.kata}.py")


def of_syntax(error: SyntaxError, place: Place) -> DoesNotParse:
    code = re.search(r"invalid .*character.*U\+([0-9A-F]{4,6})", error.msg)
    kind = SyntaxError if isinstance(error, NotUtf8) else type(error)
    return DoesNotParse(place, kind.__name__, error.msg, chr(int(code[1], 16)) if code else "")


def of_failure(
    failure: Failure,
    file: KataFile,
    time_limit: float = 0,
    flooded: bool = False,
    shapes: Sequence[list[int]] = (),
) -> Finding:
    """`shapes` are those of the reference's results in the same test."""
    place, text = file.place(failure.outer_line), Untrusted(failure.text)
    match failure.kind:
        case "timeout" | "stalled":
            seconds = time_limit * (LOADING if failure.loading else 1)
            return OutOfTime("flood" if flooded else failure.kind, place, seconds)
        case "died" | "killed" | "over_limit" | "exit":
            return Ended(failure.kind, place, failure.status)
        case "input" | "breakpoint":
            return WaitsForKeys(place, failure.kind == "breakpoint", file.kata)
        case "refused" | "library":
            return NotOwnWork(place, text, failure.kind == "library")
        case "unwritten":
            has_code = file.source.has_code(failure.function)
            return Unwritten(place, Untrusted(failure.function), has_code)
        case "missing":
            return _missing(failure, file)
        case "assertion":
            return FailedAssertion(text)
    if place and (error := file.source.broken.get(file.source.place(failure.outer_line))):
        return of_syntax(error, place)
    return _raised(failure, file, list(shapes))


def _missing(failure: Failure, file: KataFile) -> MissingName:
    owner, _, name = failure.text.rpartition(".")
    if owner and assigned(name, file.source.find(f"{owner}.__init__")):  # but not on self
        return MissingName(f"{file.kata}.py", Untrusted(owner), Untrusted(name), [], False)
    near = _nearest(name, failure.found)
    found = [Untrusted(other) for other in ([near] if near else sorted(failure.found)[:8])]
    lacker = Untrusted(owner) if owner else None
    return MissingName(f"{file.kata}.py", lacker, Untrusted(name), found, bool(near))


def _nearest(name: str, names: list[str]) -> str:
    by_lower_case = {other.lower(): other for other in names}
    near = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.7)
    return by_lower_case[near[0]] if near else ""


def _raised(failure: Failure, file: KataFile, shapes: list[list[int]]) -> Raised:
    meaning, name, nearest = meaning_of(failure.text), name_in(failure.text), ""
    if name and not meaning and failure.type in ("AttributeError", "NameError"):
        if failure.type == "NameError" and f"self.{name}" in file.source.text:
            meaning = "forgot_self"
        elif nearest := _nearest(name, failure.found):
            meaning = "misspelt"
        elif failure.type == "NameError":
            meaning = "undefined"
    batched = [tensor for tensor, shape in failure.shapes.items() if len(shape) > 2]
    line = file.source.line(failure.outer_line)
    if any(re.search(rf"\b{re.escape(tensor)}\.T\b", line) for tensor in batched):
        meaning = "dot_t"
    if meaning == "no_super_init" and re.search(r"super\(\)\.__init__\b(?! *\()", file.source.text):
        meaning = "super"
    meaning, subject = habit_in(failure, file.source, shapes) or (meaning, "")
    if _lacks_self(failure, file.source):
        meaning = "no_self"

    is_import = failure.type in ("ModuleNotFoundError", "ImportError")
    is_elsewhere = failure.kata not in ("", file.kata)
    return Raised(
        cause="missing_import" if is_import else "exception",
        place=file.place(failure.outer_line),
        type=Untrusted(failure.type),
        text=Untrusted(failure.text),
        loading=failure.loading,
        meaning=meaning,
        name=Untrusted(name),
        nearest=Untrusted(nearest),
        further_in=(Untrusted(failure.kata), failure.line) if is_elsewhere else None,
        shapes=[(Untrusted(tensor), shape) for tensor, shape in failure.shapes.items()],
        caller=file.place(failure.caller_line),
        subject=subject,
    )


def _lacks_self(failure: Failure, source: Source) -> bool:
    call = re.match(r"(\w+\.\w+)\(\) (?:takes .* given|got multiple values)", failure.text)
    method = source.find(call[1]) if call else None
    if not isinstance(method, ast.FunctionDef) or method.decorator_list:
        return False
    return "self" not in [parameter.arg for parameter in method.args.args]
