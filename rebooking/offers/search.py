"""The search itself: judge the candidates, rank them, and keep the best few that differ."""

# MERGED: What a passenger asked for, and how far a trip is from it.

# MERGED: What a search answers.

# MERGED: The few hundred flights that are worth a look, out of however many there are. The
# MERGED: database narrows them roughly and `Rules` then judges exactly, so nothing here has to be
# MERGED: more than generous.

# MERGED: Why a search found nothing: each rule is lifted in turn, until there are seats.

# MERGED: Moving a broken journey together with the next one, when that leaves too soon for it.

# MERGED: Finding flights that could replace a journey.

import re
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, fields, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from django.db import connection
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Upper
from django.db.models.lookups import In
from django.utils import timezone

from rebooking.bookings import trips
from rebooking.bookings.trips import Journey
from rebooking.core import times
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.models import ActorKind
from rebooking.core.policy_travel import ANY_CARRIER
from rebooking.models import Booking, Cabin, Flight, Hold, Segment
from rebooking.models.bookings import cabin_of, cabins_up_to
from rebooking.models.offers import Difference, find_differences
from rebooking.offers import holds, itinerary_rules, quotes
from rebooking.offers.itinerary_rules import MAX_FLIGHTS, FlightLike, Rules, what_changes

_A_COMPROMISE_COSTS = timedelta(hours=4)
"""Another airport or a lower cabin comes first only if it gets them there this much sooner."""
_NEAR = timedelta(hours=24)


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


_NO_COUNT = "There are flights to {city}, but we have no recent count of their seats."


MIN_STAY = timedelta(hours=4)
_ABOUT_AS_LONG = timedelta(hours=6)
_OUTBOUNDS_TRIED = 3


class UnaccompaniedMinor(Refusal):
    code = "unaccompanied_minor"


@dataclass(frozen=True)
class _Way:
    flights: Sequence[FlightLike]
    old: list[Segment]
    cabins: dict[int, str]
    """For each new flight."""
    unmet: list[str]
    counts_as_arriving: datetime
    rank: tuple[object, ...]


def check_party(booking: Booking, actor: Actor) -> int:
    """How many travel together. Only staff choose flights for a child who travels alone."""
    alone = [passenger.unaccompanied for passenger in booking.party()]
    if any(alone) and actor.kind != ActorKind.STAFF:
        raise UnaccompaniedMinor(
            "A member of staff arranges flights for a child who travels alone."
        )
    return len(alone)


@dataclass(frozen=True)
class Option:
    """One way to make the whole journey, with room for the whole party."""

    flights: list[Flight]
    kept: list[Flight]
    """Those of the flights on which they already have seats."""
    marks: list[Difference]
    unmet: list[str]
    """The names of the wishes that it does not meet."""
    homeward: list[Flight] = field(default_factory=list)
    """The last of the flights, if it moves the next journey too."""

    @property
    def outbound(self) -> list[Flight]:
        return self.flights[: len(self.flights) - len(self.homeward)]

    @property
    def flight_ids(self) -> list[int]:
        return [flight.pk for flight in self.flights]

    @property
    def key(self) -> str:
        """For a form. `flight_ids` reads it back."""
        return "-".join(map(str, self.flight_ids))

    @property
    def departs(self) -> datetime:
        return self.flights[0].local_departs

    @property
    def arrives(self) -> datetime:
        return self.outbound[-1].local_arrives


@dataclass(frozen=True, kw_only=True)
class Preferences:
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

    def unmet(
        self, journey: Journey, flights: Sequence[FlightLike], *, is_lower: bool
    ) -> list[str]:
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

    def distance(self, flights: Sequence[FlightLike]) -> timedelta:
        """How far they are from the times that were asked for."""
        return max(self._off_by(flights).values(), default=timedelta(0))

    def in_words(self, name: str, journey: Journey) -> str:
        """A wish, to follow "a trip that"."""
        value = getattr(self, name)
        if isinstance(value, datetime):
            airport = journey.destination if name == "arrive_by" else journey.origin
            value = times.moment(value.astimezone(airport.zone))
        return _WORDS[name].format(value)

    def _off_by(self, flights: Sequence[FlightLike]) -> dict[str, timedelta]:
        departs, arrives = flights[0].estimated_departs, flights[-1].estimated_arrives
        gaps = {
            "leave_after": (self.leave_after or departs) - departs,
            "leave_before": departs - (self.leave_before or departs),
            "arrive_by": arrives - (self.arrive_by or arrives),
        }
        return {name: gap for name, gap in gaps.items() if gap > timedelta(0)}


