"""What a passenger asked for, and how far a trip is from it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from functools import cached_property

from rebooking.bookings.trips import Journey
from rebooking.core import times
from rebooking.offers.itinerary_rules import Hop


@dataclass(frozen=True, kw_only=True)
class Wishes:
    leave_after: datetime | None = None
    leave_before: datetime | None = None
    arrive_by: datetime | None = None
    flight_number: int | None = None
    origin: str | None = None
    destination: str | None = None
    nonstop: bool = False
    same_airports: bool = False
    same_cabin: bool = False

    @cached_property
    def asked(self) -> list[str]:
        values = ((field.name, getattr(self, field.name)) for field in fields(self))
        return [name for name, value in values if value is not None and value is not False]

    def unmet(self, journey: Journey, flights: Sequence[Hop], *, is_lower: bool) -> list[str]:
        """The names of the wishes that these flights do not meet."""
        first, last = flights[0], flights[-1]
        as_booked = (journey.origin.code, journey.destination.code)
        missed = {
            **dict.fromkeys(self._off_by(flights), True),
            "flight_number": self.flight_number not in [flight.number for flight in flights],
            "origin": first.origin != self.origin,
            "destination": last.destination != self.destination,
            "nonstop": len(flights) > 1,
            "same_airports": (first.origin, last.destination) != as_booked,
            "same_cabin": is_lower,
        }
        return [name for name in self.asked if missed.get(name)]

    def distance(self, flights: Sequence[Hop]) -> timedelta:
        """How far they are from the times that were asked for."""
        return max(self._off_by(flights).values(), default=timedelta(0))

    def in_words(self, name: str, journey: Journey) -> str:
        """A wish, to follow "a trip that"."""
        value = getattr(self, name)
        if isinstance(value, datetime):
            airport = journey.destination if name == "arrive_by" else journey.origin
            value = times.moment(value.astimezone(airport.zone))
        return _WORDS[name].format(value)

    def _off_by(self, flights: Sequence[Hop]) -> dict[str, timedelta]:
        departs, arrives = flights[0].estimated_departs, flights[-1].estimated_arrives
        gaps = {
            "leave_after": (self.leave_after or departs) - departs,
            "leave_before": departs - (self.leave_before or departs),
            "arrive_by": arrives - (self.arrive_by or arrives),
        }
        return {name: gap for name, gap in gaps.items() if gap > timedelta(0)}


_WORDS = {
    "leave_after": "leaves after {}",
    "leave_before": "leaves before {}",
    "arrive_by": "arrives by {}",
    "flight_number": "is on flight {}",
    "origin": "leaves from {}",
    "destination": "arrives at {}",
    "nonstop": "is nonstop",
    "same_airports": "uses the same airports",
    "same_cabin": "is in the same cabin",
}
