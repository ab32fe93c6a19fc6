"""Settings for a process that does nothing but a class's work."""

import atexit
import gc
import os
import sys


def tune_process() -> None:
    """Call this before nbformat is imported, and before the pool starts."""
    # Syntax trees are many small objects with no cycles, and collecting took longer than parsing.
    gc.set_threshold(50_000, 20, 100)
    atexit.register(gc.freeze)  # or Python goes through them all as it exits
    # nbformat's jsonschema would take a second to build a grammar for addresses, which no notebook
    # is checked against. It does without if the import fails.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads spin
