"""What a passenger is owed. Code works it out; neither a model nor a reviewer names the sum."""

from dataclasses import dataclass

from rebooking import trips
from rebooking.core.money import Money
from rebooking.models import Booking, Segment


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
