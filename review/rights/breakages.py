"""Recording each broken trip once, and telling its passenger where they stand."""

from collections.abc import Iterable
from datetime import date, datetime

from django.db import transaction
from django.db.models import Min
from django.utils import timezone

from rebooking import entitlements
from rebooking.core import bulk, events, work
from rebooking.core.actors import DESK
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.locks import Space, lock
from rebooking.core.policy.rights import GO_LIVE_DATE, TIME_TO_CHOOSE
from rebooking.entitlements import Break, Rights
from rebooking.models import Booking
from rebooking.models.rights import Breakage, Recheck
from rebooking.trips import Trouble
from review import notices
from review.models import Message
from review.rights import automatic, wording

BATCH = 100
"""Small enough that SQLite's one writer is free for most of each second."""

Found = dict[Breakage, Break]


def recheck_some() -> None:
    queued = Recheck.objects.order_by("id").values_list("booking", flat=True)
    work.in_batches(list(queued[:BATCH]), recheck, size=BATCH)


@transaction.atomic
def recheck(booking_ids: list[int]) -> None:
    lock(Space.BOOKING, *booking_ids)
    # Deleted before the records are read, so that news which comes meanwhile queues it again.
    Recheck.objects.filter(booking__in=booking_ids).delete()
    rights = entitlements.of_bookings(Booking.objects.filter(pk__in=booking_ids))
    standing = _record(rights)
    untold = {each: found for each, found in standing.items() if each.told_at is None}
    if untold:
        _tell(untold, rights)


def _record(rights: dict[int, Rights]) -> Found:
    """Bring the breakages into line with what is broken now, and return those that stand."""
    rows = Breakage.objects.filter(booking__in=rights)
    known = {(each.booking_id, each.flight_id, each.trouble): each for each in rows}
    standing, new, changed = [], [], []
    for booking_id, theirs in rights.items():
        for found in theirs.breaks:
            flight = found.segment.flight
            breakage = known.pop((booking_id, flight.pk, found.trouble), None)
            if breakage is None:
                breakage = Breakage(booking_id=booking_id, flight=flight, trouble=found.trouble)
                new.append(_begun(breakage, found))
            elif not breakage.stands:
                changed.append(_begun(breakage, found))
            standing.append((breakage, found))
    for mended in (each for each in known.values() if each.stands):
        mended.stands, mended.refund_at = False, None
        changed.append(mended)
    bulk.insert(new)
    bulk.update(changed, ["stands", "began_at", "day", "told_at", "refund_at"])
    facts = ((each, {"flight": each.flight_id, "trouble": each.trouble}) for each in new)
    events.record_many("trip.broken", facts, actor=DESK)
    return dict(standing)


def _begun(breakage: Breakage, found: Break) -> Breakage:
    breakage.stands, breakage.began_at = True, found.began_at
    breakage.day = min(timezone.localdate(found.began_at), found.segment.flight.date)
    if found.trouble == Trouble.CANCELLED:
        breakage.told_at = None  # An estimate may go back and forth. A cancellation is news.
    return breakage


def _tell(untold: Found, rights: dict[int, Rights]) -> None:
    """Before the go-live date, only passengers who were already talking to the desk are told."""
    go_live, time_to_choose, now = (
        GO_LIVE_DATE.get() or date.max,
        TIME_TO_CHOOSE.get(),
        timezone.now(),
    )
    talking_since = _first_messages(each.booking_id for each in untold if each.day < go_live)
    told = [
        each
        for each in untold
        if each.day >= go_live or talking_since.get(each.booking_id, now) < each.began_at <= now
    ]
    _alert_leads([each for each in told if rights[each.booking_id].questions], rights)
    by_booking: dict[Booking, list[Breakage]] = {}
    for breakage in told:
        by_booking.setdefault(untold[breakage].segment.booking, []).append(breakage)
        breakage.told_at = now
        if automatic.may_follow(breakage, rights[breakage.booking_id]):
            breakage.refund_at = automatic.earliest(breakage, untold[breakage], time_to_choose)
    texts = {
        booking: wording.notice(
            [untold[each] for each in theirs],
            rights[booking.pk],
            is_automatic=any(each.refund_at and each.day >= go_live for each in theirs),
        )
        for booking, theirs in by_booking.items()
    }
    bulk.update(told, ["told_at", "refund_at"])
    events.record_many("trip.passenger_told", ((each, {}) for each in told), actor=DESK)
    notices.post_to_all(texts)


def _first_messages(booking_ids: Iterable[int]) -> dict[int, datetime]:
    messages = Message.objects.filter(conversation__booking__in=list(booking_ids)).order_by()
    return dict(messages.values_list("conversation__booking").annotate(Min("at")))


def _alert_leads(in_doubt: list[Breakage], rights: dict[int, Rights]) -> None:
    """Once a flight: its cause answers for everyone on it."""
    questions = {each.flight_id: rights[each.booking_id].questions[0] for each in in_doubt}
    heard_of = Breakage.objects.filter(flight__in=questions, told_at__isnull=False)
    for flight_id in questions.keys() - set(heard_of.values_list("flight", flat=True).distinct()):
        raise_alert(Topic.RIGHTS, str(questions[flight_id]))
