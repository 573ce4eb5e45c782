"""Whether the reservation system has been heard from lately enough to act on its word.

When it was last heard is kept among the policy's values, so it costs no query of its own to a
caller that reads a setting anyway.

A heartbeat says that nothing is queued, so it vouches for all that the desk holds. A report vouches
only for itself: after a silence, earlier seat counts stay unused until they are reported again, and
automatic payouts wait a little longer for the backlog.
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
from rebooking.core.policy.kinds import Count, Duration, Looser, stored_together
from rebooking.core.policy.reservations import FEED_STALE_AFTER
from rebooking.models import Flight

ALARM, COUNTS_ALARM = "feed stale", "seat counts old"
TIME_TO_CATCH_UP = timedelta(minutes=30)
NOTED_EVERY = timedelta(seconds=10)
"""However many updates arrive, the time is written no more often than this."""

WHY = (
    "We have had no recent news from the airline's reservation system, so no offer can be made "
    "just now. Offers resume by themselves when it is back, and no right is lost meanwhile."
)

_HEARING = "feed heard"
_HEARD_AT = Count(
    name="feed_heard_at", label="", help="", default="0", least="", most="", looser=Looser.NEVER
)
_IS_ALARMED = replace(_HEARD_AT, name="feed_is_alarmed")
_WENT_STALE_AT = replace(_HEARD_AT, name="feed_went_stale_at")
_RETURNED_AT = replace(_HEARD_AT, name="feed_returned_at")

SETTINGS = (_HEARD_AT, FEED_STALE_AFTER, _WENT_STALE_AT, _RETURNED_AT)
"""The values that make a `Feed`, for a caller that reads them along with others."""


class FeedStale(Stale):
    code = "feed_stale"

    def __init__(self) -> None:
        super().__init__(WHY)


@dataclass(frozen=True)
class Feed:
    """As the policy's values have it, in seconds."""

    heard: int
    patience: int
    went_stale: int
    returned: int
    """Both are of the last silence, and zero once a heartbeat has followed it."""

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
        """A new desk has heard nothing yet, and holds nothing that could be out of date."""
        return bool(self.heard) and self.is_stale

    @property
    def counted_since(self) -> datetime | None:
        """Seat counts from before the last silence are not to be used. None if all are good."""
        is_in_doubt = self.went_stale and self.stale_after
        return datetime.fromtimestamp(self.went_stale, UTC) if is_in_doubt else None

    @property
    def is_catching_up(self) -> bool:
        since_return = timezone.now().timestamp() - self.returned
        return bool(self.stale_after) and since_return < TIME_TO_CATCH_UP.total_seconds()


def current() -> Feed:
    return Feed(*stored_together(*SETTINGS))


def is_stale() -> bool:
    return current().is_stale


def holds_payouts() -> bool:
    """Whether automatic money waits. News that would stop it may be in the airline's backlog."""
    feed = current()
    return feed.is_stale or feed.is_catching_up


def check() -> None:
    if is_stale():
        raise FeedStale


def time_for_an_offer(length: Duration) -> timedelta:
    """The setting's value. While the feed is stale an offer gets no time, and this refuses."""
    seconds, *feed = stored_together(length, *SETTINGS)
    if Feed(*feed).is_stale:
        raise FeedStale
    return timedelta(seconds=seconds)


def hear(*, actor: Actor) -> None:
    """Note word from the airline, as the last step of the transaction that takes it in."""
    if actor.kind == ActorKind.DESK:  # A probe's made-up passenger.
        return
    now, feed = int(timezone.now().timestamp()), current()
    is_due = abs(now - feed.heard) >= NOTED_EVERY.total_seconds()
    if is_due and try_lock(Space.NAME, _HEARING):  # Nobody ever waits for these rows.
        _HEARD_AT.store(now)
        if feed.has_gone_quiet:
            _WENT_STALE_AT.store(feed.heard + feed.patience)
            _RETURNED_AT.store(now)


def hear_heartbeat(*, actor: Actor) -> None:
    """Note the airline's word that the desk is up to date. Call it inside a transaction."""
    hear(actor=actor)
    feed = current()
    if (feed.went_stale or feed.returned) and try_lock(Space.NAME, _HEARING):
        _WENT_STALE_AT.store(0)
        _RETURNED_AT.store(0)
        clear_alarm(COUNTS_ALARM)


def watch() -> None:
    """The doors stop and start by the clock alone. This tells people."""
    is_alarmed, *values = stored_together(_IS_ALARMED, *SETTINGS)
    feed = Feed(*values)
    if feed.has_gone_quiet != bool(is_alarmed):
        _tell_people()
    if feed.went_stale:
        _watch_counts(feed)


def _watch_counts(feed: Feed) -> None:
    old = 0
    if not feed.is_stale and (since := feed.counted_since):
        to_come = Flight.objects.filter(estimated_departs__gt=timezone.now(), seats_free__gt=0)
        running = to_come.exclude(status=Flight.Status.CANCELLED)
        old = running.filter(Q(counted_at=None) | Q(counted_at__lt=since)).count()
    if old:
        sound_alarm(
            COUNTS_ALARM,
            f"Flights whose seats have not been counted since the feed went quiet: {old:,}. None "
            "of those seats is offered until you report or import the flights again, or the "
            "reservation system sends a heartbeat.",
        )
    else:
        clear_alarm(COUNTS_ALARM)


@transaction.atomic
def _tell_people() -> None:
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
