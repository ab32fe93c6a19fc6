"""Each thing that can be found about a task: its kind, its values, and its places.

`cause` is the short name that the result format gives it.
"""

from typing import Literal

from msgspec import Struct, field

from grader.verdicts.places import Place


class Untrusted(Struct):
    """Text that came from a worker. Submitted code chose it, so it could carry a secret."""

    text: str = ""


# Nothing was run.


class NoFile(Struct):
    cause = "missing_file"
    file: str


class UploadProblem(Struct):
    cause: Literal["ambiguous", "unreadable", "refused", "unrecognised", "missing"]
    files: list[str]
    reason: str = ""  # from the error that reading raised


class NotStarted(Struct):
    cause = "not_started"
    task: str
    place: Place


class DoesNotParse(Struct):
    cause = "syntax_error"
    place: Place  # its line is 0 if the fault is in the file as a whole
    type: str
    reason: str  # Python's
    character: str = ""  # the one that Python does not accept, if that is the fault


class Blocked(Struct):
    cause = "blocked"
    kata: str
    earlier: str


class Fault(Struct):
    """Of the grader or the course."""

    cause = "grader_error"
    reason: str


# A test did not run to its end. The place is None if it was not in the kata's own file.


class OutOfTime(Struct):
    cause: Literal["timeout", "stalled", "flood"]
    place: Place | None
    seconds: float


class Ended(Struct):
    cause: Literal["died", "killed", "over_limit", "exit"]
    place: Place | None
    status: int  # of the process, or minus the signal that ended it


class WaitsForKeys(Struct):
    cause = "input"
    place: Place | None
    debugger: bool
    kata: str


class NotOwnWork(Struct):
    cause = "built_in"
    place: Place | None
    name: Untrusted
    is_library: bool


class Unwritten(Struct):
    cause = "unwritten"
    place: Place | None
    function: Untrusted
    has_code: bool  # beside the line that raises


class MissingName(Struct):
    cause = "missing_name"
    file: str
    owner: Untrusted | None  # the class that lacks it, if the file itself does not
    name: Untrusted
    found: list[Untrusted]
    is_near: bool  # whether what was found looks like a misspelling of it


class FailedAssertion(Struct):
    cause = "assertion"
    text: Untrusted


class Raised(Struct):
    cause: Literal["exception", "missing_import"]
    place: Place | None
    type: Untrusted
    text: Untrusted
    loading: bool
    meaning: str  # a key of `diagnosis.meanings`, or nothing
    name: Untrusted  # the name or module that the error is about
    nearest: Untrusted
    further_in: tuple[Untrusted, int] | None  # another file, and its line
    shapes: list[tuple[Untrusted, list[int]]]
    caller: Place | None
    subject: str = ""  # the name in the learner's code that `meaning` is about


class Misused(Struct):
    """An error arose inside a task that passes, so its caller is the suspect."""

    cause = "exception"
    caller: Place
    task: str


# A test ran, and what it saw is wrong. Labels are the tests' own.


class Recognised(Struct):
    cause: str  # a known mistake's name
    message: str  # from the catalogue
    certain: bool
    whole: bool  # whether it accounts for every failing test


class Slip(Struct):
    """A line that runs, but does not do what it seems to."""

    cause: Literal["dropped_result", "not_called", "star_for_product"]
    place: Place
    name: str = ""  # from the learner's code: the variable left unchanged, or the method


class CallsFailing(Struct):
    cause = "calls_failing"
    task: str


class ReturnsNone(Struct):
    cause = "returns_none"
    function: str
    place: Place | None


class FalseFact(Struct):
    cause = "fact"
    label: str


class OverCost(Struct):
    cause = "cost"
    label: str
    times: float
    place: Place | None
    shape: list[int]


class WrongParameter(Struct):
    cause = "parameters"
    kind: Literal[
        "absent",
        "absent_layer",
        "renamed",
        "tied",
        "untied",
        "shape",
        "extra",
        # For these, `name` is a layer's.
        "tied_layers",
        "no_bias",
        "extra_bias",
        "class",
        "tuple",
        "list",
        "tensor",
    ]
    owner: str
    place: Place | None
    name: str = ""
    other: str | Untrusted = ""  # a plain name is one that the reference has too
    shapes: tuple[list[int], list[int]] | None = None  # got, and wanted


class ChangesInput(Struct):
    cause = "in_place"
    function: str
    places: list[Place]


class WrongGradient(Struct):
    cause = "gradient"
    kind: Literal["unwanted", "absent", "wrong"]
    label: str
    cuts: list[Place]


class StepName(Struct):
    name: str
    position: int = 1  # among the `count` steps of that name
    count: int = 1


class WrongStep(Struct):
    cause = "step"
    step: StepName
    last_right: StepName | None
    certain: bool  # if not, an earlier step may be wrong out of sight
    clue: Literal["", "misplaced", "scaled", "unused"] = ""  # what the code has of it
    factor: float = 1.0


class Swapped(Struct):
    cause: str  # the kind of difference
    label: str
    other: str


class WrongShape(Struct):
    cause = "shape"
    label: str
    got: list[int]
    wanted: list[int]
    right_but: Literal["", "size_one", "swapped", "merged"]


class Form(Struct):
    """What kind of value something is."""

    kind: str  # as in an observation
    detail: str | Untrusted


class WrongForm(Struct):
    cause = "form"
    label: str
    got: Form
    wanted: Form
    meaning: str = ""  # as for an error


class WrongDtype(Struct):
    cause = "dtype"
    label: str
    got: Untrusted
    wanted: str


class WrongDevice(Struct):
    cause = "device"
    label: str
    wanted_cpu: bool


class NotFinite(Struct):
    cause = "finite"
    label: str
    is_nan: bool


class WrongValues(Struct):
    cause = "values"
    pattern: Literal[
        "count",
        "number",
        "factor",
        "zero",
        "whole",
        "offset",
        "misplaced",
        "right_at",
        "wrong_at",
        "some",
    ]
    label: str
    amount: float = 0  # the factor, the offset, or how many are wrong
    example: tuple[list[int], float, float] = ([], 0, 0)  # where, wanted, and got
    axis: int = 0
    size: int = 0  # of the axis, or of the whole tensor
    indices: list[int] = []


class SeenIn(Struct):
    cause = ""
    test: str
    call: str


NotRun = NoFile | UploadProblem | NotStarted | DoesNotParse | Blocked | Fault
CutShort = OutOfTime | Ended | WaitsForKeys | NotOwnWork | Unwritten | MissingName
Error = FailedAssertion | Raised | Misused
Cause = Recognised | Slip | CallsFailing | ReturnsNone | FalseFact | OverCost | WrongParameter
Trace = ChangesInput | WrongGradient | WrongStep | SeenIn
Difference = Swapped | WrongShape | WrongForm | WrongDtype | WrongDevice | NotFinite | WrongValues
Finding = NotRun | CutShort | Error | Cause | Trace | Difference


class Doubt(Struct):
    """Why a score may be too low through no fault of the code."""

    kind: Literal[
        "disturbed",  # its worker kept stalling or being killed
        "absent",  # it needs what this machine lacks
        "denied",  # or what the confinement forbids
        "relies_on",  # the student's own version of these katas
        "not_utf8",
        "newer_syntax",
        "overlooked",  # a notebook may define these names unseen
        "elsewhere",  # these files may hold work on it too
        "versions",  # these files are all named for it
    ]
    names: list[str | Untrusted] = []
    place: Place | None = None
    error: Untrusted = field(default_factory=Untrusted)
