"""The few hundred flights that are worth a look, out of however many there are.

The database narrows them roughly and `Rules` then judges exactly, so nothing here has to be more
than generous.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from django.db import connection
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Upper
from django.db.models.lookups import In

from rebooking.bookings.trips import Journey
from rebooking.models import Flight, Hold
from rebooking.offers import holds
from rebooking.offers.itinerary_rules import CHECK_IN_CLOSES, Hop, Rules
from rebooking.offers.wishes import Wishes

_SOONEST = 30
_SOONEST_PAIRS = 80
"""How many nonstops and connections are looked at, those that arrive first."""

# The ORM cannot join a table to itself on times. Neither planner can tell how few flights have
# seats, so each is held to an order in which a flight's seats are counted once.
_PAIRS = {
    "postgresql": """
        WITH a AS MATERIALIZED ({firsts}), b AS MATERIALIZED (
            SELECT * FROM ({seconds}) every
            WHERE estimated_departs >= (SELECT min(estimated_arrives) FROM a)
        )
        SELECT a.id, b.id FROM a JOIN b ON b.origin = a.destination
        WHERE b.estimated_departs BETWEEN a.estimated_arrives + %s * INTERVAL '1 second'
            AND a.estimated_arrives + %s * INTERVAL '1 second'
    """,
    "sqlite": """
        SELECT a.id, b.id FROM ({firsts}) a CROSS JOIN ({seconds}) b
        WHERE b.origin = a.destination
            AND b.estimated_departs BETWEEN datetime(a.estimated_arrives, %s || ' seconds')
            AND datetime(a.estimated_arrives, %s || ' seconds')
    """,
}
_SOONEST_FIRST = f"ORDER BY b.estimated_arrives, a.estimated_departs DESC LIMIT {_SOONEST_PAIRS}"
_JOINED = ("id", "number", "origin", "destination", "estimated_departs", "estimated_arrives")


class Row(NamedTuple):
    """Several times cheaper to load than a Flight."""

    pk: int
    carrier: str
    number: int
    origin: str
    destination: str
    estimated_departs: datetime
    estimated_arrives: datetime
    seats_free: int
    seats_premium: int
    seats_business: int
    seats_first: int


def flying(now: datetime, rules: Rules) -> QuerySet[Flight]:
    """Flights with a known time and a recent seat count, for which check-in is still open."""
    is_counted = Q(counted_at__gte=rules.counted_since) if rules.counted_since else Q()
    has_a_time = ~Q(estimated_departs=F("departs"), estimated_arrives=F("arrives"))
    return Flight.objects.filter(
        Q(status=Flight.Status.SCHEDULED) | Q(has_a_time, status=Flight.Status.DELAYED),
        is_counted,
        estimated_departs__gt=now + CHECK_IN_CLOSES,
    )


@dataclass(frozen=True)
class Candidates:
    journey: Journey
    rules: Rules
    party: int
    now: datetime
    cabins: list[str]
    """Those in which the party would sit."""
    leave_by: datetime | None
    """Where a waiver makes the change free only until then."""

    def nonstops(self, wishes: Wishes) -> list[Sequence[Hop]]:
        flights = self._open.filter(self._leaving(wishes), self._landing(wishes))
        if wishes.flight_number is not None:
            flights = flights.filter(number=wishes.flight_number)
        return [[row] for row in _soonest(flights)]

    def connections(self, wishes: Wishes) -> list[Sequence[Hop]]:
        return [] if wishes.nonstop else [*self._pairs(wishes), *self._keeping_some(wishes)]

    def _pairs(self, wishes: Wishes) -> list[Sequence[Hop]]:
        transfers = self.rules.transfers
        spans = [transfers.usual, *transfers.by_airport.values()]
        least, most = min(span[0] for span in spans), max(span[1] for span in spans)
        if not (stops := self._stops(wishes)):
            return []
        firsts = self._open.filter(self._leaving(wishes), destination__in=stops)
        seconds = self._open.filter(self._landing(wishes))
        first_sql, first_values = firsts.values(*_JOINED).query.sql_with_params()
        second_sql, second_values = seconds.values(*_JOINED).query.sql_with_params()
        numbers = [] if wishes.flight_number is None else [wishes.flight_number]
        joined = _PAIRS[connection.vendor].format(firsts=first_sql, seconds=second_sql)
        numbered = "AND %s IN (a.number, b.number)" if numbers else ""
        statement = f"{joined} {numbered} {_SOONEST_FIRST}"
        waits = [int(least.total_seconds()), int(most.total_seconds()) + 1]
        with connection.cursor() as cursor:
            cursor.execute(statement, [*first_values, *second_values, *waits, *numbers])
            pairs = cursor.fetchall()
        found = Flight.objects.filter(pk__in={pk for pair in pairs for pk in pair})
        rows = {row.pk: row for row in _rows(found)}
        return [[rows[first], rows[second]] for first, second in pairs]

    def _stops(self, wishes: Wishes) -> set[str]:
        """Where a connection could be made. Counting seats to anywhere else would be wasted."""
        ends = self._around(self.journey.origin.code) | self._around(self.journey.destination.code)
        if not (
            self._airports(self.journey.origin.code, wishes.origin, wishes)
            and self._airports(self.journey.destination.code, wishes.destination, wishes)
        ):
            return set()  # They named an airport that is not near.
        onward = Flight.objects.filter(self._landing(wishes)).values_list("origin", flat=True)
        if (number := wishes.flight_number) is None:
            return set(onward.distinct()) - ends
        outward = Flight.objects.filter(self._leaving(wishes)).values_list("destination", flat=True)
        return (
            set(onward.filter(number=number).union(outward.filter(number=number), all=True)) - ends
        )

    def _keeping_some(self, wishes: Wishes) -> Iterator[Sequence[Hop]]:
        """One new flight in place of part of a connecting journey, whose other seats they keep."""
        own: list[Hop] = [segment.flight for segment in self.journey.segments]
        if len(own) == 1:
            return
        starts = {flight.origin: at for at, flight in enumerate(own) if at}
        ends = {flight.destination: at for at, flight in enumerate(own[:-1])}
        leaves, lands = Q(), Q()
        for before, after in pairwise(own):
            least, most = self.rules.transfers.connection(after.origin)
            landed, due = before.estimated_arrives, after.estimated_departs
            leaves |= Q(
                origin=after.origin, estimated_departs__range=(landed + least, landed + most)
            )
            lands |= Q(destination=after.origin, estimated_arrives__range=(due - most, due - least))
        fits = leaves & (lands | self._landing(wishes)) | self._leaving(wishes) & lands
        for row in _soonest(self._open.filter(fits)):
            start, end = starts.get(row.origin, 0), ends.get(row.destination, len(own))
            yield [*own[:start], row, *own[end + 1 :]]

    @cached_property
    def seats_out(self) -> QuerySet[Hold]:
        return holds.out_to_others(self.journey.segments[0].booking_id)

    @cached_property
    def _open(self) -> QuerySet[Flight]:
        flights = flying(self.now, self.rules)
        if (carriers := self.rules.carriers(self.journey)) is not None:
            # Given the bare column, SQLite reads all of an airline's flights through its index.
            # Given anything else, PostgreSQL expects next to none.
            carrier = Upper("carrier") if connection.vendor == "sqlite" else F("carrier")
            flights = flights.filter(In(carrier, sorted(carriers)))
        return flights.filter(holds.has_seats(self.party, self.cabins, self.seats_out))

    def _leaving(self, wishes: Wishes) -> Q:
        booked = self.journey.origin.code
        airports = self._airports(booked, wishes.origin, wishes)
        ready = (self.rules.earliest_departure(self.journey, each, self.now) for each in airports)
        earliest = max(min(ready, default=self.now), wishes.leave_after or self.now)
        leaving = Q(origin__in=airports, estimated_departs__gte=earliest)
        for latest in filter(None, [wishes.leave_before, wishes.arrive_by, self.leave_by]):
            leaving &= Q(estimated_departs__lte=latest)
        return leaving

    def _landing(self, wishes: Wishes) -> Q:
        booked = self.journey.destination.code
        landing = Q(destination__in=self._airports(booked, wishes.destination, wishes))
        following = self.journey.following
        for latest in filter(None, [wishes.arrive_by, following and following.estimated_departs]):
            landing &= Q(estimated_arrives__lte=latest)
        return landing

    def _airports(self, booked: str, wished: str | None, wishes: Wishes) -> frozenset[str]:
        airports = frozenset([booked]) if wishes.same_airports else self._around(booked)
        return airports & {wished} if wished else airports

    def _around(self, airport: str) -> frozenset[str]:
        return self.rules.transfers.around(airport)


def _soonest(flights: QuerySet[Flight]) -> list[Row]:
    return _rows(flights.order_by("estimated_arrives", "pk")[:_SOONEST])


def _rows(flights: QuerySet[Flight]) -> list[Row]:
    return list(map(Row._make, flights.values_list(*Row._fields)))
