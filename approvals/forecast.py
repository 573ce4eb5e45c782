"""Whether Finance would decide a sum if it were accepted now. The door decides again when it is."""

from approvals import caps, evidence, rates
from approvals.models import Reason, RefundRequest
from rebooking import trips
from rebooking.core.money import USD, Money
from rebooking.core.policy import APPROVAL_LINE
from rebooking.models import Booking, Offer

_LAST_IN_LINE = 2**62


def reasons_for_finance(
    booking: Booking, amount: Money, kind: Offer.Kind, *, release: str
) -> list[Reason]:
    rate = rates.fresh(amount.currency)
    converted = rates.in_dollars(amount, rate.dollars_per_unit).minor if rate else None
    cents = amount.minor if amount.currency == USD else converted
    dollars = [cents, *(each.usd_cents for each in evidence.counted(booking))]
    if None in dollars:
        return [Reason.NO_RATE]
    if sum(filter(None, dollars)) > APPROVAL_LINE.get().minor:
        return [Reason.OVER_THE_LINE]
    withdrawn = booking.refund_requests.filter(kind=kind, state=RefundRequest.State.WITHDRAWN)
    if any(Reason.VETOED in each.reasons for each in withdrawn):
        return [Reason.STOPPED_BEFORE]
    unsaved = RefundRequest(
        pk=_LAST_IN_LINE,
        booking=booking,
        currency=amount.currency,
        customer=caps.customer_key(booking.email),
        release=release,
        usd_cents=cents,
    )
    if kind == Offer.Kind.REFUND:
        if any(segment.flight.has_left for segment in trips.segments_ahead(booking)):
            return [Reason.MAY_HAVE_FLOWN]
        if amount.minor > booking.paid_minor - evidence.refunded_before(unsaved).minor:
            return [Reason.UNPAYABLE]
    return caps.used_with(unsaved).over(caps.Totals.allowed())
