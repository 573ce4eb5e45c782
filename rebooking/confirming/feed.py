"""Whether the reservation system has been heard from lately enough to act on its word.

When it was last heard is kept among the policy's values, so it costs no query of its own to a
caller that reads a setting anyway.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from django.db import transaction
from django.utils import timezone

from rebooking.core import events, times
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import clear_alarm, sound_alarm
from rebooking.core.errors import Stale
from rebooking.core.locks import Space, try_lock
from rebooking.core.models import ActorKind, PolicyValue
from rebooking.core.policy.kinds import Count, Duration, Looser, stored_together
from rebooking.core.policy.reservations import FEED_STALE_AFTER

ALARM = "feed stale"
NOTED_EVERY = timedelta(seconds=10)
"""However many updates arrive, the time is written no more often than this."""

WHY = (
    "We have had no recent news from the airline's reservation system, so no offer can be made "
    "just now. Offers resume by themselves when it is back, and no right is lost meanwhile."
)

_HEARD_AT = Count(
    name="feed_heard_at", label="", help="", default="0", least="", most="", looser=Looser.NEVER
)
_IS_ALARMED = replace(_HEARD_AT, name="feed_is_alarmed")


class FeedStale(Stale):
    code = "feed_stale"

    def __init__(self) -> None:
        super().__init__(WHY)


@dataclass(frozen=True)
class Feed:
    """As the policy's values have it, in seconds."""

    heard: int
    patience: int

    @property
    def heard_at(self) -> datetime | None:
        return datetime.fromtimestamp(self.heard, UTC) if self.heard else None

    @property
    def stale_after(self) -> timedelta | None:
        return None if self.patience == FEED_STALE_AFTER.OFF else timedelta(seconds=self.patience)

    @property
    def stale_at(self) -> datetime | None:
        return self.heard_at + self.stale_after if self.heard_at and self.stale_after else None

    @property
    def is_stale(self) -> bool:
        return timezone.now().timestamp() - self.heard > self.patience


def current() -> Feed:
    return Feed(*stored_together(_HEARD_AT, FEED_STALE_AFTER))


def is_stale() -> bool:
    return current().is_stale


def check() -> None:
    if is_stale():
        raise FeedStale


def time_for_an_offer(length: Duration) -> timedelta:
    """The setting's value. While the feed is stale an offer gets no time, and this refuses."""
    seconds, *feed = stored_together(length, _HEARD_AT, FEED_STALE_AFTER)
    if Feed(*feed).is_stale:
        raise FeedStale
    return timedelta(seconds=seconds)


def hear(*, actor: Actor) -> None:
    """Note word from the airline, as the last step of the transaction that takes it in."""
    if actor.kind == ActorKind.DESK:  # A probe's made-up passenger.
        return
    now = int(timezone.now().timestamp())
    is_due = abs(now - _HEARD_AT.stored()) >= NOTED_EVERY.total_seconds()
    if is_due and try_lock(Space.NAME, "feed heard"):  # Nobody ever waits for this row.
        _HEARD_AT.store(now)


def watch() -> None:
    """The doors stop and start by the clock alone. This tells people."""
    is_alarmed, *feed = stored_together(_IS_ALARMED, _HEARD_AT, FEED_STALE_AFTER)
    if Feed(*feed).is_stale != bool(is_alarmed):
        _tell_people()


@transaction.atomic
def _tell_people() -> None:
    is_ours, feed = try_lock(Space.NAME, "feed alarm"), current()
    if not is_ours or feed.is_stale == bool(_IS_ALARMED.stored()):
        return
    _IS_ALARMED.store(int(feed.is_stale))
    event = "feed.went_stale" if feed.is_stale else "feed.returned"
    events.record(event, PolicyValue(name=_IS_ALARMED.name), actor=DESK, heard=feed.heard)
    if not feed.is_stale:
        clear_alarm(ALARM)
        return
    since = f"since {times.moment(timezone.localtime(feed.heard_at))}" if feed.heard else "yet"
    sound_alarm(
        ALARM,
        f"The reservation system has sent nothing {since}. Offers and automatic payouts wait, "
        "and resume by themselves when it does.",
    )
