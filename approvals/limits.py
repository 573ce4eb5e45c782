"""What may be paid without a person, and which person may decide the rest. Nothing here writes."""

from datetime import datetime

from django.db.models import QuerySet

from approvals import rates
from approvals.models import Decision, Reason, RefundRequest
from rebooking import trips
from rebooking.core.models import Role, Staff
from rebooking.core.money import Money
from rebooking.core.policy import APPROVAL_LINE, kill_switch
from rebooking.models import Acceptance, Segment


def counted(booking_id: int) -> QuerySet[RefundRequest]:
    on_the_booking = RefundRequest.objects.filter(booking_id=booking_id)
    return on_the_booking.exclude(state__in=RefundRequest.UNCOUNTED)


def reasons_for_finance(refund: RefundRequest) -> list[Reason]:
    """Asked when a request opens, when its window ends, and as its payout leaves."""
    # A request takes the total over the line; the ones before it did not.
    so_far = list(counted(refund.booking_id).filter(pk__lte=refund.pk))
    dollars = [each.usd_cents for each in so_far if each.usd_cents is not None]
    segments = _segments(refund)
    applies = {
        Reason.OVER_THE_LINE: sum(dollars) > APPROVAL_LINE.get().minor,
        Reason.NO_RATE: len(dollars) < len(so_far),
        Reason.KILL_SWITCH: kill_switch.is_thrown(),
        Reason.BOOKING_CHANGED: refund.booking.revision != refund.booking_revision,
        Reason.MAY_HAVE_FLOWN: any(segment.flight.has_left for segment in segments),
        Reason.NO_LONGER_BROKEN: bool(segments) and not any(map(trips.was_disrupted, segments)),
    }
    return [reason for reason in applies if applies[reason]]


def reasons_to_decide_again(decision: Decision) -> list[Reason]:
    refund = decision.request
    as_decided = (decision.request_digest, decision.booking_revision)
    applies = {
        Reason.BOOKING_CHANGED: as_decided != (refund.digest(), refund.booking.revision),
        Reason.MAY_HAVE_FLOWN: _left_since(refund, decision.decided_at),
    }
    return [reason for reason in applies if applies[reason]]


def why_unpayable(refund: RefundRequest) -> str:
    """What no approver can overrule: the passenger would have both the seat and its refund."""
    for segment in _segments(refund):
        if segment.flown:
            return f"The airline reports that {segment.flight.code} was flown."
        if segment.state == Segment.State.REMOVED:
            return f"The airline has taken {segment.flight.code} off this booking."
    return ""


def why_not_theirs(refund: RefundRequest, approver: Staff) -> str:
    """Why this approver may not decide this request, if they may not."""
    offer = refund.offer
    consents = Acceptance.objects.filter(offer__booking=refund.booking_id, recorded_by=approver)
    if approver.pk in (offer.made_by_id, offer.shown_by_id) or consents.exists():
        return "You had a hand in this request or its booking, so another approver must decide."
    limit = approver.appointments.get(role=Role.APPROVER).limit
    total = booking_total(refund.booking_id)
    if total.minor <= limit.minor:
        return ""
    unpriced = counted(refund.booking_id).filter(usd_cents=None).first()
    if unpriced and not rates.fresh(unpriced.currency):
        return (
            f"This may be above your limit of {limit}. Enter a rate for {unpriced.currency} first."
        )
    return f"The booking's total of {total} is above your limit of {limit}."


def booking_total(booking_id: int) -> Money:
    """In dollars. A request that had no rate counts at today's or, failing that, at the worst."""
    total = 0
    for refund in counted(booking_id):
        if refund.usd_cents is None:
            rate = rates.fresh(refund.currency)
            per_unit = rate.dollars_per_unit if rate else rates.DEAREST_UNIT
            total += rates.in_dollars(refund.amount, per_unit).minor
        else:
            total += refund.usd_cents
    return Money(total)


def _left_since(refund: RefundRequest, then: datetime) -> bool:
    flights = (segment.flight for segment in _segments(refund))
    return any(flight.has_left and flight.estimated_departs > then for flight in flights)


def _segments(refund: RefundRequest) -> list[Segment]:
    return list(refund.offer.segments.select_related("flight"))
