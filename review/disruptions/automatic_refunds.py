"""Raise the refund that US law makes automatic when a passenger chooses nothing.

`Breakage.refund_at` is the timer. It is set when the passenger is told of the disruption, and put
off while they may still choose. When the desk cannot raise the refund in time, staff are told.

The groups of a divided party are judged one by one, so what some chose has no effect on the rest.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import reduce

from django.db import transaction
from django.db.models import Exists, Max, OuterRef, QuerySet
from django.utils import timezone

from rebooking import door as booking_door
from rebooking import entitlements
from rebooking.bookings import feed, parties
from rebooking.core import events, jobs
from rebooking.core.actors import DESK
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Refusal
from rebooking.core.models import Event
from rebooking.core.phrases import joined, phrase
from rebooking.core.policy import GO_LIVE_DATE, TIME_TO_CHOOSE
from rebooking.entitlements import Break, RefundDue, Rights
from rebooking.entitlements.records import Records
from rebooking.models import Booking, Offer, Passenger
from rebooking.models.groups import Group, by_group
from rebooking.models.rights import Breakage
from rebooking.offers import lifecycle, showing
from rebooking.offers.itinerary_rules import can_keep
from review.conversations import handover, messaging, notices, party_wording
from review.disruptions import briefings
from review.models import Conversation, Handover

BATCH = 5
"""Small, since each refund passes two doors and costs as much as a passenger's own request."""

MAX_DELAY = timedelta(days=5)
"""The latest to raise a refund, counted from the disruption.

The shortest legal deadline is 7 days, and Finance may need the rest.
"""

_RETRY_WHILE_WAITING = timedelta(hours=1)
_RETRY_AFTER_ERROR = timedelta(hours=1)
_LEFT_TO_STAFF = "trip.refund_left_to_staff"
_FEED_STALE = "feed_stale"
_HELD_UP = (
    "They still hold an earlier flight, so the desk cannot raise it before its legal deadline. "
    "Ask them what they want."
)
_DROPPED = (
    "A report left their disrupted flight out, so the desk cannot tell whether the airline has "
    "refunded it. Settle it before its legal deadline."
)
_NOT_DIVIDED = (
    "The desk is not set to change a booking for some of its passengers. Refund them in the "
    "reservation system before the legal deadline, or ask an admin to turn on divide_parties."
)


def may_follow(breakage: Breakage, rights: Rights) -> bool:
    """Whether an automatic refund can follow from this disruption.

    After a delay or a move, it can only once the airline reports that the flight left without them.
    """
    found = _break_behind(breakage, rights)
    return bool(found and found.is_automatic and rights.refund and rights.refund.by_law)


def earliest(breakage: Breakage, found: Break, time_to_choose: timedelta) -> datetime:
    """Return the earliest time to raise the refund.

    That is after the lost flight's departure, unless the legal deadline cannot wait. The passenger
    always gets the full time to choose after the notice.
    """
    after_the_flight = found.segment.flight.departs + time_to_choose
    after_the_notice = (breakage.told_at or timezone.now()) + time_to_choose
    return max(after_the_notice, min(after_the_flight, breakage.began_at + MAX_DELAY))


def follow_up(standing: Iterable[Breakage], rights: Mapping[int, Rights]) -> None:
    """Start the timer for passengers who were told of a delay or a move, and then did not fly."""
    stayed_away = [
        breakage.pk
        for breakage in standing
        if breakage.told_at
        and breakage.refund_at is None
        and may_follow(breakage, owed := rights[breakage.booking_id])
        and owed.refund
        and any(segment.no_show or segment.is_reported_unflown for segment in owed.refund.segments)
    ]
    Breakage.objects.filter(pk__in=stayed_away).update(refund_at=timezone.now())
    _time_dropped_flights(rights)


def coming(dues: Mapping[int, RefundDue | None]) -> set[int]:
    """Return the ids of the bookings whose refund will be raised if the passenger does nothing."""
    if not (go_live := GO_LIVE_DATE.get()):
        return set()
    timed = Breakage.objects.filter(
        booking__in=dues, stands=True, refund_at__isnull=False, day__gte=go_live
    )
    ids = set(timed.values_list("booking", flat=True))
    shares = [share for pk in ids for share in _shares_by_law(dues[pk])]
    return {share.segments[0].booking_id for share in entitlements.not_asked_for(shares)}


def is_unanswered(due: RefundDue | None) -> bool:
    """Whether the law makes this refund automatic for any group that has made no choice."""
    return bool(entitlements.not_asked_for(_shares_by_law(due)))


def _shares_by_law(due: RefundDue | None) -> list[RefundDue]:
    if not (by_law := due and due.by_law):
        return []
    return [replace(by_law, segments=theirs) for theirs in by_group(by_law.segments)]


