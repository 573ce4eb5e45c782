"""Reading a booking as journeys, and telling which of them is broken."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import dropwhile

from rebooking.airports import Airport
from rebooking.models import Booking, Segment

# The "significant delay" of 14 CFR 260.2.
_LATE_AT_HOME = timedelta(hours=3)
_LATE_ABROAD = timedelta(hours=6)
_LONGEST_CONNECTION = timedelta(hours=24)


@dataclass(frozen=True)
class Journey:
    """The flights still ahead in one direction, and the times of those on either side."""

    segments: list[Segment]
    previous_arrival: datetime | None
    next_departure: datetime | None

    @property
    def origin(self) -> Airport:
        return self.segments[0].flight.origin_airport

    @property
    def destination(self) -> Airport:
        return self.segments[-1].flight.destination_airport

    @property
    def departs(self) -> datetime:
        return self.segments[0].flight.departs

    @property
    def is_broken(self) -> bool:
        return any(is_broken(segment) for segment in self.segments)


def is_broken(segment: Segment) -> bool:
    """Disrupted, and not something that the passenger may have put up with and flown."""
    return was_disrupted(segment) and not (segment.flown or segment.flight.has_left)


def was_disrupted(segment: Segment) -> bool:
    flight = segment.flight
    domestic = (
        flight.origin_airport.in_united_states and flight.destination_airport.in_united_states
    )
    return flight.is_cancelled or segment.lateness >= (_LATE_AT_HOME if domestic else _LATE_ABROAD)


def segments_ahead(booking: Booking) -> list[Segment]:
    """What the passenger has still to fly, less anything that a waiting refund has frozen.

    A flight that left after their trip broke counts as ahead: they were not there to board it.
    """
    segments = booking.current_segments()
    last_flown = max((at for at, segment in enumerate(segments) if segment.flown), default=-1)
    ahead = dropwhile(lambda segment: segment.flight.has_left, segments[last_flown + 1 :])
    return [segment for segment in ahead if segment.state == Segment.State.ACTIVE]


def journey_to_change(booking: Booking) -> Journey | None:
    """The first broken journey or, if none is broken, the next one."""
    groups: list[list[Segment]] = []
    for segment in segments_ahead(booking):
        if groups and _continues(groups[-1], segment):
            groups[-1].append(segment)
        else:
            groups.append([segment])
    trip = booking.current_segments()
    journeys = [
        Journey(
            group, _last_arrival(trip[: trip.index(group[0])]), _first_departure(groups[at + 1 :])
        )
        for at, group in enumerate(groups)
    ]
    return min(journeys, key=lambda journey: not journey.is_broken, default=None)


def _continues(journey: list[Segment], segment: Segment) -> bool:
    previous, flight = journey[-1].flight, segment.flight
    turns_back = any(flight.destination == earlier.flight.origin for earlier in journey)
    connects = flight.departs - previous.arrives <= _LONGEST_CONNECTION
    return flight.origin == previous.destination and connects and not turns_back


def _last_arrival(earlier: list[Segment]) -> datetime | None:
    flights = (segment.flight for segment in earlier if not segment.flight.is_cancelled)
    return max((flight.estimated_arrives for flight in flights), default=None)


def _first_departure(later: list[list[Segment]]) -> datetime | None:
    flights = (segment.flight for group in later for segment in group)
    return next((flight.estimated_departs for flight in flights if not flight.is_cancelled), None)