@dataclass(frozen=True)
class SearchResult:
    journey: Journey
    wishes: Preferences
    options: list[Option]
    """Those that meet every wish, best first."""
    nearest: list[Option]
    """If none does, those that come closest."""

    @property
    def unmet(self) -> list[str]:
        """The wishes that the best on offer leaves unmet."""
        if self.options:
            return []
        return self.nearest[0].unmet if self.nearest else self.wishes.asked

    @property
    def met(self) -> list[str]:
        return [name for name in self.wishes.asked if name not in self.unmet]

    @property
    def sentence(self) -> str:
        """What to say when other trips have seats, but none is as they asked."""
        if self.options or not self.nearest:
            return ""
        asked = " and ".join(self.wishes.in_words(name, self.journey) for name in self.wishes.asked)
        return f"No trip with seats {asked}. These come nearest."


def find(
    booking: Booking, journey: Journey, wishes: Preferences, *, most: int, actor: Actor
) -> SearchResult:
    """Ways to make the journey as they wish or, failing that, the nearest. It holds nothing."""
    as_booked = candidates_for(booking, journey, actor)
    now = as_booked.now
    ways = _look(as_booked, wishes, wishes, most)
    if exact := [way for way in ways if not way.unmet]:
        return SearchResult(journey, wishes, _options(_best(exact, most)), [])
    if wishes.leave_after and wishes.leave_after - _NEAR > now:
        ways += _look(as_booked, Preferences(leave_after=wishes.leave_after - _NEAR), wishes, most)
    if wishes.asked and len(_best(ways, most)) < most:
        ways += _look(as_booked, Preferences(), wishes, most)
    return SearchResult(journey, wishes, [], _options(_best(ways, most)))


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

    def nonstops(self, wishes: Preferences) -> list[Sequence[FlightLike]]:
        flights = self._open.filter(self._leaving(wishes), self._landing(wishes))
        if wishes.flight_number is not None:
            flights = flights.filter(number=wishes.flight_number)
        return [[row] for row in _soonest(flights)]

    def connections(self, wishes: Preferences) -> list[Sequence[FlightLike]]:
        return [] if wishes.nonstop else [*self._pairs(wishes), *self._keeping_some(wishes)]

    def _pairs(self, wishes: Preferences) -> list[Sequence[FlightLike]]:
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

    def _stops(self, wishes: Preferences) -> set[str]:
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

    def _keeping_some(self, wishes: Preferences) -> Iterator[Sequence[FlightLike]]:
        """One new flight in place of part of a connecting journey, whose other seats they keep."""
        own: list[FlightLike] = [segment.flight for segment in self.journey.segments]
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
        return holds.unavailable_to(self.journey.segments[0].booking_id)

    @cached_property
    def _open(self) -> QuerySet[Flight]:
        flights = itinerary_rules.bookable_flights(self.now, self.rules)
        if (carriers := self.rules.carriers(self.journey)) is not None:
            # Given the bare column, SQLite reads all of an airline's flights through its index.
            # Given anything else, PostgreSQL expects next to none.
            carrier = Upper("carrier") if connection.vendor == "sqlite" else F("carrier")
            flights = flights.filter(In(carrier, sorted(carriers)))
        return flights.filter(holds.has_seats(self.party, self.cabins, self.seats_out))

    def _leaving(self, wishes: Preferences) -> Q:
        booked = self.journey.origin.code
        airports = self._airports(booked, wishes.origin, wishes)
        ready = (self.rules.earliest_departure(self.journey, each, self.now) for each in airports)
        earliest = max(min(ready, default=self.now), wishes.leave_after or self.now)
        leaving = Q(origin__in=airports, estimated_departs__gte=earliest)
        for latest in filter(None, [wishes.leave_before, wishes.arrive_by, self.leave_by]):
            leaving &= Q(estimated_departs__lte=latest)
        return leaving

    def _landing(self, wishes: Preferences) -> Q:
        booked = self.journey.destination.code
        landing = Q(destination__in=self._airports(booked, wishes.destination, wishes))
        following = self.journey.following
        for latest in filter(None, [wishes.arrive_by, following and following.estimated_departs]):
            landing &= Q(estimated_arrives__lte=latest)
        return landing

    def _airports(self, booked: str, wished: str | None, wishes: Preferences) -> frozenset[str]:
        airports = frozenset([booked]) if wishes.same_airports else self._around(booked)
        return airports & {wished} if wished else airports

    def _around(self, airport: str) -> frozenset[str]:
        return self.rules.transfers.around(airport)


def candidates_for(booking: Booking, journey: Journey, actor: Actor) -> Candidates:
    party, rules, now = check_party(booking, actor), Rules.current(), timezone.now()
    is_bound = not journey.is_broken and actor.kind != ActorKind.STAFF
    leave_by = quotes.for_change(booking, journey).leave_by if is_bound else None
    return Candidates(journey, rules, party, now, [journey.cabin], leave_by)


