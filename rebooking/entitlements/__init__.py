"""What a passenger is owed. Code works it out; neither a model nor a reviewer names the sum."""

from dataclasses import dataclass

from rebooking import trips
from rebooking.core.money import Money
from rebooking.models import Booking, Offer, Segment


@dataclass(frozen=True)
class RefundDue:
    segments: list[Segment]
    amount: Money


def refund_due(booking: Booking) -> RefundDue | None:
    """What was paid for the rest of the trip, if a cancellation or long delay has broken it."""
    segments = trips.segments_ahead(booking)
    amount = fares_paid(booking, segments)
    if amount.minor and any(trips.is_broken(segment) for segment in segments):
        return RefundDue(segments, amount)
    return None


def fares_paid(booking: Booking, segments: list[Segment]) -> Money:
    each = sum(segment.price_minor for segment in segments)
    return Money(each * booking.passengers.count(), booking.currency)


def obstacle(offer: Offer) -> str:
    """Why an offer of money no longer stands, in words for the passenger; or nothing."""
    if offer.kind == Offer.Kind.REFUND and offer.ground == Offer.Ground.DISRUPTION:
        due = refund_due(offer.booking)
        is_same = due and set(due.segments) == set(offer.segments.all())
        if not (due and is_same and due.amount.minor >= offer.amount_minor):
            return "Your trip has changed since this was offered."
    return ""


def why_not_automatic(offer: Offer) -> str:
    return "No refund is automatic."
