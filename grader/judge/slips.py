"""Explaining code that does not load, or that raises."""

import difflib
import re
import unicodedata

from grader.course.source import Source
from grader.judge.results import Status
from grader.run.records import Failure
from grader.run.runner import LOADING

# An error's text, and what it means. No pattern matches free text: `sealing` relies on that.
MEANINGS = {
    r"cannot assign \w{1,12} before Module.__init__\(\) call|object has no attribute '_(?:modules"
    r"|parameters|buffers|backward_hooks)'": "Call super().__init__() first in __init__: "
    "nn.Module needs it before it can hold layers.",
    r"Expected all tensors to be on the same device|found at least two devices|Placeholder "
    r"storage has not been|indices should be either on cpu": "Tensors on two devices meet here. "
    "One was made on the CPU, or is not a registered parameter or buffer and so did not move.",
    r"view size is not compatible": "view needs memory in order, and a transposed tensor's is "
    "not. reshape has no such need.",
    r"modified by an inplace operation": "A tensor that backward needs was changed in place "
    "(by +=, /=, or a method that ends in _). Make a new tensor instead.",
    r"Can't call numpy\(\) on Tensor that requires grad": "NumPy cannot carry gradients. "
    "Stay in torch.",
    r"shapes cannot be multiplied|Expected size for first two dimensions|size mismatch, got": (
        "The matrix product does not fit: the last axis on its left must equal the "
        "second-to-last on its right."
    ),
    r"The size of tensor a \(\d{1,6}\) must match the size of tensor b \(\d{1,6}\)|The expanded "
    r"size of the tensor": "These shapes do not broadcast. Axes are lined up from the right, "
    "and must be equal or 1.",
    r"is invalid for input of size \d{1,9}": "The new shape does not hold the same number of "
    "values as the old one.",
    r"'NoneType' object|, not NoneType|and 'NoneType'|'NoneType' and|non-iterable NoneType": (
        "A value here is None. Is a `return` missing from the function that made it?"
    ),
    r"(?:too many|not enough) values to unpack": "The names on the left do not match the number "
    "of values, or axes, on the right.",
    r"t\(\) expects a tensor with <= 2 dimensions": ".t() is for matrices alone, and this tensor "
    "has leading axes too.",
    r"expected scalar type|must have the same dtype|to have the same dtype|mixed dtype": (
        "Two dtypes meet here. A tensor made inside the function must follow the input's."
    ),
    r"'torch.return_types.\w{1,8}'": "With a `dim`, max and min return (values, indices), "
    "not one tensor.",
    r"Dimension out of range": "That axis does not exist. Negative axes count from the end, "
    "however many there are.",
    r"bitwise_xor|for \^: '": "In Python, ^ is not a power. Write **.",
    r"must be Tensor, not (?:int|float)": "This function takes a tensor, and got a plain number. "
    "For those there is the math module.",
    r"(?:must be|expected) (?:tuple of )?ints?,? ?(?:but found|but got|not) (?:element of type )?"
    r"float|'float' object cannot be interpreted as an integer": "A size must be a whole number, "
    "and / always gives a float. Divide with //.",
    r"'tuple' object has no attribute|must be Tensor, not tuple": "A value here is a tuple. Does "
    "it come from a function that returns several values? Unpack it.",
    r"maximum recursion depth exceeded": "The function calls itself without end.",
    r"not compiled with CUDA|Found no NVIDIA driver|not linked with support for": (
        "The code names a device that this machine lacks. Take the device from the input."
    ),
    r"No module named '(?:exercises|solutions)|from 'exercises'": "A kata can import other "
    "files in exercises/, and installed packages.",
    r"Permission denied|Operation not permitted|Function not implemented": "Graded code may not "
    "use the network, other processes, or files outside its own folder.",
    r"can't allocate memory|not enough memory": "The code asks for more memory than it may have.",
}
UNKNOWN_NAME = re.compile(r"(?:has no attribute|name) '(?P<name>\w{1,80})'(?: is not defined)?")


def explain_syntax(source: Source, file: str) -> str:
    assert source.error
    number, text = source.error.lineno or 0, source.error.msg
    line = source.place(number).text
    if code := re.search(r"invalid .*character.*U\+([0-9A-F]{4,6})", text):
        character = chr(int(code[1], 16))
        name = unicodedata.name(character, "control character").lower()
        name = "full-width space" if character == "\u3000" else name
        place = "in the indentation" if character.isspace() and line[:1].isspace() else "here"
        text = f"there is a {name} (U+{code[1]}) {place}; retype it with plain characters"
    where = source.where(number, file) if number else file
    evidence = quote(source, file.removesuffix(".py"), number)
    return f"{where} does not load. {type(source.error).__name__}: {text[:300]}.{evidence}"


