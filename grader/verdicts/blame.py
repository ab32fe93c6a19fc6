"""Where a task's fault is."""

from typing import Literal

from msgspec import Struct

from grader.verdicts.places import Place

# How it is known:
#   stated   a finding names the line itself, as for a syntax error
#   repair   a small change to any one of these lines makes the task pass
#   flow     what goes into these lines is right, and what comes out of them is not
Basis = Literal["stated", "repair", "flow"]


class Blame(Struct):
    basis: Basis
    places: list[Place]
