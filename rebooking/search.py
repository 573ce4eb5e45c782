"""Finding flights that could replace a journey."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Case, F, QuerySet, When
from django.utils import timezone

from rebooking import holds
from rebooking.models import Booking, Flight
from rebooking.trips import Journey

CHECK_IN_CLOSES = timedelta(minutes=45)
SHORTEST_CONNECTION = timedelta(minutes=45)


@dataclass(frozen=True, kw_only=True)
class Window:
    leave_after: datetime | None = None
    leave_before: datetime | None = None
    arrive_by: datetime | None = None
    flight_number: int | None = None


def boardable(booking: Booking) -> QuerySet[Flight]:
    """Flights with room for the whole party and a known time that they can still make."""
    return (
        Flight.objects.annotate(seats_left=holds.seats_left(holds.out_to_others(booking.pk)))
        .filter(
            seats_left__gte=booking.passengers.count(),
            estimated_departs__gt=timezone.now() + CHECK_IN_CLOSES,
        )
        .exclude(status=Flight.Status.CANCELLED)
        .exclude(status=Flight.Status.DELAYED, estimated_departs=F("departs"))
    )


def nonstops(booking: Booking, journey: Journey, window: Window, *, most: int) -> list[Flight]:
    """Earliest arrival first; at a tie, the airline that they booked."""
    flights = boardable(booking).filter(
        origin=journey.origin.code,
        destination=journey.destination.code,
        estimated_departs__gte=_ready_at(journey),
    )
    flights = flights.exclude(pk__in=[segment.flight_id for segment in journey.segments])
    if journey.next_departure:
        flights = flights.filter(
            estimated_arrives__lte=journey.next_departure - SHORTEST_CONNECTION
        )
    if window.leave_after:
        flights = flights.filter(estimated_departs__gte=window.leave_after)
    if window.leave_before:
        flights = flights.filter(estimated_departs__lte=window.leave_before)
    if window.arrive_by:
        flights = flights.filter(estimated_arrives__lte=window.arrive_by)
    if window.flight_number is not None:
        flights = flights.filter(number=window.flight_number)
    own_first = Case(When(carrier=journey.segments[0].flight.carrier, then=0), default=1)
    return list(flights.order_by("estimated_arrives", own_first, "id")[:most])


def mends(journey: Journey, flights: list[Flight]) -> bool:
    """Whether these flights, in order, take the passenger where the journey would have."""
    place, ready_at = journey.origin.code, _ready_at(journey)
    for flight in flights:
        if flight.origin != place or flight.estimated_departs < ready_at:
            return False
        place, ready_at = flight.destination, flight.estimated_arrives + SHORTEST_CONNECTION
    in_time = journey.next_departure is None or ready_at <= journey.next_departure
    is_new = flights != [segment.flight for segment in journey.segments]
    return place == journey.destination.code and in_time and is_new


def _ready_at(journey: Journey) -> datetime:
    """Nobody can leave an airport before the flight that takes them there has landed."""
    landed = journey.previous_arrival
    return landed + SHORTEST_CONNECTION if landed else timezone.now()
