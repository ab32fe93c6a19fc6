"""Reducing an exception to what a learner needs: their own line, and the shapes in it."""

import contextlib
import linecache
import re
import sys
import traceback
from types import FrameType
from typing import Literal

import pytest
from torch import Tensor, nn

from grader.protocol.jobs import Program
from grader.protocol.outcomes import Failure
from grader.worker.loader import PACKAGE, kata_of
from grader.worker.signals import (
    AskedForDebugger,
    AskedForInput,
    Missing,
    TimeIsUp,
    UsedBuiltIn,
    UsedLibrary,
)
from grader.worker.sites import site_of

MAX_TEXT = 2000  # far more than is shown, so that this cut is never seen
NO_GPU = re.compile(r"not compiled with CUDA|no NVIDIA driver|No CUDA|not linked with support")
NO_ROOM = re.compile(r"can't allocate memory|not enough memory|can't start new thread")
WRONG_CALL = re.compile(r"([\w.]+)\(\) (?:got|takes|missing) ")


def describe(error: BaseException, program: Program) -> Failure:
    stack = [(f, line or 0) for f, line in traceback.walk_tb(error.__traceback__) if kata_of(f)]
    text = str(error).encode(errors="replace").decode()[:MAX_TEXT]
    failure = Failure(kind="error", type=type(error).__name__[:100], text=text)
    if stack:
        frame, failure.line = stack[-1]
        failure.kata, failure.function = kata_of(frame), frame.f_code.co_qualname[:200]
        failure.loading = stack[0][0].f_code.co_name == "<module>"
        # The kata's own line says more than one deep inside a prerequisite that is known to work.
        inward = [(f, line) for f, line in stack if kata_of(f) == program.kata] or [(frame, 0)]
        (own, failure.outer_line), failure.top_line = inward[-1], inward[0][1]
        callers = (line for _, line in reversed(inward) if line != failure.outer_line)
        failure.caller_line = next(callers, 0)
        with contextlib.suppress(Exception):  # a half-built object can raise on any access
            failure.shapes = _shapes(own, program, failure.outer_line or failure.line)

    if isinstance(error, pytest.FixtureLookupError):
        failure.text = f"there is no fixture {error.argname!r}"
    elif isinstance(error, Missing):
        failure.kind, failure.found = "missing", [name[:100] for name in error.found[:100]]
    elif isinstance(error, UsedBuiltIn):
        failure.kind = "refused"
    elif in_torchscript := re.search(r"RuntimeError: UsedBuiltIn: ([\w.]+)", str(error)):
        failure.kind, failure.text = "refused", in_torchscript[1][:100]
    elif isinstance(error, UsedLibrary):
        failure.kind = "library"
    elif isinstance(error, AskedForDebugger):
        failure.kind = "breakpoint"
    elif isinstance(error, AskedForInput):
        failure.kind = "input"
    elif isinstance(error, SystemExit | KeyboardInterrupt):
        failure.kind = "exit"
    elif isinstance(error, TimeIsUp):
        failure.kind = "timeout"
    elif isinstance(error, NotImplementedError) and not text and stack:
        failure.kind = "unwritten"
    elif isinstance(error, AssertionError | pytest.fail.Exception) and not stack:
        failure.kind = "assertion"
    elif isinstance(error, AttributeError | NameError) and stack:
        with contextlib.suppress(Exception):
            failure.found = _names_in_reach(error, stack[-1][0])
    if failure.kind == "error":
        with contextlib.suppress(Exception):
            _add_sites(failure, error, program)
        with contextlib.suppress(Exception):
            failure.machine = _machine(error, failure.loading, program)
            failure.lacking = [name for name in _lacking(error) if name != program.kata]
    return failure


