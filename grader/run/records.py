"""The plain data that passes between judge and worker.

It travels as MessagePack and is checked against these types on arrival, because a worker runs
other people's code. Nothing here needs torch.
"""

import math
from typing import Annotated, BinaryIO, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct

MAX_FRAME_BYTES = 32_000_000
REQUEST_BYTES = 2048  # a request to the nursery: test files' paths, each ended by zeros
LOADED = "loaded"  # what a worker sends once it has loaded a job's code
REFERENCE = "solutions/"  # with a kata's name, the module that its stand-ins run in
MAX_PRINTED = 2000  # bytes kept for each test
Text = Annotated[str, Meta(max_length=4000)]
Count = Annotated[int, Meta(ge=0, le=10_000_000)]
Shape = Annotated[list[Count], Meta(max_length=8)]


class StandIns(Struct):
    """The reference's versions of some of a kata's tasks."""

    sources: dict[str, str]  # by task. Each holds no other task's answer
    tasks: list[str]  # all of the kata's


class Job(Struct, kw_only=True):
    test_files: list[str]  # the public one, and perhaps a private one
    sources: dict[str, str]  # the code, by module name, with the kata under test last
    stand_ins: dict[str, StandIns] = {}  # by kata name
    imported: dict[str, str] = {}  # names that the tests take from earlier katas, and from which
    may_use_libraries: bool = False  # if so it is watched, which is slow
    seed: int
    time_limit: float  # seconds of computing, for each test
    gpu: bool = False  # whether a real GPU may serve as the second device
    variants: list[str] = []  # trusted sources to run in turn, each as the kata under test
    only: list[str] | None = None  # test names; with variants, each as in `0/test_name`
    trace: bool = False  # record every tensor that the code makes
    trusted: list[str] = []  # tasks that pass: a trace names the line that called them
    steps: dict[str, dict[str, str]] | None = None  # record these named steps, as in a catalogue

    @property
    def kata(self) -> str:
        return next(reversed(self.sources))

    @property
    def only_explains(self) -> bool:
        """Whether no score depends on it."""
        return bool(self.variants) or self.trace or self.steps is not None


class Array(Struct):
    shape: Shape
    data: bytes  # little-endian float64, which holds every dtype that the katas use

    def __post_init__(self) -> None:
        if len(self.data) != 8 * math.prod(self.shape) or math.prod(filter(None, self.shape)) > 1e8:
            raise ValueError("the data does not fit the shape")

    @property
    def values(self) -> np.ndarray:
        return np.frombuffer(self.data, "<f8").reshape(self.shape)


class Excess(Struct):
    """How far a cost is over its limit, and where."""

    times: Annotated[float, Meta(ge=0, le=1e9)]
    line: Count
    shape: Shape


class Observation(Struct, kw_only=True, omit_defaults=True):
    """One value to compare. Only the reference's label, call and tolerance are ever used."""

    label: Text
    role: Literal["value", "gradient", "fact", "unchanged", "parameters", "cost"] = "value"
    form: Text  # "a tensor", "a number", "None", "2 values", "True", ...
    array: Array | None = None
    dtype: Text = ""
    on_cpu: bool = True
    parameters: dict[Text, Text] = {}  # name -> shape, or the name that it shares storage with
    tolerance: float = 0.0
    scale: float = 0.0  # differences are measured against at least this
    call: Text = ""  # such as `attention(q [2, 3], ...)`
    function: Text = ""  # such as `LayerNorm.forward`
    excess: Excess | None = None


class Failure(Struct, kw_only=True, omit_defaults=True):
    """Why a test did not run to its end."""

    kind: Literal[
        "error",
        "unwritten",
        "missing",
        "refused",
        "assertion",
        "input",
        "exit",
        "timeout",
        "died",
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
    function: Text = ""
    shapes: dict[Text, Shape] = {}
    found: list[Text] = []  # the names that exist, when one was missing
    loading: bool = False
    # An error that another machine may not give: a package, file or GPU is absent, or the
    # confinement denies something.
    machine: Literal["", "absent", "denied"] = ""
    lacking: list[Text] = []  # the earlier katas that may be what lacks a name or an argument


class Made(Struct, omit_defaults=True):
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
    drew: bool = False  # whether the test drew anything from the seed
    trace: list[Made] = []
    steps: list[Step] = []


class Plan(Struct):
    """A worker's first frame, sent before any submitted code has run."""

    tasks: dict[str, str]  # test -> task, in order
    error: str = ""  # why the tests could not be collected
    pid: int = 0


Run = dict[str, Outcome]  # by test name


def write_frame(stream: BinaryIO, record: object) -> None:
    data = msgspec.msgpack.encode(record)
    stream.write(len(data).to_bytes(4) + data)
    stream.flush()


def read_frame(stream: BinaryIO) -> bytes:
    """The next frame, or nothing if the stream has ended. One that is too long is not read."""
    size = int.from_bytes(stream.read(4))
    if size > MAX_FRAME_BYTES:
        return b"?"
    return frame if len(frame := stream.read(size)) == size else b""
