"""Which approver may decide which request."""

from collections.abc import Callable

from approvals import evidence, rates, rules
from approvals.models import RefundRequest
from rebooking.core.models import ActorKind, Event, Role, Staff
from rebooking.core.money import Money
from rebooking.models import Acceptance, Booking


def limit_of(approver: Staff) -> Money:
    return approver.appointments.get(role=Role.APPROVER).limit


def why_not_theirs(refund: RefundRequest, approver: Staff) -> str:
    if problem := why_not_theirs_to_settle(refund, approver):
        return problem
    signed = {decision.approver_id for decision in rules.standing_approvals(refund)}
    total = booking_total(refund.booking)
    if approver.pk in signed and len(signed) < rules.approvers_needed(total.minor):
        return "You have approved this. It now needs a second, different approver."
    return ""


def why_not_theirs_to_reject(refund: RefundRequest, approver: Staff) -> str:
    """Rejecting pays nothing and ends no debt, so it needs neither a limit nor a rate."""
    if _had_a_hand_in(refund, approver):
        return "You had a hand in this request or its booking, so another approver must decide."
    return ""


def why_not_theirs_to_settle(refund: RefundRequest, approver: Staff) -> str:
    return why_not_theirs_to_reject(refund, approver) or _why_above_limit(refund, approver)


def rate_warnings(booking: Booking) -> list[str]:
    """Name each unconfirmed rate that a decision on this booking would be judged by."""
    return [
        f"The rate {estimate.rate} is unconfirmed ({estimate.rate.doubt})."
        for estimate in map(rates.estimate, unpriced(booking))
        if estimate.rate and not estimate.is_trusted
    ]


def _why_above_limit(refund: RefundRequest, approver: Staff) -> str:
    limit, total = limit_of(approver), booking_total(refund.booking)
    if max(total.minor, refund.usd_cents or 0) <= limit.minor:
        return ""
    if currency := next((code for code in unpriced(refund.booking) if not rates.fresh(code)), ""):
        remedy = f"Enter a rate for {currency} first."
        if rates.estimate(currency).rate:
            remedy = f"A second approver must confirm the rate for {currency} first."
        return f"This may be above your limit of {limit}. {remedy}"
    total = Money(max(total.minor, refund.usd_cents or 0))  # A rejected one is not in the total.
    return f"The booking's total of {total} is above your limit of {limit}."


def unpriced(booking: Booking) -> list[str]:
    """The currencies of its requests that have no dollar value of their own."""
    counted = evidence.counted(booking)
    return sorted({refund.currency for refund in counted if rates.trusted_cents(refund) is None})


def _had_a_hand_in(refund: RefundRequest, approver: Staff) -> bool:
    offer = refund.offer
    ruled = (ruling.made_by_id for ruling in evidence.rulings(refund))
    consents = Acceptance.objects.filter(offer__booking=refund.booking_id, recorded_by=approver)
    uploads = Event.objects.filter(
        booking_id=refund.booking_id,
        kind__in=("booking.received", "booking.updated_by_the_airline"),
        actor_kind=ActorKind.STAFF,
        actor_name=approver.username,
    )
    made_it = approver.pk in (offer.made_by_id, offer.shown_by_id, *ruled)
    return made_it or consents.exists() or uploads.exists()


def booking_total(
    booking: Booking, estimate: Callable[[str], rates.Estimate] = rates.estimate
) -> Money:
    """In dollars. A request that had no rate counts at today's, or at a cautious estimate."""
    total = 0
    for refund in evidence.counted(booking):
        if (cents := evidence.counted_cents(refund)) is None:
            per_unit = estimate(refund.currency).dollars_per_unit
            cents = rates.in_dollars(Money(refund.counted_minor, refund.currency), per_unit).minor
        total += cents
    return Money(total)
