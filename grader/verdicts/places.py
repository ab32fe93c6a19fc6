"""Where something is in a submission."""

from typing import NamedTuple


class Place(NamedTuple):
    """A line as its author saw it."""

    cell: str  # such as "4", or "[7]" in a running notebook. In a file there is none
    line: int
    text: str
    file: str = ""


SUPPLIED = "supplied"  # in place of a cell, for the stub's code that a notebook lacks
