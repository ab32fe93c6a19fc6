"""One call of a learner's code, line by line. It holds nothing of the answer's code."""

from typing import Literal

from msgspec import Struct

from grader.verdicts.places import Place
from grader.verdicts.verdict import TaskVerdict


class Made(Struct):
    """A value that a line made, or that a function was given."""

    name: str
    kind: str  # as for a value in a flow
    shapes: list[list[int]]  # of the tensor, or of each in a tuple
    number: float | None = None


class Line(Struct):
    place: Place
    made: list[Made] = []
    runs: int = 0
    # blamed: the fault is here.  wrong: it builds on the fault.  skipped: it never ran.
    mark: Literal["", "right", "blamed", "wrong", "skipped"] = ""


class Sheet(Struct):
    """Two axes of a tensor, cut down to a size that can be drawn."""

    shape: list[int]  # of the whole
    index: list[int]  # along the leading axes
    corner: tuple[int, int]  # the first row and column that are shown
    rows: list[list[float]]


class WrongTensor(Struct):
    place: Place | None  # the line that made it, unless it is the result
    label: str  # the tests' name for it, if it is
    expected: Sheet
    got: Sheet


class Walkthrough(Struct):
    task: TaskVerdict
    call: str
    functions: list[list[Line]]
    tensor: WrongTensor | None = None