def explain_failure(
    failure: Failure, source: Source, kata: str, time_limit: float, flooded: bool
) -> tuple[Status, str, str]:
    """The status, the cause's short name, and the message."""
    line = failure.outer_line
    where = source.where(line, f"{kata}.py") if line else "Your code"
    time_limit *= LOADING if failure.loading else 1
    match failure.kind:
        case "timeout" | "stalled" if flooded:
            return "timeout", "flood", f"{where} kept printing until its {time_limit:g} s ran out."
        case "stalled":
            text = f"{where} was still waiting after {time_limit:g} s, and had hardly computed."
            return "timeout", "stalled", f"{text} Does it sleep, or is the machine very busy?"
        case "timeout":
            text = f"{where} was still computing after {time_limit:g} s. Is there an endless loop?"
            return "timeout", "timeout", text
        case "killed":
            text = f"Its process was killed each time ({failure.text}). Is memory running out?"
            return "crashed", "killed", text
        case "died" if failure.text.startswith("exit"):
            return "crashed", "died", f"Your code ended its process ({failure.text}): os._exit?"
        case "died" if failure.text == "over its limits":
            return "crashed", "over_limit", "Your code made too many threads, or too much on disk."
        case "died":
            return "crashed", "died", f"Your code crashed its process ({failure.text})."
        case "exit":
            return "crashed", "exit", f"{where} ends the program, with sys.exit() or the like."
        case "input" if failure.text == "breakpoint()":
            text = (
                f"{where} calls breakpoint(). To debug, run: .venv/bin/pytest tests/test_{kata}.py"
            )
            return "crashed", "input", text
        case "input":
            return "crashed", "input", f"{where} waits for input(), but tests have no keyboard."
        case "library":
            text = (
                f"{where} has {failure.text or 'a library'} do its work. Write it in plain torch."
            )
            return "failed", "built_in", text + quote(source, kata, line)
        case "error" if reason := source.place(line).error:
            text = f"{where} does not parse. SyntaxError: {reason}."
            return "failed", "syntax_error", text + quote(source, kata, line)
        case "refused":
            built_in = f"the built-in {failure.text}".strip()
            text = f"{where} uses {built_in}, which is what this kata has you build."
            return "failed", "built_in", text + quote(source, kata, line)
        case "unwritten" if source.has_code(failure.function):
            text = f"{where} still raises NotImplementedError. Delete that line once you are done."
            return "failed", "unwritten", text
        case "unwritten":
            return "failed", "unwritten", f"{failure.function} is not written yet: edit {where}."
        case "missing":
            return "failed", "missing_name", _missing(failure, kata)
        case "assertion":
            return "failed", "assertion", failure.text or "An assertion in the test failed."
    absent = failure.type in ("ModuleNotFoundError", "ImportError")
    return "failed", "missing_import" if absent else "exception", _exception(failure, source, kata)


def quote(source: Source, kata: str, line: int) -> str:
    """The learner's own line, as evidence."""
    code = source.line(line)
    return f"\n{source.where(line, f'{kata}.py')}: {code[:160]}" if code else ""


def _missing(failure: Failure, kata: str) -> str:
    owner, _, name = failure.text.rpartition(".")
    text = f"{owner or f'{kata}.py'} has no `{name}`, which the stub asks for."
    if owner and not failure.found:
        return f"{text} Store it on self, in __init__."
    near = _nearest(name, failure.found)
    found = ", ".join(f"`{other}`" for other in near or sorted(failure.found)[:8])
    return f"{text} Expected `{name}`, found {found}." if near or owner else text


def _nearest(name: str, names: list[str]) -> list[str]:
    by_lower_case = {other.lower(): other for other in names}
    near = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.7)
    return [by_lower_case[match] for match in near]


def _exception(failure: Failure, source: Source, kata: str) -> str:
    line = failure.outer_line
    where = source.where(line, f"{kata}.py") if line else "Calling your code"
    text = " ".join(failure.text.split("\n\n")[0].split())[:240]
    raised = f"{failure.type}: {text}" if text else failure.type
    meaning = next((says for seen, says in MEANINGS.items() if re.search(seen, failure.text)), "")
    unknown = UNKNOWN_NAME.search(failure.text)
    if unknown and not meaning and failure.type in ("AttributeError", "NameError"):
        name = unknown["name"]
        if failure.type == "NameError" and f"self.{name}" in source.text:
            meaning = f"`{name}` is not defined here. Do you mean `self.{name}`?"
        elif near := _nearest(name, failure.found):
            meaning = f"The code asks for `{name}`, but the name that exists is `{near[0]}`."
        elif failure.type == "NameError":
            meaning = f"`{name}` is used, but never defined or imported."

    batched = [name for name, shape in failure.shapes.items() if len(shape) > 2]
    if any(re.search(rf"\b{re.escape(name)}\.T\b", source.line(line)) for name in batched):
        meaning = "Probably .T: it reverses every axis, and not just the last two."

    verb = "does not load: it raises" if failure.loading else "raises"
    message = f"{meaning}\n{where} {verb} {raised}" if meaning else f"{where} {verb} {raised}"
    message += quote(source, kata, line)
    if failure.kata not in ("", kata):
        message += f"\nThe error arose further in, at {failure.kata}.py:{failure.line}."
    if failure.shapes:
        shapes = list(failure.shapes.items())[:6]
        message += "\nShapes: " + ", ".join(f"{name} {shape}" for name, shape in shapes)
    if caller := quote(source, kata, failure.caller_line):
        message += f"\nCalled from {caller.lstrip()}"
    return message