def best(candidates: Candidates, wishes: Preferences, *, most: int) -> list[Option]:
    """Only ways that meet every wish."""
    ways = _look(candidates, wishes, wishes, most)
    return _options(_best([way for way in ways if not way.unmet], most))


def _look(as_booked: Candidates, among: Preferences, wishes: Preferences, most: int) -> list[_Way]:
    """Compromises are sought apart, or a busy airport nearby would crowd out the booked one."""
    journey, around = as_booked.journey, as_booked.rules.transfers.around
    passes = [(as_booked, replace(among, same_airports=True), timedelta(0))]
    cabins = as_booked.cabins if among.same_cabin else cabins_up_to(journey.cabin)
    has_nearby = len(around(journey.origin.code)) + len(around(journey.destination.code)) > 2
    if len(cabins) > 1:
        passes.append((replace(as_booked, cabins=cabins), among, _A_COMPROMISE_COSTS))
    elif has_nearby and not among.same_airports:
        passes.append((as_booked, among, _A_COMPROMISE_COSTS))
    ways: list[_Way] = []
    for candidates, sought, handicap in passes:
        for paths in (candidates.nonstops, candidates.connections):
            leading = _best([way for way in ways if not way.unmet], most)
            # Once there are enough, only what could beat the last of them is worth looking for.
            to_beat = leading[-1].counts_as_arriving - handicap if len(leading) == most else None
            by = min(filter(None, [to_beat, sought.arrive_by]), default=None)
            ways += _ways(candidates, paths(replace(sought, arrive_by=by)), wishes)
    return ways


def _ways(
    candidates: Candidates, paths: list[Sequence[FlightLike]], wishes: Preferences
) -> list[_Way]:
    journey, rules = candidates.journey, candidates.rules
    paths = [
        path
        for path in paths
        if not rules.why_not(journey, path, candidates.now)
        and path[0].estimated_departs <= (candidates.leave_by or path[0].estimated_departs)
    ]
    if not paths:
        return []
    free = holds.free_seats(
        (hop for path in paths for hop in path if isinstance(hop, Row)),
        for_booking=journey.segments[0].booking_id,
    )
    ways = []
    for path in paths:
        old, new = what_changes(journey, path)
        booked = cabin_of(old)
        cabins = {
            hop.pk: cabin
            for hop in path[new]
            if (cabin := holds.best_cabin(free[hop.pk], booked, candidates.party))
        }
        if len(cabins) == len(path[new]):
            ways.append(_ranked(journey, path, old, cabins, wishes))
    return ways


def _ranked(
    journey: Journey,
    path: Sequence[FlightLike],
    old: list[Segment],
    cabins: dict[int, str],
    wishes: Preferences,
) -> _Way:
    first, last = path[0], path[-1]
    is_lower = set(cabins.values()) != {cabin_of(old)}
    unmet = wishes.unmet(journey, path, is_lower=is_lower)
    compromises = (
        is_lower,
        first.origin != journey.origin.code,
        last.destination != journey.destination.code,
    )
    counts_as_arriving = last.estimated_arrives + sum(compromises) * _A_COMPROMISE_COSTS
    rank = (
        len(unmet),
        wishes.distance(path),
        counts_as_arriving,
        len(path) + len(cabins),
        sum(hop.carrier not in journey.booked_with for hop in path),
        last.estimated_arrives - first.estimated_departs,
    )
    return _Way(path, old, cabins, unmet, counts_as_arriving, rank)


def _best(ways: list[_Way], most: int) -> list[_Way]:
    """No two share a new flight: six ways of feeding one flight are hardly six choices."""
    chosen: list[_Way] = []
    used: set[int] = set()
    for way in sorted(ways, key=lambda way: way.rank):
        if len(chosen) < most and used.isdisjoint(way.cabins):
            chosen.append(way)
            used.update(way.cabins)
    return chosen


def _options(ways: list[_Way]) -> list[Option]:
    flights = Flight.objects.in_bulk({hop.pk for way in ways for hop in way.flights})
    return [
        Option(
            flights=[flights[hop.pk] for hop in way.flights],
            kept=[flights[hop.pk] for hop in way.flights if hop.pk not in way.cabins],
            marks=find_differences(
                way.old, [(flights[pk], cabin) for pk, cabin in way.cabins.items()]
            ),
            unmet=way.unmet,
        )
        for way in ways
    ]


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


def flight_ids(key: str) -> list[int]:
    ids = key.split("-", MAX_FLIGHTS)
    if len(ids) > MAX_FLIGHTS or not all(re.fullmatch("[0-9]{1,15}", each) for each in ids):
        raise Invalid("That is not one of the choices.")
    return [int(each) for each in ids]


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


