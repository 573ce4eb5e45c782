"""Tracking whether the reservation system's updates are recent enough to act on.

While this feed is stale, offers and automatic payouts stop. Any report keeps it fresh, but only
flight reports and heartbeats keep seat counts usable.

After an outage the feed has a backlog to send. So older seat counts stay unused until flights have
been reported for an hour, and automatic payouts wait that hour too. A heartbeat says that there is
no backlog, and ends both waits at once.

The timestamps are stored as policy values, so they cost no extra query when policy is read.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from rebooking.core import events, times
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import clear_alarm, sound_alarm
from rebooking.core.errors import Stale
from rebooking.core.locks import Space, try_lock
from rebooking.core.models import ActorKind, PolicyValue
from rebooking.core.phrases import phrase
from rebooking.core.policy import FEED_STALE_AFTER
from rebooking.core.policy_kinds import Count, Duration, Looser, stored_together
from rebooking.models import Flight

ALARM, COUNTS_ALARM = "feed stale", "seat counts old"
TIME_TO_CATCH_UP = timedelta(hours=1)
NOTED_EVERY = timedelta(seconds=10)
"""The time of last contact is written at most this often, however many updates arrive."""

STALE_MESSAGE = phrase(
    "We have had no recent news from the airline's reservation system, so no offer can be made "
    "just now. Offers resume by themselves when it is back, and no right is lost meanwhile."
)

_CONTACT_LOCK = "feed heard"
_HEARD_AT = Count(
    name="feed_heard_at",
    label="",
    help="",
    default="0",
    minimum="",
    maximum="",
    looser=Looser.NEVER,
)
_BOOKINGS_HEARD_AT = replace(_HEARD_AT, name="feed_bookings_heard_at")
_RETURNED_AT = replace(_HEARD_AT, name="feed_returned_at")
_IS_ALARMED = replace(_HEARD_AT, name="feed_is_alarmed")
_COUNTS_ARE_ALARMED = replace(_HEARD_AT, name="feed_counts_are_alarmed")

SETTINGS = (_HEARD_AT, _BOOKINGS_HEARD_AT, FEED_STALE_AFTER, _RETURNED_AT)
"""The policy values behind a `Feed`, in the order of its fields."""


class FeedStale(Stale):
    code = "feed_stale"

    def __init__(self) -> None:
        super().__init__(STALE_MESSAGE)


@dataclass(frozen=True)
class Feed:
    """The state of the feed. Times are Unix timestamps, with zero for never."""

    flights_heard: int
    """When a flight report or a heartbeat last arrived."""
    bookings_heard: int
    patience: int
    """How many seconds of silence make the feed stale."""
    returned: int
    """When the last outage ended, or zero once a heartbeat has followed it."""

    @property
    def heard(self) -> int:
        return max(self.flights_heard, self.bookings_heard)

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

    @property
    def has_gone_quiet(self) -> bool:
        """Whether it is stale after having worked.

        A new desk has no data that could be outdated.
        """
        return bool(self.heard) and self.is_stale

    @property
    def flights_have_gone_quiet(self) -> bool:
        silence = timezone.now().timestamp() - self.flights_heard
        return bool(self.flights_heard) and silence > self.patience

    @property
    def counted_since(self) -> datetime | None:
        """The time before which seat counts must not be used, or None if all are usable.

        Also None while the whole feed is stale, since that stops offers with its own error.
        """
        if self.stale_after is None or self.is_stale:
            return None
        if self.flights_have_gone_quiet:
            return timezone.now() - self.stale_after
        if self.returned and self.flights_heard - self.returned < TIME_TO_CATCH_UP.total_seconds():
            return datetime.fromtimestamp(self.returned, UTC) - self.stale_after
        return None

    @property
    def is_catching_up(self) -> bool:
        since_return = timezone.now().timestamp() - self.returned
        return bool(self.stale_after) and since_return < TIME_TO_CATCH_UP.total_seconds()


def current() -> Feed:
    return Feed(*stored_together(*SETTINGS))


def is_stale() -> bool:
    return current().is_stale


def holds_payouts() -> bool:
    """Whether automatic payouts must wait, since the backlog may hold news that would stop them."""
    feed = current()
    return feed.is_stale or feed.is_catching_up


def check_fresh() -> None:
    """Raise `FeedStale` if the feed is stale."""
    if is_stale():
        raise FeedStale


def offer_lifetime(length: Duration) -> timedelta:
    """Return the duration in the setting `length`. Raises `FeedStale` if the feed is stale."""
    seconds, *feed = stored_together(length, *SETTINGS)
    if Feed(*feed).is_stale:
        raise FeedStale
    return timedelta(seconds=seconds)


def record_contact(*, actor: Actor, of_flights: bool = True) -> None:
    """Record that the reservation system sent something. Call it last in the transaction."""
    if actor.kind == ActorKind.DESK:  # Sample data from a readiness probe.
        return
    now, feed = int(timezone.now().timestamp()), current()
    last = feed.flights_heard if of_flights else feed.heard
    is_due = abs(now - last) >= NOTED_EVERY.total_seconds()
    if is_due and try_lock(Space.NAME, _CONTACT_LOCK):  # Skip it rather than wait for the lock.
        (_HEARD_AT if of_flights else _BOOKINGS_HEARD_AT).store(now)
        if last and now - last > feed.patience:
            _RETURNED_AT.store(now)


def record_heartbeat(*, actor: Actor) -> None:
    """Record that the reservation system has no backlog. Call it inside a transaction."""
    record_contact(actor=actor)
    if current().returned and try_lock(Space.NAME, _CONTACT_LOCK):
        _RETURNED_AT.store(0)


def update_alarms() -> None:
    """Raise or clear the alarms for a stale feed and old seat counts. A periodic job.

    This only informs staff. Offers and payouts check the timestamps for themselves.
    """
    is_alarmed, counts_are_alarmed, *values = stored_together(
        _IS_ALARMED, _COUNTS_ARE_ALARMED, *SETTINGS
    )
    feed = Feed(*values)
    if feed.has_gone_quiet != bool(is_alarmed):
        _update_stale_alarm()
    if (old := _flights_with_old_counts(feed)) or counts_are_alarmed:
        _update_counts_alarm(old)


def _flights_with_old_counts(feed: Feed) -> int:
    if (since := feed.counted_since) is None:
        return 0
    to_come = Flight.objects.filter(estimated_departs__gt=timezone.now(), seats_free__gt=0)
    running = to_come.exclude(status__in=Flight.CLOSED)
    return running.filter(Q(counted_at=None) | Q(counted_at__lt=since)).count()


@transaction.atomic
def _update_counts_alarm(flights: int) -> None:
    _COUNTS_ARE_ALARMED.store(int(flights > 0))
    if not flights:
        clear_alarm(COUNTS_ALARM)
        return
    sound_alarm(
        COUNTS_ALARM,
        f"Flights whose seats have not been counted since flight reports went quiet: {flights:,}. "
        "Those seats are offered again once you report or import them with a count, the "
        "reservation system sends a heartbeat, or flight reports have been arriving for an hour.",
    )


@transaction.atomic
def _update_stale_alarm() -> None:
    is_ours, feed = try_lock(Space.NAME, "feed alarm"), current()
    if not is_ours or feed.has_gone_quiet == bool(_IS_ALARMED.stored()):
        return
    _IS_ALARMED.store(int(feed.has_gone_quiet))
    event = "feed.went_stale" if feed.has_gone_quiet else "feed.returned"
    events.record(event, PolicyValue(name=_IS_ALARMED.name), actor=DESK, heard=feed.heard)
    if not feed.has_gone_quiet:
        clear_alarm(ALARM)
        return
    since = times.moment(timezone.localtime(feed.heard_at))
    sound_alarm(
        ALARM,
        f"The reservation system has sent nothing since {since}. Offers and automatic payouts "
        "wait, and resume by themselves when it does.",
    )
