"""Running one test with a small change to one function."""

import builtins
import contextlib
import itertools
import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from grader.protocol.jobs import GIVEN, Edit
from grader.worker.loader import PACKAGE
from grader.worker.patching import functions_of, patched

SPARE_MEMORY = 2**30


@contextlib.contextmanager
def edited(kata: str, edit: Edit) -> Iterator[None]:
    count = itertools.count()

    def given(own: Any) -> Any:
        if (array := edit.given.get(next(count))) is None:
            return own
        if isinstance(own, Tensor):
            return torch.tensor(array.values).to(own.dtype).to(own.device)
        return torch.tensor(array.values).float() if array.shape else type(own)(array.values.item())

    setattr(builtins, GIVEN, given)
    with patched(functions_of(kata), compile(edit.code, f"{PACKAGE}/{kata}.py", "exec")):
        yield


def limit_memory() -> None:
    """An edit to a size can ask for more than the machine has. Only Linux can refuse that."""
    if sys.platform == "linux" and not torch.cuda.is_initialized():
        import resource

        with contextlib.suppress(OSError), open("/proc/self/statm") as counts:
            used = int(counts.read().split()[5]) * resource.getpagesize()
            soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
            if soft == resource.RLIM_INFINITY:
                resource.setrlimit(resource.RLIMIT_DATA, (used + SPARE_MEMORY, hard))
