"""Finding whether a flight with seats leaves in time for those who are stranded.

That decides whether they need a hotel. `entitlements` cannot import this, so `apps.py` gives it to
`Records`. The number of queries does not depend on the number of bookings.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property

from django.db.models import Q
from django.utils import timezone

from rebooking.bookings import trips
from rebooking.bookings.trips import Journey
from rebooking.core import bulk
from rebooking.core.models import ActorKind
from rebooking.entitlements.records import Records
from rebooking.models import Flight, Hold, Offer, Segment
from rebooking.models.bookings import cabin_of
from rebooking.models.groups import Group, seats_for
from rebooking.offers import holds
from rebooking.offers.itinerary_rules import Rules, bookable_flights, what_changes

_LATEST_WAIT_ENDS = timedelta(hours=49)
"""Care begins a day before the wait, whose first day then lasts for 25 hours at most."""
_TO_CONNECT = timedelta(hours=24)


class Departures:
    """The seats that some bookings hold or could take, read on first use."""

    def __init__(self, records: Records) -> None:
        self._records, self._now = records, timezone.now()
        self._read_until = self._now
        self._from: dict[str, dict[str, list[Flight]]] = {}
        self._free: dict[int, dict[str, int]] = {}
        self._found: dict[Hashable, bool] = {}

    def any_between(self, start: datetime, end: datetime, group: Group, lost: Segment) -> bool:
        """Whether the whole group could leave between these times, in place of a lost flight.

        If staff or a recovery plan hold seats for them, those decide. Seats that are free meanwhile
        may be meant for others.
        """
        held = self.held_for(group, lost)
        if any(start <= departs < end for departs, _ in held):
            return True
        if any(departs >= end and by == ActorKind.STAFF for departs, by in held):
            return False
        found = trips.journeys(group.segments, self._records.transfers)
        journey = next((one for one in found if lost in one.segments), None)
        if journey is None:
            return False
        seats = seats_for(group.members)
        flights = tuple((s.flight_id, s.cabin, s.denied_boarding) for s in journey.segments)
        need = flights, journey.previous, journey.booked_with, seats, start, end
        if need not in self._found:
            self._read(end)
            journey = replace(journey, following=None)  # A return that is in the way can move too.
            self._found[need] = any(
                self._can_take(way, journey, seats, start, end) for way in self._ways(journey)
            )
        return self._found[need]

    def held_for(self, group: Group, lost: Segment) -> list[tuple[datetime, str]]:
        """Return when each offer that holds seats for the whole group leaves, and who made it."""
        members = {one.pk for one in group.members}
        first: dict[int, tuple[datetime, str]] = {}
        for offer_id, whose, by, departs in self._held[lost.pk]:
            if not whose or members.issubset(whose):
                first.setdefault(offer_id, (departs, by))
        return list(first.values())

    @cached_property
    def _held(self) -> dict[int, list[tuple[int, list[int], str, datetime]]]:
        """By the id of a segment, the holds of the offers that would replace it, soonest first."""
        is_confirming = Q(offer__state=Offer.State.CONFIRMING)
        rows = Hold.objects.filter(
            Q(state=Hold.State.HELD, offer__expires_at__gt=self._now) | is_confirming,
            offer__booking__in=self._records.bookings,
        ).exclude(flight__status__in=Flight.CLOSED)
        fields = ("offer", "offer__passenger_ids", "offer__made_by_kind")
        found = defaultdict(list)
        for segment_id, offer_id, whose, by, departs in rows.order_by(
            "flight__estimated_departs"
        ).values_list("offer__segments", *fields, "flight__estimated_departs"):
            found[segment_id].append((offer_id, whose, by, departs))
        return found

    @cached_property
    def _rules(self) -> Rules:
        return Rules.current()

    def _read(self, end: datetime) -> None:
        """Read the flights that could begin a journey before `end`, or finish one, with seats."""
        if end <= self._read_until:
            return
        if len(self._records.bookings) > 1:
            end = max(end, self._now + _LATEST_WAIT_ENDS)
        booked = [
            segment.flight for theirs in self._records.segments.values() for segment in theirs
        ]
        origins = {code for flight in booked for code in (flight.origin, flight.diverted_to)}
        destinations = {flight.destination for flight in booked}
        bookable = bookable_flights(self._now, self._rules).filter(seats_free__gt=0).order_by()
        first = Q(origin__in=origins, estimated_departs__lt=end)
        last = Q(destination__in=destinations, estimated_departs__lt=end + _TO_CONNECT)
        leads_on = Q(destination__in=bookable.filter(last).values("origin"))
        follows = Q(origin__in=bookable.filter(first).values("destination"))
        useful = first & (Q(destination__in=destinations) | leads_on) | last & follows
        flights = list(bulk.load(bookable.filter(useful)))
        self._free = holds.seats_by_cabin(flights, Hold.objects.filter(state__in=Hold.OUT))
        self._from, self._read_until = defaultdict(lambda: defaultdict(list)), end
        for flight in flights:
            if any(seats > 0 for seats in self._free[flight.pk].values()):
                self._from[flight.origin][flight.destination].append(flight)

    def _ways(self, journey: Journey) -> Iterator[list[Flight]]:
        """Yield the nonstop and one-stop itineraries, and those that replace just one flight."""
        own = [segment.flight for segment in journey.segments]
        for at, flight in enumerate(own):
            for other in self._from[flight.origin][flight.destination]:
                yield [*own[:at], other, *own[at + 1 :]]
        destination = journey.destination.code
        for stop, firsts in list(self._from[journey.origin.code].items()):
            for first in firsts:
                if stop == destination:
                    yield [first]
                else:
                    yield from ([first, second] for second in self._from[stop][destination])

    def _can_take(
        self, way: list[Flight], journey: Journey, seats: int, start: datetime, end: datetime
    ) -> bool:
        old, changed = what_changes(journey, way)
        new = way[changed]
        return (
            bool(old and new)
            and start <= new[0].estimated_departs < end
            and all(holds.best_cabin(self._free[one.pk], cabin_of(old), seats) for one in new)
            and not self._rules.why_not(journey, way, self._now)
        )
