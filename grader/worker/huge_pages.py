"""Making a fork cheaper: it copies, and its child frees, an entry for each page of memory."""

import contextlib
import ctypes
import re
from pathlib import Path

HUGE_PAGE = 2**21
MADV_COLLAPSE = 25  # Linux 6.1 and later. An earlier one refuses it, and is only slower
HEAPS = re.compile(r"(?m)^(\w+)-(\w+) rw-p \S+ \S+ 0 *(?:\[heap\])?$")


def use_huge_pages() -> None:
    """For what is in memory now. A child still copies only the small pages that it changes."""
    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    with contextlib.suppress(OSError):
        for start, end in HEAPS.findall(Path("/proc/self/maps").read_text(errors="replace")):
            first = int(start, 16) + -int(start, 16) % HUGE_PAGE
            for address in range(first, int(end, 16) - HUGE_PAGE + 1, HUGE_PAGE):
                madvise(address, HUGE_PAGE, MADV_COLLAPSE)
