"""Which approver may decide which request."""

from approvals import evidence, limits, rates
from approvals.models import RefundRequest
from rebooking.core.models import ActorKind, Event, Role, Staff
from rebooking.core.money import Money
from rebooking.models import Acceptance, Booking


def limit_of(approver: Staff) -> Money:
    return approver.appointments.get(role=Role.APPROVER).limit


def why_not_theirs(refund: RefundRequest, approver: Staff) -> str:
    if _had_a_hand_in(refund, approver):
        return "You had a hand in this request or its booking, so another approver must decide."
    limit, total = limit_of(approver), booking_total(refund.booking)
    if total.minor > limit.minor:
        unpriced = (each for each in evidence.counted(refund.booking) if each.usd_cents is None)
        if currency := next(
            (each.currency for each in unpriced if not rates.fresh(each.currency)), ""
        ):
            return f"This may be above your limit of {limit}. Enter a rate for {currency} first."
        return f"The booking's total of {total} is above your limit of {limit}."
    signed = {decision.approver_id for decision in limits.standing_approvals(refund)}
    if approver.pk in signed and len(signed) < limits.approvers_needed(total.minor):
        return "You have approved this. It now needs a second, different approver."
    return ""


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


def booking_total(booking: Booking) -> Money:
    """In dollars. A request that had no rate counts at today's or, failing that, at the worst."""
    total = 0
    for refund in evidence.counted(booking):
        if refund.usd_cents is None:
            rate = rates.fresh(refund.currency)
            per_unit = rate.dollars_per_unit if rate else rates.DEAREST_UNIT
            total += rates.in_dollars(refund.amount, per_unit).minor
        else:
            total += refund.usd_cents
    return Money(total)
