"""Timing a worker from outside, by what it computes. A busy machine uses up none of its time."""

import sys
import time
from typing import Any, Literal

PATIENCE = 60.0  # seconds that a worker may be paused, or be left waiting for a core or the disk
LONGEST_STEP = 0.1  # seconds; a longer gap between two looks means that we were held up ourselves
# Elsewhere, a process that sleeps is reported as running.
HELD_UP = ["stopped", "tracing-stop", "disk-sleep", *["running"] * (sys.platform == "linux")]


class Clock:
    """One test's time. Nothing is measured until the first look, so quick tests pay nothing."""

    def __init__(self, pid: int, limit: float) -> None:
        self._pid, self._limit = pid, limit
        self._process: Any = None
        self._first = self._last = self._looked = self._asleep = self._held_up = 0.0

    def overdue(self) -> Literal["timeout", "stalled", None]:
        """Call this every few hundredths of a second."""
        import psutil

        now = time.monotonic()
        step, self._looked = min(now - self._looked, LONGEST_STEP), now
        try:
            if self._process is None:
                self._process = psutil.Process(self._pid)
                self._first = self._last = sum(self._process.cpu_times()[:2])
            used, status = sum(self._process.cpu_times()[:2]), self._process.status()
        except psutil.Error:  # it is gone, but a process that it started may keep its pipe open
            used, status = self._last, "dead"
        if used > self._last:
            self._last, self._held_up = used, 0.0
        elif status in HELD_UP:
            self._held_up += step
        else:
            self._asleep += step
        if used - self._first > self._limit:
            return "timeout"
        return "stalled" if self._asleep > self._limit or self._held_up > PATIENCE else None
