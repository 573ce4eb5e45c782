"""A few turns at a time work, while any number wait for their model.

Only a turn at work has a database connection. Turns that arrive faster than they can be done wait
here before they take a lease, so overload is a queue and not a hundred slow turns.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

AT_WORK = 4

_places = threading.BoundedSemaphore(AT_WORK)
_way_in = threading.Lock()
"""One newcomer waits for a place at a time, so a turn whose lease is running gets back soon."""
_this_thread = threading.local()


@contextmanager
def at_work() -> Iterator[None]:
    with _way_in:
        _places.acquire()
    _this_thread.has_a_place = True
    try:
        yield
    finally:
        _this_thread.has_a_place = False
        _give_back_the_connection()
        _places.release()


@contextmanager
def waiting_for_the_model() -> Iterator[None]:
    if not getattr(_this_thread, "has_a_place", False):
        yield
        return
    _give_back_the_connection()
    _places.release()
    try:
        yield
    finally:
        _places.acquire()


def _give_back_the_connection() -> None:
    if getattr(connection, "pool", None):
        connection.close()