def _add_sites(failure: Failure, error: BaseException, program: Program) -> None:
    entries, entry = {}, error.__traceback__
    while entry:
        if kata_of(entry.tb_frame) == program.kata:
            entries[entry.tb_lineno] = entry
        entry = entry.tb_next
    failure.site, failure.caller_site = (
        site_of(entries[line]) if line in entries else None
        for line in (failure.outer_line, failure.caller_line)
    )
    lacked = re.search(r"has no attribute '(\w+)'", failure.text)
    failure.tensors_have_it = bool(lacked and hasattr(Tensor, lacked[1]))


def _machine(
    error: BaseException, loading: bool, program: Program
) -> Literal["", "absent", "denied"]:
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    if any(frame.f_code.co_name == "<module>" and not kata_of(frame) for frame in frames):
        return "absent"  # a package is there, but cannot be imported
    if isinstance(error, ModuleNotFoundError):
        return "" if (error.name or "").partition(".")[0] in ("torch", "solutions") else "absent"
    if isinstance(error, FileNotFoundError):
        return "absent"
    if isinstance(error, ImportError):  # a name that one of these lacks is a slip, on any machine
        source = (error.name or PACKAGE).partition(".")[0]
        is_slip = source in ("torch", *sys.stdlib_module_names) or source == PACKAGE
        is_own_file = error.name == PACKAGE or error.name in program.sources  # which we missed
        return "absent" if is_own_file or not is_slip else ""
    if loading and NO_GPU.search(str(error)):
        return "absent"
    return (
        "denied" if isinstance(error, OSError | MemoryError) or NO_ROOM.search(str(error)) else ""
    )


def _lacking(error: BaseException) -> list[str]:
    """The katas that define the module, class or function which is not as the code expects."""
    modules = {n: m for n, m in list(sys.modules.items()) if n.startswith(f"{PACKAGE}.")}
    names = []
    if isinstance(error, ImportError):
        names = [error.name]
    elif isinstance(error, AttributeError):
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        owner = frame.f_locals.get("self") if error.obj is None else error.obj
        kinds = owner.__mro__ if isinstance(owner, type) else type(owner).__mro__
        names = [getattr(owner, "__name__", None), *(kind.__module__ for kind in kinds)]
    elif isinstance(error, TypeError) and (call := WRONG_CALL.match(str(error))):
        found = (vars(module).get(call[1].partition(".")[0]) for module in modules.values())
        names = [getattr(function, "__module__", None) for function in found]
    elif isinstance(error, NameError):  # `import *` may have been meant to bring it
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        text = "".join(linecache.getlines(frame.f_code.co_filename))
        names = [f"{PACKAGE}.{name}" for name in re.findall(r"(\w+) +import +\*", text)]
    return sorted(name.partition(".")[2] for name in modules.keys() & names)


def _shapes(frame: FrameType, program: Program, line: int) -> dict[str, list[int]]:
    lines = program.sources.get(kata_of(frame), "").split("\n")[max(line - 1, 0) :]
    statement = ""
    for text in lines[:8]:
        statement += text.partition("#")[0] + " "
        if statement.count("(") <= statement.count(")"):
            break
    shapes = {}
    for name in re.findall(r"(?<![\w.])(?:self\.)?[^\W\d]\w{0,60}", statement):
        owner, _, attribute = name.rpartition(".")
        value = frame.f_locals.get(owner or name)
        value = getattr(value, attribute, None) if owner else value
        if isinstance(value, Tensor) and value.dim() <= 8 and max(value.shape, default=0) < 1e7:
            shapes[name] = list(value.shape)
    return shapes


def _names_in_reach(error: AttributeError | NameError, frame: FrameType) -> list[str]:
    if isinstance(error, NameError):
        names = [*frame.f_locals, *frame.f_globals]
    else:
        # nn.Module raises its own AttributeError, which need not say whose attribute it was.
        owner = frame.f_locals.get("self") if error.obj is None else error.obj
        names = dir(owner)
        if isinstance(owner, nn.Module):
            names = sorted(set(names) - set(dir(nn.Module)))
    return [name[:100] for name in names if not name.startswith("_")][:2000]