def raise_due() -> None:
    """Raise a batch of the refunds that are due.

    While the reservation system's feed is stale none is raised, and staff are warned of late ones.
    """
    due = Breakage.objects.filter(refund_at__lte=timezone.now())
    if not (due.exists() and (go_live := GO_LIVE_DATE.get())):
        return
    due = due.filter(day__gte=go_live).order_by("refund_at")
    if not feed.holds_payouts():
        jobs.run_each(due[:BATCH], _process_or_postpone)
    elif feed.is_stale():
        told_staff = Event.objects.filter(
            booking_id=OuterRef("booking"),
            kind=_LEFT_TO_STAFF,
            data__why=_FEED_STALE,
            at__gte=OuterRef("began_at"),
        )
        late = due.filter(~Exists(told_staff), began_at__lte=timezone.now() - MAX_DELAY)
        jobs.run_each(late[:BATCH], _warn_of_the_deadline)


def _time_dropped_flights(rights: Mapping[int, Rights]) -> None:
    """Keep a timer running for disrupted flights that a later report left off the booking.

    Staff are told only when it runs out, since the airline may yet say what became of them.
    """
    rows = [
        Breakage(
            booking_id=booking_id,
            flight=found.segment.flight,
            trouble=found.trouble,
            stands=False,
            began_at=found.began_at,
            day=min(timezone.localdate(found.began_at), found.segment.flight.date),
            refund_at=min(
                found.segment.flight.departs + TIME_TO_CHOOSE.get(), found.began_at + MAX_DELAY
            ),
        )
        for booking_id, owed in rights.items()
        for found in owed.dropped
    ]
    Breakage.objects.bulk_create(
        rows,
        update_conflicts=True,
        update_fields=["refund_at"],
        unique_fields=["booking", "flight", "trouble"],
    )


@transaction.atomic
def _warn_of_the_deadline(breakage: Breakage) -> None:
    """Tell staff that a stale feed is holding up a refund. It is raised when the feed returns."""
    why = "The reservation system is silent, so the desk cannot raise it before its legal deadline."
    _leave_to_staff(Booking.lock(breakage.booking_id), breakage, _FEED_STALE, why)


def _process_or_postpone(breakage: Breakage) -> None:
    """Try one refund, and put it off for an hour if that fails.

    Otherwise a few failures at the head of the queue would hold up all the rest.
    """
    try:
        _process(breakage)
    except feed.FeedStale:
        return  # It is still due, and is raised when the feed returns.
    except Exception:
        still_due = Breakage.objects.filter(pk=breakage.pk, refund_at__isnull=False)
        still_due.update(refund_at=timezone.now() + _RETRY_AFTER_ERROR)
        raise_alert(
            Topic.RIGHTS, f"The automatic refund on {breakage.booking} could not be raised."
        )
        raise


@transaction.atomic
def _process(breakage: Breakage) -> None:
    """Recheck a due refund under the booking's lock: raise it, put it off or drop its timer."""
    booking = Booking.lock(breakage.booking_id)
    breakage.refresh_from_db()
    if breakage.refund_at is None or breakage.refund_at > timezone.now():
        return
    if booking.is_confirming:
        breakage.refund_at = timezone.now() + _RETRY_WHILE_WAITING
    else:
        breakage.refund_at = _refund_the_silent(booking, breakage)
    breakage.save(update_fields=["refund_at"])


def _refund_the_silent(booking: Booking, breakage: Breakage) -> datetime | None:
    """Raise one refund for the groups whose time is up. Return when the next one's will be."""
    ready, waits, has_more = [], [], False
    for group, rights in entitlements.of_groups(booking, Records([booking])):
        found, whole = _break_behind(breakage, rights), rights.refund
        due = whole.by_law if whole and found and found.is_automatic else None
        if any(dropped.segment.flight_id == breakage.flight_id for dropped in rights.dropped):
            _leave_to_staff(booking, breakage, "dropped", _DROPPED, group.passengers)
        elif found and whole and due and not entitlements.was_asked_for(due):
            if (until := _wait_until(group, breakage, found, whole)) is None:
                ready.append(due)
                has_more |= due.segments != whole.segments
            elif can_keep(first := whole.first) and not first.no_show:
                waits.append(_retry_before_deadline(group, breakage, until))
            else:
                waits.append(until)
    if ready:
        _raise_refund(booking, breakage, reduce(RefundDue.plus, ready), has_more=has_more)
    return min(waits, default=None)


def _break_behind(breakage: Breakage, rights: Rights) -> Break | None:
    """Return the current disruption that a `Breakage` row stands for, if there still is one."""
    its_own = (found for found in rights.breaks if found.segment.flight_id == breakage.flight_id)
    return next((found for found in its_own if found.trouble == breakage.trouble), None)


def _retry_before_deadline(group: Group, breakage: Breakage, again_at: datetime) -> datetime:
    """Return when to try again, while an intact earlier flight holds the refund up.

    The legal deadline keeps running, so staff are told once `MAX_DELAY` has passed.
    """
    if timezone.now() < (latest := breakage.began_at + MAX_DELAY):
        return min(again_at, latest)
    _leave_to_staff(group.booking, breakage, "held_up", _HELD_UP, group.passengers)
    return again_at


