class KataError(Exception):
    """A wrong call or a bad input. The command prints the message and exits with 2."""


class GraderFault(KataError):
    """The grader or the course is at fault, so no score may be given."""


def needs_extra(what: str, extra: str) -> KataError:
    return KataError(f'{what} needs more packages. Run: pip install "transformer-katas[{extra}]"')


class Cancelled(Exception):
    """Whoever asked for the run has gone, or no longer wants it."""
