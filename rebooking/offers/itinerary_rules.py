"""What may be offered. Search, offers and the recovery planner all ask here, in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Protocol, Self

from rebooking.bookings import feed, trips
from rebooking.bookings.trips import Journey
from rebooking.core.policy_kinds import stored_together
from rebooking.core.policy_travel import (
    ANY_CARRIER,
    OWN_CARRIERS,
    PARTNER_CARRIERS,
    TRANSFER_SETTINGS,
    Transfers,
)
from rebooking.models import Flight, Segment

CHECK_IN_CLOSES = timedelta(minutes=45)
MOST_FLIGHTS = 4


class Hop(Protocol):
    """A flight, or a lighter row with the same names."""

    @property
    def pk(self) -> int: ...
    @property
    def carrier(self) -> str: ...
    @property
    def number(self) -> int: ...
    @property
    def origin(self) -> str: ...
    @property
    def destination(self) -> str: ...
    @property
    def estimated_departs(self) -> datetime: ...
    @property
    def estimated_arrives(self) -> datetime: ...


def is_flying(flight: Flight) -> bool:
    """Not cancelled, and not delayed until nobody knows when."""
    no_new_time = (flight.estimated_departs, flight.estimated_arrives) == (
        flight.departs,
        flight.arrives,
    )
    return not (flight.is_cancelled or (flight.status == Flight.Status.DELAYED and no_new_time))


def can_keep(segment: Segment) -> bool:
    flight = segment.flight
    return not (flight.is_cancelled or flight.has_left or segment.denied_boarding)


def what_changes(journey: Journey, flights: Sequence[Hop]) -> tuple[list[Segment], slice]:
    """The segments to give up, and which of the flights are new. Those at either end may stay."""
    old, start, end = list(journey.segments), 0, len(flights)
    while old and start < end and old[0].flight_id == flights[start].pk:
        old, start = old[1:], start + 1
    while old and start < end and old[-1].flight_id == flights[end - 1].pk:
        old, end = old[:-1], end - 1
    return old, slice(start, end)


@dataclass(frozen=True)
class Rules:
    transfers: Transfers
    listed: frozenset[str] = frozenset()
    """Own carriers and partners, as policy spells them: AA, B6:AA or *."""
    counted_since: datetime | None = None
    """Seat counts from before this are too old to use."""

    @classmethod
    def current(cls) -> Self:
        settings = (OWN_CARRIERS, PARTNER_CARRIERS, *TRANSFER_SETTINGS, *feed.SETTINGS)
        own, partners, *rest = stored_together(*settings)
        transfers, heard = rest[: len(TRANSFER_SETTINGS)], rest[len(TRANSFER_SETTINGS) :]
        listed = OWN_CARRIERS.items(own) + PARTNER_CARRIERS.items(partners)
        counted_since = feed.Feed(*heard).counted_since
        return cls(Transfers.from_stored(*transfers), frozenset(listed), counted_since)

    def trusts_count(self, flight: Flight) -> bool:
        since = self.counted_since
        return since is None or bool(flight.counted_at and flight.counted_at >= since)

    def carriers(self, journey: Journey) -> frozenset[str] | None:
        """Whose flights may be offered; None if anyone's."""
        pairs = (item.rpartition(":") for item in self.listed)
        more = {other for booked, _, other in pairs if not booked or booked in journey.booked_with}
        return None if ANY_CARRIER in more else journey.booked_with | more

    def allows(self, journey: Journey, carrier: str) -> bool:
        carriers = self.carriers(journey)
        return carriers is None or carrier in carriers

    def connects(self, first: Hop, second: Hop) -> bool:
        least, most = self.transfers.connection(second.origin)
        wait = second.estimated_departs - first.estimated_arrives
        return first.destination == second.origin and least <= wait <= most

    def earliest_departure(self, journey: Journey, airport: str, now: datetime) -> datetime:
        """When they could leave from there, given where they are or will have landed."""
        ready = now + CHECK_IN_CLOSES
        if airport != journey.origin.code:
            ready += self.transfers.by_ground
        if previous := journey.previous:
            needed = self.transfers.needed(previous.destination, airport)
            ready = max(ready, previous.estimated_arrives + needed)
        return ready

    def outbound_of(self, journey: Journey, flights: Sequence[Flight]) -> Sequence[Flight]:
        """Of flights that may go on to make the next journey too, those that make this one."""
        ends = self.transfers.around(journey.destination.code)
        if flights[-1].destination in ends:
            return flights
        arrivals = (at for at, flight in enumerate(flights, 1) if flight.destination in ends)
        return flights[: next(arrivals, None)]

    def why_not(self, journey: Journey, flights: Sequence[Hop], now: datetime) -> str:
        """Why these flights, in order, cannot be the journey; or nothing. Seats are not counted."""
        old, new = what_changes(journey, flights)
        if not (old and flights[new] and self._goes_their_way(journey, flights)):
            return "Those flights do not replace this journey."
        if {each.pk for each in flights[new]} & {segment.flight_id for segment in old}:
            return "Those flights do not replace this journey."
        if other := next((f for f in flights[new] if not self.allows(journey, f.carrier)), None):
            return f"{other.carrier} is neither the airline that was booked nor a listed partner."
        for first, second in pairwise(flights[max(new.start - 1, 0) : new.stop + 1]):
            if not self.connects(first, second):
                return f"Those flights do not connect at {second.origin}."
        first = flights[new.start]
        if new.start == 0 and first.estimated_departs < self.earliest_departure(
            journey, first.origin, now
        ):
            return "There is not enough time to catch the first of those flights."
        if not self.fits(journey, old, flights[new]):
            return "Those flights do not fit the rest of the trip."
        return ""

    def fits(self, journey: Journey, old: Sequence[Segment], new: Sequence[Hop]) -> bool:
        """Whether the whole trip can still be flown, with `new` in place of `old`."""
        places = [journey.segments.index(segment) for segment in old]
        before, after = journey.segments[: min(places)], journey.segments[max(places) + 1 :]
        if not all(map(can_keep, before + after)):
            return False
        if any(trips.missed_connections(kept, self.transfers) for kept in (before, after)):
            return False
        previous = before[-1].flight if before else journey.previous
        following = after[0].flight if after else journey.following
        return all(
            second.estimated_departs - first.estimated_arrives
            >= self.transfers.needed(first.destination, second.origin)
            for first, second in pairwise(filter(None, [previous, *new, following]))
        )

    def _goes_their_way(self, journey: Journey, flights: Sequence[Hop]) -> bool:
        starts = self.transfers.around(journey.origin.code)
        ends = self.transfers.around(journey.destination.code)
        stops = [flight.origin for flight in flights[1:]]
        return (
            len(flights) <= MOST_FLIGHTS
            and flights[0].origin in starts
            and flights[-1].destination in ends
            and flights[0].origin != journey.destination.code
            and flights[-1].destination != journey.origin.code
            and len({flights[0].origin, *stops, flights[-1].destination}) == len(flights) + 1
        )
