"""How many requests a key may make in a minute of the clock.

Counts are in Redis, so that web processes share them and no request writes to the database for
it. With no Redis, or while it is down, each process counts for itself.
"""

import logging
import threading
import time
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING

from django.conf import settings
from django.utils.crypto import salted_hmac

from rebooking.core.errors import Throttled

if TYPE_CHECKING:
    from redis import Redis

logger = logging.getLogger(__name__)

WRONG_KEYS = 60
_WINDOW = 60
_PATIENCE = 0.25
_REST = 5
"""Seconds for which a Redis that failed is left alone, so that few requests wait on it."""


@dataclass(frozen=True)
class Allowance:
    limit: int
    used: int
    resets_in: int

    @property
    def headers(self) -> dict[str, str]:
        return {
            "RateLimit-Limit": str(self.limit),
            "RateLimit-Remaining": str(max(self.limit - self.used, 0)),
            "RateLimit-Reset": str(self.resets_in),
        }

    def enforce(self, what: str) -> None:
        if self.used > self.limit:
            raise Throttled(
                f"That is more than {self.limit:,} {what} in a minute.",
                code="rate_limited",
                wait=timedelta(seconds=self.resets_in),
            )


class Tally:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._window = 0
        self._counts: Counter[str] = Counter()
        self._resting_until = 0.0

    def spend(self, who: str, limit: int) -> Allowance:
        window, gone = divmod(int(time.time()), _WINDOW)
        used = max(self._add_here(who, window), self._add_in_redis(who, window))
        return Allowance(limit, used, _WINDOW - gone)

    def _add_here(self, who: str, window: int) -> int:
        with self._lock:
            if window != self._window:
                self._window, self._counts = window, Counter()
            self._counts[who] += 1
            return self._counts[who]

    def _add_in_redis(self, who: str, window: int) -> int:
        if not settings.REDIS_URL or time.monotonic() < self._resting_until:
            return 0
        from redis import RedisError  # Slow to import, and an embedded desk never needs it.

        name = f"api-rate:{window}:{who}"
        try:
            one_trip = _redis(settings.REDIS_URL).pipeline()
            one_trip.incr(name)
            one_trip.expire(name, 2 * _WINDOW)
            return int(one_trip.execute()[0])
        except RedisError as error:
            self._resting_until = time.monotonic() + _REST
            logger.warning("Rate limits are counted in each process for now: %s", error)
            return 0


_tally = Tally()


def spend(key_id: int) -> Allowance:
    return _tally.spend(f"key:{key_id}", settings.DESK_API_RATE)


def count_wrong_key(address: str) -> None:
    """A right key is never held up by this, so nobody can lock out a neighbour on their address."""
    who = salted_hmac("wrong key", address, algorithm="sha256").hexdigest()[:32]
    _tally.spend(f"address:{who}", WRONG_KEYS).enforce("wrong keys from this address")


@cache
def _redis(url: str) -> "Redis":
    from redis import Redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    return Redis.from_url(
        url, socket_connect_timeout=_PATIENCE, socket_timeout=_PATIENCE, retry=Retry(NoBackoff(), 0)
    )
