"""What the records say about a request, worked out afresh and without trusting whoever asked.

These read relations with `.all()`, so that a page which uses `prefetched` needs no more queries.
"""

from collections import Counter

from django.db.models import Prefetch, QuerySet

from approvals.models import Reason, RefundRequest
from rebooking import entitlements, trips
from rebooking.core.money import Money
from rebooking.models import Booking, Offer, Segment
from rebooking.models.rights import CauseRuling, Ruling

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
        "booking__refund_requests__rate__second_look",
        "booking__segments",
        "discrepancies",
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
    """Earlier refunds from the same payment: paid, on their way, or made elsewhere."""
    earlier = (each for each in counted(refund.booking) if each.pk < refund.pk)
    total = sum(each.amount_minor for each in earlier if each.kind == Offer.Kind.REFUND)
    return Money(total + refunded_elsewhere(refund.booking).minor, refund.currency)


def left_of_payment(refund: RefundRequest) -> Money:
    booking = refund.booking
    return Money(max(booking.paid_minor - refunded_before(refund).minor, 0), booking.currency)


def returned(refund: RefundRequest) -> list[Money]:
    """All other money on the booking that has been paid, or is being, in each currency."""
    totals: Counter[str] = Counter()
    for other in counted(refund.booking):
        is_leaving = other.state in (RefundRequest.State.PAYING, RefundRequest.State.PAID)
        paid = other.amount if is_leaving and other.pk != refund.pk else other.elsewhere
        totals[other.currency] += paid.minor + other.overpaid_minor
    sums = [Money(minor, currency) for currency, minor in totals.items() if minor]
    return sums or [Money(0, refund.booking.currency)]


def recomputed(refund: RefundRequest) -> Money | None:
    """What is owed by the records; None for what is a judgement, or the airline's own policy."""
    if refund.kind == Offer.Kind.COMPENSATION and refund.offer.ground == Offer.Ground.DISRUPTION:
        debt = debt_behind(refund.offer)
        return debt.amount if debt else Money(0, refund.currency)
    if refund.kind != Offer.Kind.REFUND or refund.offer.ground == Offer.Ground.FARE_RULES:
        return None
    booking = refund.booking
    if not segments(refund):  # The rest of a refund whose flights a lower offer gave up.
        return refund.amount
    unflown = [each for each in segments(refund) if not _what_became_of(each, refund)]
    paid = Segment.paid_for(unflown, len(booking.passengers.all())).total
    is_owed = is_disrupted(booking, unflown) and not entitlements.why_not_refundable(booking)
    return Money(paid if is_owed else 0, booking.currency)


def debt_behind(offer: Offer) -> entitlements.Debt | None:
    """What the law gives under this offer's head, less what other requests have asked for."""
    claim = entitlements.claim_of(offer)
    rights = entitlements.of_booking(offer.booking, but_for=offer)
    return rights.debt_behind(claim) if claim else None


def rulings(refund: RefundRequest) -> list[CauseRuling | Ruling]:
    """What staff have settled about the booking and its flights."""
    flights = refund.booking.segments.values("flight")
    causes = CauseRuling.objects.filter(flight__in=flights).select_related("made_by", "flight")
    return [*causes, *refund.booking.rulings.select_related("made_by")]


def exceeds_what_is_owed(refund: RefundRequest) -> bool:
    """For compensation, which a later cause or a better flight can reduce."""
    if refund.kind != Offer.Kind.COMPENSATION or (owed := recomputed(refund)) is None:
        return False
    return owed.currency != refund.currency or owed.minor < refund.amount_minor


def presumes_flown(refund: RefundRequest) -> bool:
    """Whether it is compensation for those who flew, and the airline has not said that they did."""
    if refund.kind != Offer.Kind.COMPENSATION or refund.offer.ground != Offer.Ground.DISRUPTION:
        return False
    debt = debt_behind(refund.offer)
    return bool(debt and debt.presumes_flown)


def is_disrupted(booking: Booking, some: list[Segment]) -> bool:
    """A cancelled flight, the usual case, needs no query."""
    if any(segment.flight.is_cancelled for segment in some):
        return True
    dropped = (segment for segment in some if segment.state == Segment.State.REMOVED)
    return any(map(trips.was_disrupted, dropped)) or entitlements.owes_refund_for(booking, some)


def why_unpayable(refund: RefundRequest) -> str:
    """What no approver can overrule. It concerns money or a voucher in place of flights."""
    booking, given_up = refund.booking, segments(refund)
    if refund.kind != Offer.Kind.REFUND and not given_up:
        return ""
    if booking.charged_back:
        return "The airline reports that the payment was charged back."
    if booking.paid_through_agency:
        return "The airline reports that an agency took the payment, and so refunds it."
    for segment in given_up:
        if what := _what_became_of(segment, refund):
            return f"The airline reports that {segment.flight.code} {what}."
    if booking.currency != refund.currency:
        return f"The airline reports that this booking was paid in {booking.currency}."
    if refund.amount_minor > (left := left_of_payment(refund)).minor:
        return f"Only {left} is left of the original payment."
    return ""


def is_owed_in_full(refund: RefundRequest) -> bool:
    """Whether code has confirmed it, leaving an approver nothing to judge."""
    return (
        refund.state == RefundRequest.State.AWAITING_APPROVAL
        and refund.offer.ground == Offer.Ground.DISRUPTION
        and not refund.is_on_hold
        and set(refund.reasons) <= _NO_DOUBT_IN_THESE
        and recomputed(refund) == refund.amount
        and not why_unpayable(refund)
        and not any(segment.may_have_flown for segment in segments(refund))
        and all(question.answered_at for question in refund.questions.all())
    )


def refunded_elsewhere(booking: Booking) -> Money:
    """The airline may only be repeating what the desk refunded, which has been counted."""
    state = Segment.State.REFUNDED_ELSEWHERE
    if not (elsewhere := {each for each in booking.segments.all() if each.state == state}):
        return Money(0, booking.currency)
    elsewhere.difference_update(*(each.offer.segments.all() for each in counted(booking)))
    paid = Segment.paid_for(list(elsewhere), len(booking.passengers.all()))
    return Money(paid.total, booking.currency)


def _is_settled_elsewhere(refund: RefundRequest) -> bool:
    """Whether Finance has taken off the request all that the airline says it refunded."""
    state = Segment.State.REFUNDED_ELSEWHERE
    refunded = [segment for segment in segments(refund) if segment.state == state]
    paid = Segment.paid_for(refunded, len(refund.booking.passengers.all()))
    return refund.elsewhere_minor >= max(paid.total, 1)


def _what_became_of(segment: Segment, refund: RefundRequest) -> str:
    """An airline that merely drops a cancelled flight still owes for it. One that swaps it, not."""
    if segment.flown:
        return "was flown"
    if segment.state == Segment.State.REFUNDED_ELSEWHERE:
        return "" if _is_settled_elsewhere(refund) else "was refunded elsewhere"
    is_swapped = segment.state == Segment.State.MOVED
    if segment.state == Segment.State.REMOVED:
        removed = [other for other in segments(refund) if other.state == Segment.State.REMOVED]
        is_swapped = entitlements.was_swapped(refund.booking, removed)
    return "has been replaced by another flight" if is_swapped else ""
