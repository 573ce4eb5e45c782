"""Each case's own time. The desk only ever asks `timezone.now`, which this stands in for."""

import threading
from datetime import UTC, datetime, timedelta

_TICK = timedelta(microseconds=1)


class _Hands(threading.local):
    at = datetime(2000, 1, 1, tzinfo=UTC)


_hands = _Hands()


def now() -> datetime:
    """It moves just enough to keep records in order, however long a model takes."""
    _hands.at += _TICK
    return _hands.at


def set_to(at: datetime) -> None:
    _hands.at = at
