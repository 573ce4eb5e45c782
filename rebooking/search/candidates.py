"""The few hundred flights that are worth a look, out of however many there are.

The database narrows them roughly and `Rules` then judges exactly, so nothing here has to be more
than generous.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from django.db.models import DateTimeField, Exists, F, Func, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Coalesce, Upper
from django.db.models.lookups import In

from rebooking import holds
from rebooking.models import Flight
from rebooking.search.rules import CHECK_IN_CLOSES, Hop, Rules
from rebooking.search.wishes import Wishes
from rebooking.trips import Journey

_SOONEST = 25
"""How many arrivals of each sort are looked at."""
_LONGEST_FLIGHT = timedelta(hours=20)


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


class _Earlier(Func):
    """A time less some seconds. Django's own arithmetic calls Python for each row on SQLite."""

    output_field = DateTimeField()
    template = "(%(expressions)s * INTERVAL '1 second')"
    arg_joiner = " - "

    def __init__(self, time: OuterRef, by: timedelta) -> None:
        super().__init__(time, Value(int(by.total_seconds())))

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        template = "datetime(%(expressions)s || ' seconds')"
        return self.as_sql(compiler, connection, template=template, arg_joiner=", -", **extra)


def flying(now: datetime) -> QuerySet[Flight]:
    """Flights with a known time, for which check-in is still open."""
    has_a_time = Q(estimated_departs__gt=F("departs")) | Q(estimated_departs__lt=F("departs"))
    return Flight.objects.filter(
        Q(status=Flight.Status.SCHEDULED) | Q(has_a_time, status=Flight.Status.DELAYED),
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

    def paths(self, wishes: Wishes) -> Iterator[Sequence[Hop]]:
        """Lists of flights that might make the journey, in five queries at most."""
        nonstops = self._open.filter(self._leaving(wishes), self._landing(wishes))
        yield from ([row] for row in _soonest(_numbered(nonstops, wishes)))
        if not wishes.nonstop:
            yield from self._connecting(wishes)
            yield from self._keeping_some(wishes)

    def _connecting(self, wishes: Wishes) -> Iterator[Sequence[Hop]]:
        transfers = self.rules.transfers
        spans = [transfers.usual, *transfers.by_airport.values()]
        least, most = min(span[0] for span in spans), max(span[1] for span in spans)
        firsts = self._open.filter(self._leaving(wishes))
        # While a storm keeps the origin shut, nothing that leaves a hub is worth a look.
        opens = firsts.order_by("estimated_departs").values_list("estimated_departs").first()
        if opens is None:
            return
        departure = OuterRef("estimated_departs")
        # Disguising the arrival makes SQLite look up the route, not all that lands at the hub.
        feeders = firsts.alias(lands=Coalesce("estimated_arrives", "arrives")).filter(
            destination=OuterRef("origin"),
            estimated_departs__gt=_Earlier(departure, most + _LONGEST_FLIGHT),
            estimated_departs__lt=departure,
            lands__gte=_Earlier(departure, most),
            lands__lt=_Earlier(departure, least - timedelta(seconds=1)),
        )
        is_fed = Q(Exists(feeders))
        if (number := wishes.flight_number) is not None:
            its_stops = Flight.objects.filter(self._leaving(wishes), number=number)
            is_first = Q(origin__in=its_stops.values("destination")) & Exists(
                _numbered(feeders, wishes)
            )
            is_fed = Q(number=number) & is_fed | is_first
        ends = self._around(self.journey.origin.code) | self._around(self.journey.destination.code)
        seconds = _soonest(
            self._open.filter(
                self._landing(wishes),
                ~Q(origin__in=ends),
                is_fed,
                estimated_arrives__gt=opens[0] + least,
                estimated_departs__gt=opens[0] + least,
            )
        )
        if not seconds:
            return
        onward = defaultdict(list)
        for second in seconds:
            onward[second.origin].append(second)
        times = [second.estimated_departs for second in seconds]
        in_time = (min(times) - most, max(times) - least)
        for first in _rows(firsts.filter(destination__in=onward, estimated_arrives__range=in_time)):
            for second in onward[first.destination]:
                if self.rules.connects(first, second):
                    yield [first, second]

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
    def _open(self) -> QuerySet[Flight]:
        flights = flying(self.now)
        if (carriers := self.rules.carriers(self.journey)) is not None:
            # Given the bare column, SQLite reads all of an airline's flights through its index.
            flights = flights.filter(In(Upper("carrier"), sorted(carriers)))
        out = holds.out_to_others(self.journey.segments[0].booking_id)
        return flights.filter(holds.has_seats(self.party, self.cabins, out))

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


def _numbered(flights: QuerySet[Flight], wishes: Wishes) -> QuerySet[Flight]:
    number = wishes.flight_number
    return flights if number is None else flights.filter(number=number)


def _soonest(flights: QuerySet[Flight]) -> list[Row]:
    return _rows(flights.order_by("estimated_arrives", "pk")[:_SOONEST])


def _rows(flights: QuerySet[Flight]) -> list[Row]:
    return list(map(Row._make, flights.values_list(*Row._fields)))
