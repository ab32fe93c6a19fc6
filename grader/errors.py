class KataError(Exception):
    """A wrong call or a bad input. The command prints the message and exits with 2."""


class GraderFault(KataError):
    """The grader or the course is at fault, so no score may be given."""
