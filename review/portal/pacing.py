"""Spreading the polls of open pages, so that a thousand idle ones cost little more than eighty."""

import math
import threading
import time

POLLS_A_SECOND = 30
SOONEST, LATEST = 2, 25
"""Seconds. The latest is within the usual wait before a reply is e-mailed."""


class Pace:
    """Gives each page that found no news the next free moment to ask again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._booked_until = -math.inf

    def seconds_to_wait(self) -> int:
        with self._lock:
            now = time.monotonic()
            wait = min(max(self._booked_until - now + 1 / POLLS_A_SECOND, 0), LATEST)
            self._booked_until = now + wait
        return max(int(wait), SOONEST)


of_this_process = Pace()
