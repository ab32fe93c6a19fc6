"""What a worker sends back. It runs other people's code, so these types are checked on arrival."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from grader.protocol.arrays import Array, Count, Shape, Text
from grader.protocol.flow import Flow

MAX_PRINTED = 2000  # bytes kept for each test


class Excess(Struct):
    """How far a cost is over its limit, and where."""

    times: Annotated[float, Meta(ge=0, le=1e9)]
    line: Count
    shape: Shape


class Observation(Struct, kw_only=True, omit_defaults=True):
    """One value to compare. Only the reference's label, call and tolerance are ever used."""

    label: Text
    role: Literal["value", "gradient", "fact", "unchanged", "parameters", "cost"] = "value"
    form: Literal[
        "tensor",
        "huge_tensor",
        "number",
        "none",
        "bool",
        "text",
        "sequence",
        "object",
        "parameters",
    ]
    detail: Text = ""  # a bool's or a text's repr, a sequence's length, or an object's type
    array: Array | None = None
    dtype: Text = ""
    on_cpu: bool = True
    parameters: dict[
        Text, Shape | Text
    ] = {}  # name -> shape, or the name that it shares storage with
    tolerance: float = 0.0
    scale: float = 0.0  # differences are measured against at least this
    call: Text = ""  # such as `attention(q [2, 3], ...)`
    function: Text = ""  # such as `LayerNorm.forward`
    excess: Excess | None = None

    @property
    def holds(self) -> bool:
        """For a fact or a cost."""
        return self.detail == str(True)


Sort = Literal[
    "tensor",
    "array",  # NumPy's
    "number",
    "none",
    "list",
    "layer",
    "layers",  # an nn.ModuleList
    "layer_class",
    "numpy",  # a function of NumPy's
    "math",  # or of the math module's
    "python",  # or a built-in one
    "function",  # any other, or a method
    "other",
]


class Value(Struct):
    """What a name stood for."""

    sort: Sort
    type: Text = ""
    shape: Shape | None = None


class Site(Struct):
    """An expression that was being worked out when an error arose."""

    span: tuple[Count, Count, Count, Count]  # the line and column of its start, and of its end
    values: dict[Text, Value]  # by names such as `x` or `self.w_q.weight`
    in_forward: bool = False


class Failure(Struct, kw_only=True, omit_defaults=True):
    """Why a test did not run to its end."""

    kind: Literal[
        "error",
        "unwritten",
        "missing",
        "refused",
        "assertion",
        "input",
        "breakpoint",
        "exit",
        "timeout",
        "died",
        "over_limit",  # of the confinement
        "library",  # it had one do its work
        "stalled",  # it waited out its time, and did not compute
        "killed",  # by a signal that comes from outside
    ]
    type: Text = ""
    text: Text = ""
    kata: Text = ""  # whose file `line` is in
    line: Count = 0
    outer_line: Count = 0  # the line of the kata under test that led there
    caller_line: Count = 0  # the line of that kata, in another function, that led to `outer_line`
    top_line: Count = 0  # the outermost line of that kata
    function: Text = ""
    shapes: dict[Text, Shape] = {}
    site: Site | None = None  # in `outer_line`
    caller_site: Site | None = None  # in `caller_line`
    found: list[Text] = []  # the names that exist, when one was missing
    tensors_have_it: bool = False  # the attribute that was missing
    loading: bool = False
    status: Annotated[int, Meta(ge=-255, le=2**32)] = 0  # with which its process ended
    # An error that another machine may not give: a package, file or GPU is absent, or the
    # confinement denies something.
    machine: Literal["", "absent", "denied"] = ""
    lacking: list[Text] = []  # the earlier katas that may be what lacks a name or an argument


class TracedTensor(Struct, omit_defaults=True):
    """A tensor that the code under test made."""

    line: Count
    at: Count  # how many observations came before it
    array: Array
    cuts_gradient: bool = False
    changes_input: bool = False


class Step(Struct):
    """A named tensor of the reference."""

    name: Text
    at: Count
    array: Array
    after: list[Count]  # the earlier steps that it was computed from


class Outcome(Struct, kw_only=True, omit_defaults=True):
    """What happened in one test."""

    test: Text
    task: Text = ""
    observations: list[Observation] = []
    failure: Failure | None = None
    printed: Text = ""
    unprinted: int = 0  # how many more bytes there were
    device: Text = ""
    no_gpu: Text = ""  # why it ran on the simulated device, beside a GPU. The judge sets this
    drew: bool = False  # whether the test drew anything from the seed
    trace: list[TracedTensor] = []
    steps: list[Step] = []
    flow: Flow | None = None


class Plan(Struct):
    """A worker's answer to a greeting, sent when it holds no submitted code."""

    tasks: dict[str, str]  # test -> task, in order
    error: str = ""  # why the tests could not be collected
    pid: int = 0
    no_gpu: str = ""  # why it cannot use the GPU that it was started for


Run = dict[str, Outcome]  # by test name
