"""Keeping changed code from doing harm. The learner wrote `save(run=3)`, and never `run=2`."""

import contextlib
import functools
import os
import sys
from typing import Any

import torch

if sys.platform == "linux":
    import resource

SPARE_MEMORY = 2**30
WRITING = os.O_WRONLY | os.O_RDWR
# The starts of the names of Python's audit events that reach outside this process.
OUTSIDE = """
    os.remove os.rename os.rmdir os.mkdir os.truncate os.link os.symlink os.utime os.chmod os.chown
    os.chflags os.system os.exec os.fork os.spawn os.posix_spawn os.startfile os.kill
    shutil. subprocess. socket. sqlite3.
"""


_undo: list[contextlib.ExitStack] = []  # one, while the guard is up


def impose() -> None:
    """It guards against accidents, and is no sandbox."""
    if not _undo:
        _add_hook()
        _undo.append(undo := contextlib.ExitStack())
        _limit_memory(undo)


def lift() -> None:
    while _undo:
        _undo.pop().close()


@functools.cache  # since Python cannot remove one
def _add_hook() -> None:
    events = tuple(OUTSIDE.split())

    def refuse(event: str, args: tuple[Any, ...]) -> None:
        if _undo and (
            event.startswith(events)
            or (event == "open" and args[2] & WRITING and args[0] != os.devnull)
        ):
            raise PermissionError(event)

    sys.addaudithook(refuse)


def _limit_memory(undo: contextlib.ExitStack) -> None:
    """A changed size can ask for more than the machine has. Only Linux can refuse that."""
    if sys.platform == "linux" and not torch.cuda.is_initialized():
        with contextlib.suppress(OSError), open("/proc/self/statm") as counts:
            used = int(counts.read().split()[5]) * resource.getpagesize()
            soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
            if soft == resource.RLIM_INFINITY:
                resource.setrlimit(resource.RLIMIT_DATA, (used + SPARE_MEMORY, hard))
                undo.callback(resource.setrlimit, resource.RLIMIT_DATA, (soft, hard))
