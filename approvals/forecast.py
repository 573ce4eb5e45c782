"""Whether Finance would decide a sum if it were accepted now. The door decides again when it is."""

from approvals import caps, evidence, rates, rules
from approvals.models import Reason, RefundRequest
from rebooking import entitlements
from rebooking.bookings import trips
from rebooking.core.money import Money
from rebooking.models import Booking, Offer

_LAST_IN_LINE = 2**62


def reasons_for_finance(
    booking: Booking, amount: Money, kind: Offer.Kind, *, release: str
) -> list[Reason]:
    cents, _ = rates.valued(amount)
    so_far = map(evidence.counted_cents, evidence.counted(booking))
    if reasons := rules.against_the_line([*so_far, cents]):
        return reasons
    withdrawn = booking.refund_requests.filter(kind=kind, state=RefundRequest.State.WITHDRAWN)
    if any(refund.was_stopped for refund in withdrawn):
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
        due = entitlements.refund_due(booking)
        if entitlements.may_have_flown(due.segments if due else trips.segments_ahead(booking)):
            return [Reason.MAY_HAVE_FLOWN]
        if amount.minor > booking.paid_minor - evidence.refunded_before(unsaved).minor:
            return [Reason.UNPAYABLE]
    # Without the caps' lock, so that no payout ever waits for a turn.
    return caps.foreseen_with(unsaved).over(caps.Totals.allowed())
