"""What each passenger was last told of their trip, and whether it has reached them."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Self

from django.conf import settings

from rebooking.bookings.trips import Journey, Trouble
from rebooking.core import bulk
from rebooking.models import Booking, Flight
from review.models import Message
from review.models.passengers import Briefing


class FlightFacts(NamedTuple):
    trouble: str
    """Empty for a flight that they can take as booked."""
    departs: float
    arrives: float

    @classmethod
    def of(cls, flight: Flight, trouble: str = "") -> "FlightFacts":
        times = flight.estimated_departs, flight.estimated_arrives
        return cls(trouble, *(time.timestamp() for time in times))


@dataclass
class Facts:
    """A `Briefing`'s facts. None stands for something that was not recorded."""

    flights: dict[int, FlightFacts] = field(default_factory=dict)
    refund: str | None = None
    """The sum that they could have back, or empty."""
    promises_refund: bool = False
    causes: dict[str, str] = field(default_factory=dict)
    """By flight id."""
    compensation: str | None = None
    has_care: bool | None = None

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        flights = {int(pk): FlightFacts(*row) for pk, row in stored.get("flights", {}).items()}
        return cls(**stored | {"flights": flights})

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"flights": {str(pk): [*row] for pk, row in self.flights.items()}}

    def trouble_on(self, flight_id: int) -> str:
        return self.flights[flight_id].trouble if flight_id in self.flights else ""


def note_launch(journeys: Iterable[Journey]) -> None:
    """Record what a launch says of trips that the sweep has not yet looked at."""
    by_booking = {journey.segments[0].booking_id: journey for journey in journeys}
    known = set(Briefing.objects.filter(booking__in=by_booking).values_list("booking", flat=True))
    bulk.insert(
        bulk.new(Briefing, booking_id=pk, facts=_as_launched(journey).as_json())
        for pk, journey in by_booking.items()
        if pk not in known
    )


def reached_at(booking: Booking) -> datetime | None:
    """When word of an automatic refund reached them, or None if it has not.

    It has once they saw their page or wrote on it, a mail server took the e-mail, or staff said
    that they had told them. A desk that sends no e-mail leaves the telling to the airline's own
    channels, so there the notice counts from when it was posted.
    """
    briefing = Briefing.objects.filter(booking=booking, refund_is_timed=True).first()
    if briefing is None or briefing.told_at is None:
        return None
    if not settings.DESK_EMAIL_URL:
        return briefing.told_at
    theirs = Message.objects.filter(conversation__booking=booking, role=Message.Role.PASSENGER)
    wrote_at = theirs.filter(at__gt=briefing.told_at).values_list("at", flat=True).first()
    return min(filter(None, [briefing.reached_at, wrote_at]), default=None)


def _as_launched(journey: Journey) -> Facts:
    lost = (
        segment
        for segment in journey.segments
        if segment.flight.is_cancelled or segment.denied_boarding
    )
    is_connection = journey.trouble == Trouble.MISSED_CONNECTION
    latest = max(journey.segments, key=lambda segment: segment.lateness)
    flight = next(lost, journey.segments[-1] if is_connection else latest).flight
    return Facts({flight.pk: FlightFacts.of(flight, journey.trouble or "")})
