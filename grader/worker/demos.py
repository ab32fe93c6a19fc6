"""Performing a demo in this process."""

import importlib
import io
import sys
import traceback
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure

from grader.errors import KataError
from grader.protocol.jobs import Program
from grader.protocol.outcomes import Failure
from grader.worker.failures import describe
from grader.worker.loader import load
from grader.worker.signals import Missing


@dataclass
class DemoFailure:
    failure: Failure
    frames: list[tuple[str, int | None, str | None]]  # in demos/: each file, line and code


def perform(demo_file: Path, program: Program, options: dict[str, Any]) -> bytes | DemoFailure:
    """Returns the picture, as a PNG."""
    sys.path.insert(0, str(demo_file.parent.parent))
    figure = Figure(figsize=(10, 4), layout="constrained")
    torch.manual_seed(0)
    try:
        exercise = load(program)  # first, since a demo may import earlier katas
        importlib.import_module(f"demos.{demo_file.stem}").demo(exercise, figure, **options)
    except KataError:
        raise
    except (Exception, Missing) as error:
        stack = [(Path(f.filename), f) for f in traceback.extract_tb(error.__traceback__)]
        frames = [(path.name, f.lineno, f.line) for path, f in stack if path.parent.name == "demos"]
        return DemoFailure(describe(error, program), frames)
    with warnings.catch_warnings(action="ignore"):  # of letters in the user's text that fonts lack
        figure.savefig(picture := io.BytesIO(), format="png", dpi=110)
    return picture.getvalue()
