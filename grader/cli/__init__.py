"""The command line. `kata test` is the hot path, so this module imports almost nothing."""

import os
import sys

from grader.errors import KataError


def main() -> int:
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = _dispatch(sys.argv[1:])
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python complains again as it exits
        return 141
    except (KataError, OSError) as error:
        print(f"kata: {error}", file=sys.stderr)
        return 2
    except Exception:
        sys.excepthook(*sys.exc_info())
        return 3  # never 1, which means that the learner's code is wrong


def _dispatch(args: list[str]) -> int:
    if args[:1] == ["test"] and not any(arg.startswith("-") for arg in args):
        from grader.cli.test import test

        return test(args[1:])
    from grader.cli.parser import run

    return run(args)
