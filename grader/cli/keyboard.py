"""Reading single keys, without waiting for Enter."""

import contextlib
import os
import sys
from collections.abc import Iterator

if sys.platform == "win32":
    from msvcrt import getwch

    single_keys = contextlib.nullcontext

    def read_key() -> str:
        """In Git Bash, or under a script, the keys come through a pipe."""
        return getwch() if os.isatty(0) else os.read(0, 1).decode(errors="replace")
else:
    import termios
    import tty

    def read_key() -> str:
        return os.read(0, 1).decode(errors="replace")

    @contextlib.contextmanager
    def single_keys() -> Iterator[None]:
        """Have the terminal pass on each key without waiting for Enter."""
        with contextlib.ExitStack() as restore:
            if os.isatty(0):
                restore.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
                tty.setcbreak(0)
            yield
