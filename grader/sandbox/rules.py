"""Whether, and how, workers are confined. `linux` does the confining."""

import sys

from msgspec import Struct

from grader.settings import can_fork

OVER_LIMIT = 1000  # in place of an exit status


class Confinement(Struct, frozen=True):
    memory_mb: int = 1024  # on top of what torch has already taken
    # Become this user, in place of the kernel's rules. Only for a machine that is thrown away.
    user: int | None = None


def why_not_confinable() -> str:
    """Nothing if this machine can confine a worker."""
    if sys.platform != "linux":
        return "it needs Linux"
    if not can_fork():
        return "KATA_FORK is off"
    import landlockpy

    try:
        if not landlockpy.supported():
            return "this kernel does not offer Landlock"
    except landlockpy.LandlockError:  # a container's filter can answer with EPERM
        return "this container or kernel refuses Landlock"
    try:
        import pyseccomp  # noqa: F401
    except (RuntimeError, OSError):
        return "libseccomp is not installed"
    return ""