def _wait_until(group: Group, breakage: Breakage, found: Break, due: RefundDue) -> datetime | None:
    """Return the time until which the group may still choose, or None if it has passed."""
    now, time_to_choose, first = timezone.now(), TIME_TO_CHOOSE.get(), due.first.flight
    booking, offers = group.booking, _offers_for(group)
    live = offers.filter(state__in=Offer.LIVE)
    renewable = offers.filter(state__in=Offer.OPEN, shown_at__isnull=False)
    unanswered = Conversation.objects.filter(booking=booking, waiting_since__isnull=False)
    fell_through = booking.confirmations.filter(offer__in=offers).aggregate(at=Max("settled_at"))[
        "at"
    ]
    theirs = booking.breakages.filter(flight__in=[segment.flight for segment in group.segments])
    last_told = theirs.filter(stands=True).aggregate(at=Max("told_at"))["at"]
    may_wait = now < breakage.began_at + MAX_DELAY
    moments = [
        earliest(breakage, found, time_to_choose),
        min((briefings.reached_at(booking) or now) + time_to_choose, breakage.began_at + MAX_DELAY),
        # A later notice may be about a journey that broke later.
        last_told and last_told + time_to_choose,
        live.aggregate(at=Max("expires_at"))["at"],
        entitlements.last_departure(renewable),
        None if first.is_cancelled else first.estimated_departs + time_to_choose,
        now + _RETRY_WHILE_WAITING if may_wait and unanswered.exists() else None,
        fell_through + time_to_choose if may_wait and fell_through else None,
    ]
    return max((moment for moment in moments if moment and moment > now), default=None)


def _offers_for(group: Group) -> QuerySet[Offer]:
    """Return the booking's offers that are for any of the group, less meals and hotels."""
    offers = group.booking.offers.exclude(ground__in=Offer.CARE)
    theirs = [offer.pk for offer in offers if any(map(offer.is_for, group.passengers))]
    return offers.filter(pk__in=theirs)


def _raise_refund(booking: Booking, breakage: Breakage, due: RefundDue, *, has_more: bool) -> None:
    """Offer the refund, tell the passenger, and accept it for them. On a refusal, tell staff."""
    kind, ground = Offer.Kind.REFUND, Offer.Ground.DISRUPTION
    try:
        with transaction.atomic():
            offer = lifecycle.create_offer(
                booking, kind, ground, due.amount, due.segments, "", DESK, due.rule, due.passengers
            )
            [offer] = showing.show(booking, [offer], actor=DESK)
            whose = due.passengers if offer.passenger_ids else []
            text = party_wording.for_some(whose, _notice(due, has_more=has_more))
            notices.post(booking, text).offers.add(offer)
            booking_door.accept_by_law(offer)
            if briefings.reached_at(booking) is None:
                events.record("trip.refunded_unreached", breakage, actor=DESK)
    except feed.FeedStale:
        raise
    except Refusal as refusal:
        why = _NOT_DIVIDED if str(refusal) == parties.NOT_DIVIDED_HERE else str(refusal)
        _leave_to_staff(booking, breakage, refusal.code, why, due.passengers)


def _notice(due: RefundDue, *, has_more: bool) -> str:
    if entitlements.may_have_flown(due.segments):
        return phrase(
            "Your flight was changed or delayed and the airline has not recorded you on it. If you "
            "did not fly, US law gives you {amount} back, which our Finance team will check. "
            "If you did fly, press Withdraw. Any other flights stay booked.",
            amount=due.amount,
        )
    if any(segment.flight.is_cancelled for segment in due.segments):
        text = phrase(
            "Your flight was cancelled and you have not chosen another, so we are refunding "
            "{amount} to the way that you paid, as US law requires. If you still want to travel, "
            "press Withdraw before it is paid."
        )
    else:
        text = phrase(
            "Your flight was changed or delayed and the airline tells us that you did not take it, "
            "so we are refunding {amount} to the way that you paid, as US law requires. If that is "
            "wrong, press Withdraw before it is paid."
        )
    rest = phrase(
        "Your other flights stay booked. If you no longer need them, ask here for their refund."
    )
    return joined([text.format(amount=due.amount), rest if has_more else ""])


def _leave_to_staff(
    booking: Booking, breakage: Breakage, code: str, why: str, silent: Sequence[Passenger] = ()
) -> None:
    """Hand the case to staff, once for each `code` however often it is tried."""
    earlier = Event.objects.filter(booking_id=booking.pk, kind=_LEFT_TO_STAFF, data__why=code)
    if earlier.filter(at__gte=breakage.began_at).exists():
        return
    events.record(_LEFT_TO_STAFF, breakage, actor=DESK, why=code)
    is_for_some = 0 < len(silent) < len(booking.party())
    who = (
        f"{party_wording.full_names(silent)} chose nothing"
        if is_for_some
        else "The passenger is silent"
    )
    notes = handover.Notes(f"{who}, and may be owed an automatic refund. {why}")
    conversation, _ = messaging.open_conversation(booking, actor=DESK)
    handover.hand_over(conversation, Handover.Reason.RIGHTS, notes=notes, actor=DESK)
