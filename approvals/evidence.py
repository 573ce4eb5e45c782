"""What the records say about a request, worked out afresh and without trusting whoever asked.

These read relations with `.all()`, so that a page which uses `prefetched` needs no more queries.
"""

from django.db.models import Prefetch, QuerySet

from approvals.models import Reason, RefundRequest
from rebooking import trips
from rebooking.core.money import Money
from rebooking.models import Booking, Offer, Segment

_NO_DOUBT_IN_THESE = {
    Reason.OVER_THE_LINE,
    Reason.NO_RATE,
    Reason.CUSTOMER_CAP,
    Reason.CUSTOMER_REQUESTS,
    Reason.DAILY_CAP,
    Reason.RELEASE_CAP,
    Reason.KILL_SWITCH,
    Reason.SECOND_APPROVER,
}


def prefetched(refunds: QuerySet[RefundRequest]) -> QuerySet[RefundRequest]:
    return refunds.prefetch_related(
        "booking__passengers",
        "booking__refund_requests",
        "booking__segments",
        "questions",
        "offer",
        Prefetch("offer__segments", Segment.objects.select_related("flight", "booking")),
    )


def segments(refund: RefundRequest) -> list[Segment]:
    return sorted(refund.offer.segments.all(), key=lambda segment: segment.flight.departs)


def counted(booking: Booking) -> list[RefundRequest]:
    """The requests that count toward the booking's total."""
    requests = booking.refund_requests.all()
    return [each for each in requests if each.state not in RefundRequest.UNCOUNTED]


def refunded_before(refund: RefundRequest) -> Money:
    """Earlier refunds from the same payment, paid or on their way."""
    earlier = (each for each in counted(refund.booking) if each.pk < refund.pk)
    total = sum(each.amount_minor for each in earlier if each.kind == Offer.Kind.REFUND)
    return Money(total, refund.currency)


def returned(refund: RefundRequest) -> Money:
    """All other money on the booking that has been paid, or is being."""
    leaving = (RefundRequest.State.PAYING, RefundRequest.State.PAID)
    others = (each for each in counted(refund.booking) if each.pk != refund.pk)
    alike = (each for each in others if each.state in leaving and each.currency == refund.currency)
    return Money(sum(each.amount_minor for each in alike), refund.currency)


def recomputed(refund: RefundRequest) -> Money | None:
    """What is owed by the records; None for goodwill and expenses, which are a judgement."""
    if refund.kind != Offer.Kind.REFUND:
        return None
    unflown = [each for each in segments(refund) if not _is_spent(each, refund)]
    owed = sum(segment.price_minor for segment in unflown) * len(refund.booking.passengers.all())
    return Money(owed if any(map(trips.was_disrupted, unflown)) else 0, refund.booking.currency)


def why_unpayable(refund: RefundRequest) -> str:
    """What no approver can overrule."""
    if refund.kind != Offer.Kind.REFUND:
        return ""
    booking = refund.booking
    if spent := next((each for each in segments(refund) if _is_spent(each, refund)), None):
        what = "was flown" if spent.flown else "has been replaced by another flight"
        return f"The airline reports that {spent.flight.code} {what}."
    if booking.currency != refund.currency:
        return f"The airline reports that this booking was paid in {booking.currency}."
    left = Money(max(booking.paid_minor - refunded_before(refund).minor, 0), booking.currency)
    if refund.amount_minor > left.minor:
        return f"Only {left} is left of the original payment."
    return ""


def is_owed_in_full(refund: RefundRequest) -> bool:
    """Whether code has confirmed it, leaving an approver nothing to judge."""
    return (
        refund.state == RefundRequest.State.AWAITING_APPROVAL
        and refund.offer.ground == Offer.Ground.DISRUPTION
        and set(refund.reasons) <= _NO_DOUBT_IN_THESE
        and recomputed(refund) == refund.amount
        and not why_unpayable(refund)
        and not any(segment.flight.has_left for segment in segments(refund))
        and all(question.answered_at for question in refund.questions.all())
    )


def _is_spent(segment: Segment, refund: RefundRequest) -> bool:
    """An airline that merely drops a cancelled flight still owes for it. One that swaps it, not."""
    if segment.state != Segment.State.REMOVED:
        return segment.flown
    newest = max(each.pk for each in segments(refund))
    since = (each for each in refund.booking.segments.all() if each.pk > newest)
    return segment.flown or any(each.state != Segment.State.REMOVED for each in since)
