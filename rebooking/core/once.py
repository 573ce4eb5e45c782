import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import TypeVar

Made = TypeVar("Made")


def cache_once(make: Callable[[], Made]) -> Callable[[], Made]:
    """As `functools.cache`, but threads that ask together wait for one, not each make their own."""
    cached, lock = cache(make), threading.Lock()

    @wraps(make)
    def made() -> Made:
        with lock:
            return cached()

    return made