def _soonest(flights: QuerySet[Flight]) -> list[Row]:
    return _rows(flights.order_by("estimated_arrives", "pk")[:_SOONEST])


def _rows(flights: QuerySet[Flight]) -> list[Row]:
    return list(map(Row._make, flights.values_list(*Row._fields)))


def return_is_in_the_way(booking: Booking, found: SearchResult, *, actor: Actor) -> bool:
    """Whether what they asked for has seats, but lands too late for their next flight."""
    if found.options or found.journey.following is None:
        return False
    alone = candidates_for(booking, replace(found.journey, following=None), actor)
    if best(alone, found.wishes, most=1):
        return True
    return not found.nearest and bool(best(alone, Preferences(), most=1))


def why_not(booking: Booking, found: SearchResult, *, actor: Actor) -> str:
    """Why nothing is as they asked, in words for the passenger or for staff."""
    journey = found.journey
    city = journey.destination.city
    if found.options:
        return ""
    if journey.following and return_is_in_the_way(booking, found, actor=actor):
        flight = journey.following
        those = "that suit" if found.nearest else f"to {city} that have seats"
        return (
            f"The flights {those} arrive too late for the next flight on this booking, "
            f"{flight.code} from {flight.origin} on {times.moment(flight.local_departs)}."
        )
    if found.nearest:
        return found.sentence
    for candidates, reason in _with_one_rule_lifted(candidates_for(booking, journey, actor)):
        if best(candidates, Preferences(), most=1):
            return reason.format(city=city)
    uncounted = Flight.objects.filter(
        origin=journey.origin.code,
        destination=journey.destination.code,
        estimated_departs__gt=timezone.now(),
        seats_counted=False,
    )
    if uncounted.exclude(status=Flight.Status.CANCELLED).exists():
        return _NO_COUNT.format(city=city)
    return f"No flight to {city} has seats just now."


def _with_one_rule_lifted(usual: Candidates) -> Iterator[tuple[Candidates, str]]:
    journey, rules = usual.journey, usual.rules
    if rules.counted_since:
        yield replace(usual, rules=replace(rules, counted_since=None)), _NO_COUNT
    if usual.leave_by:
        yield (
            replace(usual, leave_by=None),
            "The flights to {city} that have seats leave after the last day of the waiver.",
        )
    if usual.party > 1:
        yield (
            replace(usual, party=1),
            f"Flights to {{city}} have seats, but none has {usual.party} in one cabin. "
            "Our staff can look at splitting the party.",
        )
    if journey.cabin != Cabin.FIRST:
        upgraded = [copy(segment) for segment in journey.segments]
        for segment in upgraded:
            segment.cabin = Cabin.FIRST
        yield (
            replace(usual, journey=replace(journey, segments=upgraded), cabins=[Cabin.FIRST]),
            "The only seats to {city} are in a higher cabin than the one booked.",
        )
    if rules.carriers(journey) is not None:
        yield (
            replace(usual, rules=replace(rules, listed=frozenset([ANY_CARRIER]))),
            "The only seats to {city} are on other airlines, which we cannot book here.",
        )


def with_return(booking: Booking, found: SearchResult, *, actor: Actor) -> list[Option]:
    """The best outbound, with a return that keeps the length of the stay and with the soonest.

    The return was not disrupted, so it keeps its cabin and its airports.
    """
    journey = found.journey
    if (back := trips.movable_return(journey, trips.journeys_of(booking))) is None:
        return []
    alone = candidates_for(booking, replace(journey, following=None), actor)
    outbounds = best(alone, found.wishes, most=_OUTBOUNDS_TRIED)
    if not (outbounds or found.nearest):
        outbounds = best(alone, Preferences(), most=_OUTBOUNDS_TRIED)
    stay = back.segments[0].promised_departure - journey.segments[-1].promised_arrival
    shortest = min(stay, MIN_STAY)
    for outbound in outbounds:
        last = outbound.flights[-1]
        homeward = replace(alone, journey=replace(back, previous=last), cabins=[back.cabin])
        options = {}
        for length in (max(stay - _ABOUT_AS_LONG, shortest), shortest):
            earliest = last.estimated_arrives + length
            wishes = Preferences(leave_after=earliest, same_airports=True, same_cabin=True)
            for home in best(homeward, wishes, most=1):
                both = _joined(outbound, home)
                options[both.key] = both
        if short_enough := [both for both in options.values() if len(both.flights) <= MAX_FLIGHTS]:
            return short_enough
    return []


def _joined(outbound: Option, home: Option) -> Option:
    return Option(
        flights=[*outbound.flights, *home.flights],
        kept=[*outbound.kept, *home.kept],
        marks=list(dict.fromkeys([*outbound.marks, *home.marks])),
        unmet=[],
        homeward=home.flights,
    )
