"""Ways in which the grader stops a test. None is an `Exception`, so that `except` lets them by."""

from collections.abc import Iterable


class UsedBuiltIn(BaseException):
    """The code used a built-in that the kata is about rebuilding."""


class UsedLibrary(BaseException):
    """The code had a library do its work."""


class AskedForInput(BaseException):
    """The code waited for a keyboard."""


class AskedForDebugger(BaseException):
    """The code called breakpoint()."""


class TimeIsUp(BaseException):
    """The judge says that the test's time is up."""


class SeenEnough(BaseException):
    """The job needs no more of this test's observations."""


class Missing(BaseException):
    """The code lacks a name that the stub asked for."""

    def __init__(self, name: str, found: Iterable[str]) -> None:
        super().__init__(name)
        self.found = [other for other in found if not other.startswith("_")]
