"""API keys: issuing, revoking, authenticating and rate limiting."""

import hashlib
import logging
import secrets
import threading
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac
from rest_framework.authentication import BaseAuthentication, get_authorization_header
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Invalid, Stale, Throttled
from rebooking.core.models import ActorKind, ApiKey, Role, Scope

if TYPE_CHECKING:
    from redis import Redis

USE_NOTED_EVERY = timedelta(minutes=5)
_ENDING_LENGTH = 4

logger = logging.getLogger(__name__)

MAX_WRONG_KEYS = 60
_WINDOW_SECONDS = 60
_REDIS_TIMEOUT = 0.25
_REDIS_RETRY_AFTER = 5
"""Seconds for which Redis is not tried after it fails, so that few requests wait on it."""


def in_force() -> QuerySet[ApiKey]:
    """Return the keys that have not been revoked."""
    return ApiKey.objects.filter(revoked_at=None)


@transaction.atomic
def issue(name: str, scopes: Iterable[Scope], *, actor: Actor) -> str:
    """Return a new key. Only its hash and its ending are stored, so it cannot be shown again."""
    _require_an_admin(actor)
    if not 1 <= len(name.strip()) <= 100:
        raise Invalid("A key's name has 1 to 100 characters.")
    secret = f"desk_{secrets.token_urlsafe(32)}"
    key = ApiKey.objects.create(
        name=name.strip(),
        secret_hash=_hash(secret.encode()),
        ending=secret[-_ENDING_LENGTH:],
        scopes=sorted(set(scopes)),
    )
    events.record("api_key.issued", key, actor=actor, scopes=key.scopes)
    if actor.staff:
        raise_alert(Topic.ACCESS, f"{actor.staff} issued an API key: {key}")
    return secret


@transaction.atomic
def revoke(key: ApiKey, *, actor: Actor) -> None:
    _require_an_admin(actor)
    if not in_force().filter(pk=key.pk).update(revoked_at=timezone.now()):
        raise Stale(f"The key {key} was already revoked.")
    events.record("api_key.revoked", key, actor=actor)
    raise_alert(Topic.ACCESS, f"{actor.staff or 'A server command'} revoked an API key: {key}")


class BearerKey(BaseAuthentication):
    """Authentication by API key. The user is anonymous, so no API call can do what needs a role."""

    def authenticate(self, request: Request) -> tuple[AnonymousUser, ApiKey]:
        scheme, _, secret = get_authorization_header(request).partition(b" ")
        if scheme.lower() != b"bearer":
            raise AuthenticationFailed("Send the header “Authorization: Bearer KEY”.")
        key = ApiKey.objects.filter(secret_hash=_hash(secret.strip())).first()
        if key is None:
            raise AuthenticationFailed("This API key is not known.")
        if key.revoked_at:
            raise AuthenticationFailed("This API key has been revoked.")
        _note_use(key, secret.strip().decode())
        return AnonymousUser(), key

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


@dataclass(frozen=True)
class Allowance:
    """How much of a rate limit has been used in this minute."""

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
        """Raise Throttled if the limit has been passed."""
        if self.used > self.limit:
            raise Throttled(
                f"That is more than {self.limit:,} {what} in a minute.",
                code="rate_limited",
                wait=timedelta(seconds=self.resets_in),
            )


class RateCounter:
    """Counts requests in each minute of the clock.

    Counts are kept in Redis, so that web processes share them with no write to the database. With
    no Redis, or while it is down, each process counts for itself.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._window = 0
        self._counts: Counter[str] = Counter()
        self._resting_until = 0.0

    def spend(self, who: str, limit: int) -> Allowance:
        window, elapsed = divmod(int(time.time()), _WINDOW_SECONDS)
        used = max(self._add_here(who, window), self._add_in_redis(who, window))
        return Allowance(limit, used, _WINDOW_SECONDS - elapsed)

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
            pipeline = _redis(settings.REDIS_URL).pipeline()
            pipeline.incr(name)
            pipeline.expire(name, 2 * _WINDOW_SECONDS)
            return int(pipeline.execute()[0])
        except RedisError as error:
            self._resting_until = time.monotonic() + _REDIS_RETRY_AFTER
            logger.warning("Rate limits are counted in each process for now: %s", error)
            return 0


_counter = RateCounter()


def count_request(key_id: int) -> Allowance:
    """Count a request against its key's rate limit."""
    return _counter.spend(f"key:{key_id}", settings.DESK_API_RATE)


def count_wrong_key(address: str) -> None:
    """Count a wrong key against its network address, and raise Throttled past the limit.

    A valid key is never refused by this, so nobody can lock out others who share their address.
    """
    who = salted_hmac("wrong key", address, algorithm="sha256").hexdigest()[:32]
    _counter.spend(f"address:{who}", MAX_WRONG_KEYS).enforce("wrong keys from this address")


def _require_an_admin(actor: Actor) -> None:
    if actor.kind == ActorKind.STAFF:
        actor.require(Role.ADMIN)


def _note_use(key: ApiKey, secret: str) -> None:
    """Record when a key was used, every few minutes at most.

    It also stores the ending, which keys from before endings were stored do not have.
    """
    now = timezone.now()
    if key.last_used_at is None or key.last_used_at <= now - USE_NOTED_EVERY:
        unchanged = ApiKey.objects.filter(pk=key.pk, last_used_at=key.last_used_at)
        unchanged.update(last_used_at=now, ending=secret[-_ENDING_LENGTH:])


def _hash(secret: bytes) -> str:
    return hashlib.sha256(secret).hexdigest()


@cache
def _redis(url: str) -> "Redis":
    from redis import Redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    return Redis.from_url(
        url,
        socket_connect_timeout=_REDIS_TIMEOUT,
        socket_timeout=_REDIS_TIMEOUT,
        retry=Retry(NoBackoff(), 0),
    )
