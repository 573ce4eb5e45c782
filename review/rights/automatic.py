"""Raising the refund that US law makes automatic, for a passenger who has chosen nothing."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from rebooking import door, entitlements, money_offers, showing
from rebooking.confirming import feed
from rebooking.core import events, work
from rebooking.core.actors import DESK
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Refusal
from rebooking.core.models import Event
from rebooking.core.policy.rights import GO_LIVE_DATE, TIME_TO_CHOOSE
from rebooking.entitlements import Break, RefundDue, Rights
from rebooking.models import Booking, Leg, Offer
from rebooking.models.rights import Breakage
from rebooking.trips import Trouble
from review import conversations, handover, notices
from review.models import Conversation, Handover
from review.rights import wording

BATCH = 5
"""Each goes through two doors, so it costs what a passenger's own request does."""

LATEST = timedelta(days=5)
"""After the cancellation. The shortest deadline is 7 days, and Finance may need the rest."""

_WHILE_THEY_WAIT = timedelta(hours=1)
_AFTER_A_FAULT = timedelta(hours=1)
_LEFT_TO_STAFF = "trip.refund_left_to_staff"
_HELD_UP = (
    "They still hold an earlier flight, so the desk cannot raise it before its legal deadline. "
    "Ask them what they want."
)


def may_follow(breakage: Breakage, rights: Rights) -> bool:
    """Not after a delay or a move: the desk cannot tell who stayed away from who flew."""
    has_no_way = breakage.trouble in (Trouble.CANCELLED, Trouble.MISSED_CONNECTION)
    return bool(has_no_way and rights.refund and rights.refund.is_automatic)


def earliest(breakage: Breakage, found: Break, time_to_choose: timedelta) -> datetime:
    """After the lost flight, unless the deadline cannot wait; and always well after the notice."""
    after_the_flight = found.segment.flight.departs + time_to_choose
    after_the_notice = (breakage.told_at or timezone.now()) + time_to_choose
    return max(after_the_notice, min(after_the_flight, breakage.began_at + LATEST))


def is_coming(booking: Booking, due: entitlements.RefundDue | None) -> bool:
    go_live, timed = GO_LIVE_DATE.get(), Breakage.objects.filter(refund_at__isnull=False)
    if not (due and go_live and timed.filter(booking=booking, day__gte=go_live).exists()):
        return False
    return not entitlements.was_asked_for(due)


def raise_due() -> None:
    due = Breakage.objects.filter(refund_at__lte=timezone.now())
    if due.exists() and (go_live := GO_LIVE_DATE.get()) and not feed.is_stale():
        work.each(due.filter(day__gte=go_live).order_by("refund_at")[:BATCH], _try_or_put_off)


def _try_or_put_off(breakage: Breakage) -> None:
    """Left at the head of the queue, a few that fail would hold up all the rest."""
    try:
        _try(breakage)
    except feed.FeedStale:
        return  # It is still due, and is raised when the feed returns.
    except Exception:
        still_due = Breakage.objects.filter(pk=breakage.pk, refund_at__isnull=False)
        still_due.update(refund_at=timezone.now() + _AFTER_A_FAULT)
        raise_alert(
            Topic.RIGHTS, f"The automatic refund on {breakage.booking} could not be raised."
        )
        raise


@transaction.atomic
def _try(breakage: Breakage) -> None:
    booking = Booking.lock(breakage.booking_id)
    breakage.refresh_from_db()
    if breakage.refund_at is None or breakage.refund_at > timezone.now():
        return
    rights, again_at = entitlements.of_booking(booking), None
    its_own = (each for each in rights.breaks if each.segment.flight_id == breakage.flight_id)
    found = next((each for each in its_own if each.trouble == breakage.trouble), None)
    if booking.is_confirming:
        again_at = timezone.now() + _WHILE_THEY_WAIT
    elif found and rights.refund and not entitlements.was_asked_for(rights.refund):
        again_at = _wait_until(booking, breakage, found, rights.refund)
        if again_at is None:
            _raise(booking, breakage)
        elif not (first := rights.refund.segments[0].flight).is_cancelled and not first.has_left:
            again_at = _mind_the_deadline(booking, breakage, again_at)
    breakage.refund_at = again_at
    breakage.save(update_fields=["refund_at"])


def _mind_the_deadline(booking: Booking, breakage: Breakage, again_at: datetime) -> datetime:
    """An intact flight before the lost one holds the refund up, but not its legal clock."""
    if timezone.now() < (latest := breakage.began_at + LATEST):
        return min(again_at, latest)
    earlier = Event.objects.filter(booking_id=booking.pk, kind=_LEFT_TO_STAFF)
    if not earlier.filter(at__gte=breakage.began_at).exists():
        _leave_to_staff(booking, breakage, _HELD_UP)
    return again_at


def _wait_until(
    booking: Booking, breakage: Breakage, found: Break, due: RefundDue
) -> datetime | None:
    now, time_to_choose, first = timezone.now(), TIME_TO_CHOOSE.get(), due.segments[0].flight
    live = booking.offers.filter(state__in=Offer.LIVE)
    renewable = Leg.objects.filter(
        offer__booking=booking, offer__state__in=Offer.OPEN, offer__shown_at__isnull=False
    )
    unanswered = Conversation.objects.filter(booking=booking, waiting_since__isnull=False)
    fell_through = booking.confirmations.aggregate(at=Max("settled_at"))["at"]
    may_wait = now < breakage.began_at + LATEST
    moments = [
        earliest(breakage, found, time_to_choose),
        live.aggregate(at=Max("expires_at"))["at"],
        renewable.aggregate(at=Max("departs"))["at"],
        None if first.is_cancelled else first.estimated_departs + time_to_choose,
        now + _WHILE_THEY_WAIT if may_wait and unanswered.exists() else None,
        fell_through + time_to_choose if may_wait and fell_through else None,
    ]
    return max((each for each in moments if each and each > now), default=None)


def _raise(booking: Booking, breakage: Breakage) -> None:
    try:
        with transaction.atomic():
            [offer] = showing.show(
                booking, [money_offers.offer_refund(booking, actor=DESK)], actor=DESK
            )
            notices.post(booking, wording.raised_by_law(offer.amount)).offers.add(offer)
            door.accept_by_law(offer)
    except feed.FeedStale:
        raise
    except Refusal as refusal:
        _leave_to_staff(booking, breakage, str(refusal))


def _leave_to_staff(booking: Booking, breakage: Breakage, why: str) -> None:
    events.record(_LEFT_TO_STAFF, breakage, actor=DESK)
    notes = handover.Notes(f"The passenger is silent, and may be owed an automatic refund. {why}")
    conversation, _ = conversations.open_for(booking, actor=DESK)
    handover.hand_over(conversation, Handover.Reason.RIGHTS, notes=notes, actor=DESK)
