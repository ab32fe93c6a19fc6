"""Running one test with a small change to one function."""

import __future__

import builtins
import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from grader.protocol.jobs import GIVEN, Edit
from grader.worker.loader import PACKAGE
from grader.worker.patching import functions_of, patched

ANNOTATIONS = __future__.annotations.compiler_flag  # in case the file asks for that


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
    with contextlib.ExitStack() as stack:
        stack.callback(delattr, builtins, GIVEN)
        code = compile(edit.code, f"{PACKAGE}/{kata}.py", "exec", ANNOTATIONS)
        with patched(functions_of(kata), code):
            yield
