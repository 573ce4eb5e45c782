"""A fake clock for each thread. It replaces `timezone.now`, the desk's only source of time."""

import threading
from datetime import UTC, datetime, timedelta

_TICK = timedelta(microseconds=1)


class _ThreadClock(threading.local):
    at = datetime(2000, 1, 1, tzinfo=UTC)


_clock = _ThreadClock()


def now() -> datetime:
    """Return the time, advanced only enough to keep records in order, however slow the model."""
    _clock.at += _TICK
    return _clock.at


def set_to(at: datetime) -> None:
    _clock.at = at
