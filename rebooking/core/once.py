"""A thread-safe cache for values that are slow to build."""

import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import TypeVar

Made = TypeVar("Made")


def cache_once(make: Callable[[], Made]) -> Callable[[], Made]:
    """Like `functools.cache`, but threads that call at the same time wait for a single result."""
    cached, lock = cache(make), threading.Lock()

    @wraps(make)
    def made() -> Made:
        with lock:
            return cached()

    return made
