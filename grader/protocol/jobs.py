"""What the judge asks of a worker. Each kind of job is a type of its own."""

from msgspec import Struct

from grader.protocol.arrays import Array

REFERENCE = "solutions/"  # with a kata's name, the module that its stand-ins run in
GIVEN = "__kata_given__"  # the function through which an edit gets its given values


class StandIns(Struct):
    """The reference's versions of some of a kata's tasks."""

    sources: dict[str, str]  # by task. Each holds no other task's answer
    tasks: list[str]  # all of the kata's


class Program(Struct):
    """The code to test."""

    sources: dict[str, str]  # by module name, with the kata under test last
    imported: dict[str, str] = {}  # names that the tests take from earlier katas, and from which
    stand_ins: dict[str, StandIns] = {}  # by kata name
    may_use_libraries: bool = False  # if so it is watched, which is slow
    tests_libraries: list[str] = []  # those that the tests themselves use, and so are not refused
    is_for_key: bool = False  # whether it is all the author's code, run to make an answer key

    @property
    def kata(self) -> str:
        return next(reversed(self.sources))


class Tests(Struct):
    files: list[str]  # the public one, and perhaps a private one
    seed: int
    time_limit: float  # seconds of computing, for each test
    gpu: bool = False  # whether a real GPU may serve as the second device


class BaseJob(Struct, tag=True):
    program: Program
    tests: Tests
    only: list[str] | None  # the names of the tests to run, or None for all

    @property
    def until(self) -> int | None:
        """The observation after which each test stops, if it need not run to its end."""
        return self.last if isinstance(self, FlowJob | EditsJob) else None


class ScoreJob(BaseJob):
    """A score depends on it, so it gets a worker that is as good as new."""


class TraceJob(BaseJob):
    """Also records every tensor that the code makes."""

    trusted: list[str]  # tasks that pass: the trace names the line that called them


class StepsJob(BaseJob):
    """Also records the reference's named steps."""

    steps: dict[str, dict[str, str]]  # as in a catalogue


class VariantsJob(BaseJob):
    """Runs each of several trusted sources as the kata. Its tests are named as `0/test_name`."""

    variants: list[str]


class FlowJob(BaseJob):
    """Also records the value of each expression in these katas' functions."""

    katas: list[str]
    last: int | None = None  # see `until`
    room: int = 0  # how many numbers it may keep, as whole tensors of the last call


class Edit(Struct):
    code: str  # one function, at its own line and, if it is a method, in its class
    given: dict[int, Array] = {}  # what the nth call of GIVEN gives in place of its argument


class EditsJob(BaseJob):
    """Runs the kata with each of several edits. Its tests are named as in a `VariantsJob`."""

    variants: list[Edit]
    last: int | None = None  # see `until`


Job = ScoreJob | TraceJob | StepsJob | VariantsJob | FlowJob | EditsJob


class Greeting(Struct, tag=True):
    """Asks for a `Plan` of the tests that the next jobs run."""

    files: list[str]
    stays: bool  # whether it will be asked to tidy up


class Tidy(Struct, tag=True):
    """Asks a worker to forget the code that it has run or, if it cannot, to end."""


Request = Job | Greeting | Tidy
