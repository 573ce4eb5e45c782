"""Searching for flights that could replace a journey. A search holds no seats.

`Candidates` asks the database for a few hundred plausible flights. `find` judges them exactly with
`Rules`, ranks them and keeps the best few. `why_not` explains an empty result, and `with_return`
moves the return too. `divisions` looks for two itineraries where one is not enough.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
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

from rebooking.bookings import parties, trips
from rebooking.bookings.trips import Journey
from rebooking.core import times
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.models import ActorKind
from rebooking.core.phrases import phrase
from rebooking.core.policy import DIVIDE_PARTIES
from rebooking.core.policy_travel import ANY_CARRIER
from rebooking.models import Booking, Cabin, Flight, Hold, Passenger, Segment
from rebooking.models.bookings import cabin_of
from rebooking.models.flights import cabins_up_to, parse_codes
from rebooking.models.offers import Difference, find_differences
from rebooking.offers import holds, itinerary_rules, quotes
from rebooking.offers.itinerary_rules import MAX_FLIGHTS, FlightLike, Rules, what_changes

_COMPROMISE_PENALTY = timedelta(hours=4)
"""Another airport or a lower cabin ranks first only if it arrives this much sooner."""
_NEAR = timedelta(hours=24)
"""If nothing leaves late enough, look this far before the time that was asked for."""


_SOONEST = 30
_SOONEST_PAIRS = 80
"""How many nonstops, and how many connections, are considered: those that arrive first."""

# Raw SQL, since the ORM cannot join a table to itself on times. Neither query planner can tell how
# few flights have seats, so each query forces an order in which a flight's seats are counted once.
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
_CODESHARES = Flight.objects.filter(operator_flight__isnull=False)
_JOINED = ("id", "origin", "destination", "estimated_departs", "estimated_arrives")


_NO_COUNT = phrase("There are flights to {city}, but we have no recent count of their seats.")
_NOT_TOGETHER = phrase(
    "Flights to {city} have seats, but none has {seats} in one cabin, "
    "so the party cannot fly together."
)
_STAFF_DIVIDE = phrase(
    "Flights to {city} have seats, but none has {seats} in one cabin. "
    "Our staff can look at splitting the party."
)
_SUITABLE_TOO_LATE = phrase(
    "The flights that suit arrive too late for the next flight on this booking, "
    "{flight} from {airport} on {time}."
)
_ALL_TOO_LATE = phrase(
    "The flights to {city} that have seats arrive too late for the next flight on this booking, "
    "{flight} from {airport} on {time}."
)


MIN_STAY = timedelta(hours=4)
_ABOUT_AS_LONG = timedelta(hours=6)
_OUTBOUNDS_TRIED = 3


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


class UnaccompaniedMinor(Refusal):
    code = "unaccompanied_minor"


@dataclass(frozen=True, kw_only=True)
class Preferences:
    """What the passenger asked for. A field left at its default means no preference."""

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
        """The names of the fields that are set."""
        values = ((field.name, getattr(self, field.name)) for field in fields(self))
        return [name for name, value in values if value is not None and value is not False]

    def unmet(
        self, journey: Journey, flights: Sequence[FlightLike], *, is_lower: bool
    ) -> list[str]:
        """Return the names of the preferences that these flights do not meet."""
        if not self.asked:
            return []
        first, last, number = flights[0], flights[-1], self.flight_number
        as_booked = (journey.origin.code, journey.destination.code)
        missed = {
            **dict.fromkeys(self._off_by(flights), True),
            "flight_number": number is not None and number not in _numbers(flights),
            "origin": first.origin != self.origin,
            "destination": last.destination != self.destination,
            "nonstop": len(flights) > 1,
            "same_airports": (first.origin, last.destination) != as_booked,
            "same_cabin": is_lower,
        }
        return [name for name in self.asked if missed.get(name)]

    def distance(self, flights: Sequence[FlightLike]) -> timedelta:
        """Return how far the flights are from the times that were asked for."""
        gaps = self._off_by(flights) if self.asked else {}
        return max(gaps.values(), default=timedelta(0))

    def in_words(self, name: str, journey: Journey) -> str:
        """Describe one preference, as words to follow "a trip that"."""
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
class Option:
    """A way to make a journey: one itinerary, that and a new return, or two for a divided party.

    To show it, list each of its `parts`. `itinerary_offers.offer_options` offers it by its `key`.
    """

    flights: list[Flight]
    """In order, unless it divides the party."""
    kept: list[Flight]
    """Those of its flights that they are already booked on."""
    marks: list[Difference]
    unmet: list[str]
    """The names of the preferences that it does not meet."""
    passengers: list[Passenger] = field(default_factory=list)
    is_for_all: bool = True
    """Whether its passengers are everyone on the booking."""
    room: int = 0
    """The seats that are free on its fullest new flight, in the cabin that it would use."""
    penalty: timedelta = timedelta(0)
    """How much later it counts as arriving, for another airport or a lower cabin."""
    homeward: list[Flight] = field(default_factory=list)
    """Its flights for the next journey, if it moves that too. They are the last of `flights`."""
    divided: list["Option"] = field(default_factory=list)
    """If it divides its passengers, an option for each part. The first arrives first."""

    @property
    def parts(self) -> list["Option"]:
        """Who is on which flights: one option for each set of passengers who fly together."""
        return self.divided or [self]

    @property
    def outbound(self) -> list[Flight]:
        return self.flights[: len(self.flights) - len(self.homeward)]

    @property
    def flight_ids(self) -> list[int]:
        return [flight.pk for flight in self.flights]

    @property
    def key(self) -> str:
        """A form value, such as 12-15, or 12p1.2_13p3 with the ids of each part's passengers."""
        if self.divided:
            return "_".join(part.key for part in self.divided)
        flights = "-".join(map(str, self.flight_ids))
        whose = ".".join(str(passenger.pk) for passenger in self.passengers)
        return flights if self.is_for_all else f"{flights}p{whose}"

    @property
    def departs(self) -> datetime:
        """When the first of its passengers leaves."""
        return min(part.flights[0].local_departs for part in self.parts)

    @property
    def arrives(self) -> datetime:
        """When the last of its passengers arrives."""
        return self.parts[-1].outbound[-1].local_arrives


@dataclass(frozen=True)
class SearchResult:
    """The outcome of a search for one journey."""

    journey: Journey
    preferences: Preferences
    options: list[Option]
    """The options that meet every preference, best first."""
    nearest: list[Option]
    """If there are no such options, those that come closest."""

    @property
    def unmet(self) -> list[str]:
        """The names of the preferences that the best result does not meet."""
        if self.options:
            return []
        return self.nearest[0].unmet if self.nearest else self.preferences.asked

    @property
    def met(self) -> list[str]:
        return [name for name in self.preferences.asked if name not in self.unmet]

    @property
    def sentence(self) -> str:
        """What to say when some trips have seats, but none meets the preferences."""
        if self.options or not self.nearest:
            return ""
        asked = " and ".join(
            self.preferences.in_words(name, self.journey) for name in self.preferences.asked
        )
        return f"No trip with seats {asked}. These come nearest."


class Row(NamedTuple):
    """The fields of a flight that search needs. Several times cheaper to load than a `Flight`."""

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
    operator_flight_id: int | None
    shared_codes: str

    @property
    def aircraft_id(self) -> int:
        return self.operator_flight_id or self.pk


@dataclass(frozen=True)
class Candidates:
    """Database queries for the flights that might suit one journey.

    They may return too much, since `Rules` then judges each result exactly.
    """

    journey: Journey
    rules: Rules
    seats: int
    now: datetime
    cabins: list[str]
    """The cabins that the party could sit in."""
    leave_by: datetime | None
    """The latest departure, if the change is free only under a waiver."""
    has_codeshares: bool = field(default_factory=_CODESHARES.exists)
    """Whether the desk has any. Choosing among their numbers makes a search a fifth slower."""
    beside: Option | None = None
    """The other part's itinerary in a division. Both keep the same flights and share no new one."""

    def might_arrive(self, wanted: Preferences) -> bool:
        """Whether any flight with seats lands as wanted, or they could keep their last flight."""
        own = self.journey.segments
        arrives = own[-1].flight.estimated_arrives
        if len(own) > 1 and arrives <= (wanted.arrive_by or arrives):
            return True
        either = replace(self, cabins=cabins_up_to(self.journey.cabin))
        return either._open.filter(self._landing(wanted)).exists()

    def nonstops(self, wanted: Preferences) -> list[Sequence[FlightLike]]:
        flights = self._open_for(wanted).filter(self._leaving(wanted), self._landing(wanted))
        if wanted.flight_number is not None:
            flights = flights.filter(_sold_as(wanted.flight_number))
        return [[row] for row in _soonest(flights)]

    def connections(self, wanted: Preferences) -> list[Sequence[FlightLike]]:
        return [] if wanted.nonstop else [*self._pairs(wanted), *self._keeping_some(wanted)]

    def _pairs(self, wanted: Preferences) -> list[Sequence[FlightLike]]:
        transfers = self.rules.transfers
        spans = [transfers.usual, *transfers.by_airport.values()]
        least, most = min(span[0] for span in spans), max(span[1] for span in spans)
        if not (stops := self._stops(wanted)):
            return []
        firsts = self._open_for(wanted).filter(self._leaving(wanted), destination__in=stops)
        seconds = self._open_for(wanted).filter(self._landing(wanted))
        asked = {} if (number := wanted.flight_number) is None else {"asked": _sold_as(number)}
        first_sql, first_values = firsts.values(*_JOINED, **asked).query.sql_with_params()
        second_sql, second_values = seconds.values(*_JOINED, **asked).query.sql_with_params()
        joined = _PAIRS[connection.vendor].format(firsts=first_sql, seconds=second_sql)
        numbered = "AND (a.asked OR b.asked)" if asked else ""
        statement = f"{joined} {numbered} {_SOONEST_FIRST}"
        waits = [int(least.total_seconds()), int(most.total_seconds()) + 1]
        with connection.cursor() as cursor:
            cursor.execute(statement, [*first_values, *second_values, *waits])
            pairs = cursor.fetchall()
        found = Flight.objects.filter(pk__in={pk for pair in pairs for pk in pair})
        rows = {row.pk: row for row in _rows(found)}
        return [[rows[first], rows[second]] for first, second in pairs]

    def _stops(self, wanted: Preferences) -> set[str]:
        """Return the airports worth connecting at, to avoid counting seats elsewhere."""
        ends = self._around(self.journey.origin.code) | self._around(self.journey.destination.code)
        if not (
            self._airports(self.journey.origin.code, wanted.origin, wanted)
            and self._airports(self.journey.destination.code, wanted.destination, wanted)
        ):
            return set()  # They named an airport that is not near.
        onward = Flight.objects.filter(self._landing(wanted)).values_list("origin", flat=True)
        if (number := wanted.flight_number) is None:
            return set(onward.distinct()) - ends
        outward = Flight.objects.filter(self._leaving(wanted)).values_list("destination", flat=True)
        return (
            set(onward.filter(number=number).union(outward.filter(number=number), all=True)) - ends
        )

    def _keeping_some(self, wanted: Preferences) -> Iterator[Sequence[FlightLike]]:
        """Yield itineraries that replace part of a connecting journey with one new flight."""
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
        fits = leaves & (lands | self._landing(wanted)) | self._leaving(wanted) & lands
        for row in _soonest(self._open_for(wanted).filter(fits)):
            start, end = starts.get(row.origin, 0), ends.get(row.destination, len(own))
            yield [*own[:start], row, *own[end + 1 :]]

    @cached_property
    def seats_out(self) -> QuerySet[Hold]:
        return holds.unavailable_to(self.journey.segments[0].booking_id)

    def _open_for(self, wanted: Preferences) -> QuerySet[Flight]:
        if not self.has_codeshares:
            return self._open
        return self._open.filter(self.rules.numbers_to_book(self.journey, wanted.flight_number))

    @cached_property
    def _open(self) -> QuerySet[Flight]:
        flights = itinerary_rules.bookable_flights(self.now, self.rules)
        if self.beside:
            theirs = [flight.aircraft_id for flight in self.beside.flights]
            flights = flights.exclude(pk__in=theirs).exclude(operator_flight__in=theirs)
        if (carriers := self.rules.carriers(self.journey)) is not None:
            # On the bare column, SQLite would scan all of an airline's flights through its index.
            # On an expression, PostgreSQL would expect almost no rows.
            carrier = Upper("carrier") if connection.vendor == "sqlite" else F("carrier")
            flights = flights.filter(In(carrier, sorted(carriers)))
        has_seats = holds.has_seats(
            self.seats, self.cabins, self.seats_out, has_codeshares=self.has_codeshares
        )
        return flights.filter(has_seats)

    def _leaving(self, wanted: Preferences) -> Q:
        booked = self.journey.origin.code
        airports = self._airports(booked, wanted.origin, wanted)
        ready = (
            self.rules.earliest_departure(self.journey, airport, self.now) for airport in airports
        )
        earliest = max(min(ready, default=self.now), wanted.leave_after or self.now)
        leaving = Q(origin__in=airports, estimated_departs__gte=earliest)
        for latest in filter(None, [wanted.leave_before, wanted.arrive_by, self.leave_by]):
            leaving &= Q(estimated_departs__lte=latest)
        return leaving

    def _landing(self, wanted: Preferences) -> Q:
        booked = self.journey.destination.code
        landing = Q(destination__in=self._airports(booked, wanted.destination, wanted))
        following = self.journey.following
        for latest in filter(None, [wanted.arrive_by, following and following.estimated_departs]):
            landing &= Q(estimated_arrives__lte=latest)
        return landing

    def _airports(self, booked: str, preferred: str | None, wanted: Preferences) -> frozenset[str]:
        airports = frozenset([booked]) if wanted.same_airports else self._around(booked)
        return airports & {preferred} if preferred else airports

    def _around(self, airport: str) -> frozenset[str]:
        return self.rules.transfers.around(airport)


@dataclass(frozen=True)
class _Ranked:
    """A candidate itinerary that has passed the rules and has seats, with its sort key."""

    flights: Sequence[FlightLike]
    old: list[Segment]
    cabins: dict[int, str]
    """The cabin on each new flight, by flight id."""
    unmet: list[str]
    counts_as_arriving: datetime
    rank: tuple[object, ...]
    room: int


def find(
    booking: Booking, journey: Journey, preferences: Preferences, *, most: int, actor: Actor
) -> SearchResult:
    """Return up to `most` options that meet the preferences or, failing that, the nearest ones."""
    as_booked = candidates_for(booking, journey, actor)
    now = as_booked.now
    ranked = _search(as_booked, preferences, preferences, most)
    if exact := [itinerary for itinerary in ranked if not itinerary.unmet]:
        return SearchResult(journey, preferences, _as_options(journey, _pick(exact, most)), [])
    if preferences.leave_after and preferences.leave_after - _NEAR > now:
        ranked += _search(
            as_booked, Preferences(leave_after=preferences.leave_after - _NEAR), preferences, most
        )
    if preferences.asked and len(_pick(ranked, most)) < most:
        ranked += _search(as_booked, Preferences(), preferences, most)
    return SearchResult(journey, preferences, [], _as_options(journey, _pick(ranked, most)))


def why_not(booking: Booking, found: SearchResult, *, actor: Actor) -> str:
    """Explain why no option meets the preferences, for the passenger or for staff."""
    journey = found.journey
    city = journey.destination.city
    if found.options:
        return ""
    if journey.diverted and (problem := Rules.current().why_no_flight_helps(journey)):
        return problem
    if journey.following and return_is_in_the_way(booking, found, actor=actor):
        flight = journey.following
        return (_SUITABLE_TOO_LATE if found.nearest else _ALL_TOO_LATE).format(
            city=city,
            flight=flight.name,
            airport=flight.origin_airport.label,
            time=times.moment(flight.local_departs),
        )
    if found.nearest:
        return found.sentence
    for candidates, reason in _with_one_rule_lifted(candidates_for(booking, journey, actor)):
        if best(candidates, Preferences(), most=1):
            return reason.format(city=city, seats=journey.seats)
    uncounted = Flight.objects.filter(
        origin=journey.origin.code,
        destination=journey.destination.code,
        estimated_departs__gt=timezone.now(),
        seats_counted=False,
    )
    if uncounted.exclude(status__in=Flight.CLOSED).exists():
        return _NO_COUNT.format(city=city)
    return phrase("No flight to {city} has seats just now.", city=city)


def return_is_in_the_way(booking: Booking, found: SearchResult, *, actor: Actor) -> bool:
    """Whether the flights that they want have seats, but land too late for their next flight."""
    if found.options or found.journey.following is None:
        return False
    alone = candidates_for(booking, replace(found.journey, following=None), actor)
    if best(alone, found.preferences, most=1):
        return True
    return not found.nearest and bool(best(alone, Preferences(), most=1))


def with_return(
    booking: Booking, found: SearchResult, homeward: Preferences | None = None, *, actor: Actor
) -> list[Option]:
    """Return options that move both a broken journey and its return. They share the best outbound.

    The first keeps the length of the stay, unless `homeward` asks for times. If the booked return
    cannot be flown, another is as near to it as can be. A return that was not disrupted keeps its
    cabin, and its airports unless others are asked for.
    """
    journey = found.journey
    theirs = trips.journeys_of(booking, journey.passengers)
    if (back := trips.movable_return(journey, theirs)) is None:
        return []
    alone = candidates_for(booking, replace(journey, following=None), actor)
    outbounds = best(alone, found.preferences, most=_OUTBOUNDS_TRIED)
    if not (outbounds or found.nearest):
        outbounds = best(alone, Preferences(), most=_OUTBOUNDS_TRIED)
    wanted = homeward or Preferences()
    if not back.is_broken:
        as_booked = wanted.same_airports or not (wanted.origin or wanted.destination)
        wanted = replace(wanted, same_airports=as_booked, same_cabin=True)
    for outbound in outbounds:
        last = outbound.flights[-1]
        returns = replace(
            alone,
            journey=replace(back, previous=last),
            cabins=[back.cabin],
            leave_by=itinerary_rules.latest_return(journey, back, last),
        )
        options = {}
        for earliest in return_times(journey, back, last, wanted):
            for home in best(returns, replace(wanted, leave_after=earliest), most=1):
                both = _joined(outbound, home)
                options[both.key] = both
        if short_enough := [both for both in options.values() if len(both.flights) <= MAX_FLIGHTS]:
            return short_enough
    return []


def return_times(
    journey: Journey, back: Journey, last: FlightLike, wanted: Preferences
) -> list[datetime]:
    """Return the times to look for a return from, best first, if the outbound ends with `last`."""
    booked, stay = back.segments[0].promised_departure, trips.stay_between(journey, back)
    soonest = last.estimated_arrives + min(stay, MIN_STAY)
    if wanted.leave_after or wanted.leave_before or wanted.arrive_by:
        by = wanted.leave_before or wanted.arrive_by or soonest
        asked = [wanted.leave_after] if wanted.leave_after else [by - _NEAR, soonest]
        return [max(at, soonest) for at in asked]
    as_long = max(last.estimated_arrives + stay - _ABOUT_AS_LONG, soonest)
    if back.is_broken or booked < soonest or wanted.flight_number is not None:
        return [as_long, max(booked - _ABOUT_AS_LONG, soonest)]
    # Their own return still runs, so after a later arrival only a later one makes the stay whole.
    return [max(as_long, booked) if last.estimated_arrives + stay > booked else as_long]


def check_party(passengers: Iterable[Passenger], actor: Actor) -> None:
    """Refuse to arrange flights for an unaccompanied minor, unless the actor is staff."""
    if any(passenger.unaccompanied for passenger in passengers) and actor.kind != ActorKind.STAFF:
        raise UnaccompaniedMinor(
            phrase("A member of staff arranges flights for a child who travels alone.")
        )


def candidates_for(booking: Booking, journey: Journey, actor: Actor) -> Candidates:
    """Set up a search for the journey's passengers, in their booked cabin."""
    check_party(journey.passengers, actor)
    rules, now = Rules.current(), timezone.now()
    is_bound = not journey.is_broken and actor.kind != ActorKind.STAFF
    leave_by = quotes.for_change(booking, journey).leave_by if is_bound else None
    return Candidates(journey, rules, journey.seats, now, [journey.cabin], leave_by)


def best(candidates: Candidates, preferences: Preferences, *, most: int) -> list[Option]:
    """Return only the options that meet every preference."""
    ranked = _search(candidates, preferences, preferences, most)
    exact = [itinerary for itinerary in ranked if not itinerary.unmet]
    return _as_options(candidates.journey, _pick(exact, most))


def seated(candidates: Candidates, option: Option, passengers: list[Passenger]) -> Option | None:
    """Return an option's itinerary for only these passengers, who may fit in another cabin."""
    rows = {row.pk: row for row in _rows(Flight.objects.filter(pk__in=option.flight_ids))}
    ranked = _rank_all(candidates, [[rows[pk] for pk in option.flight_ids]], Preferences())
    theirs = _as_options(candidates.journey, ranked)
    return replace(theirs[0], passengers=passengers, is_for_all=False) if theirs else None


def flight_ids(key: str) -> list[int]:
    """Parse the flights in an `Option.key`. Raises `Invalid` if it is malformed."""
    ids = key.split("-", MAX_FLIGHTS)
    if len(ids) > MAX_FLIGHTS or not all(re.fullmatch("[0-9]{1,15}", part) for part in ids):
        raise Invalid("That is not one of the choices.")
    return [int(part) for part in ids]


def _search(
    as_booked: Candidates, among: Preferences, preferences: Preferences, most: int
) -> list[_Ranked]:
    """Search among the flights that fit `among`, and rank them against `preferences`.

    The booked airports and cabin are searched first and separately. Otherwise a busy airport nearby
    would fill the limit on candidates.
    """
    journey, around = as_booked.journey, as_booked.rules.transfers.around
    passes = [(as_booked, replace(among, same_airports=True), timedelta(0))]
    cabins = as_booked.cabins if among.same_cabin else cabins_up_to(journey.cabin)
    has_nearby = len(around(journey.origin.code)) + len(around(journey.destination.code)) > 2
    if len(cabins) > 1:
        passes.append((replace(as_booked, cabins=cabins), among, _COMPROMISE_PENALTY))
    elif has_nearby and not among.same_airports:
        passes.append((as_booked, among, _COMPROMISE_PENALTY))
    ranked: list[_Ranked] = []
    for candidates, sought, handicap in passes:
        for paths in (candidates.nonstops, candidates.connections):
            leading = _pick([itinerary for itinerary in ranked if not itinerary.unmet], most)
            # With enough results, look only for flights that could beat the last of them.
            to_beat = leading[-1].counts_as_arriving - handicap if len(leading) == most else None
            by = min(filter(None, [to_beat, sought.arrive_by]), default=None)
            known = {_ids(itinerary.flights) for itinerary in ranked}
            new = [path for path in paths(replace(sought, arrive_by=by)) if _ids(path) not in known]
            ranked += _rank_all(candidates, new, preferences)
    return ranked


def _ids(path: Sequence[FlightLike]) -> tuple[int, ...]:
    return tuple(hop.aircraft_id for hop in path)


def _numbers(flights: Sequence[FlightLike]) -> list[int]:
    """Return every number that the flights' aircraft are sold under."""
    shared = (code.number for flight in flights for code in parse_codes(flight.shared_codes))
    return [*(flight.number for flight in flights), *shared]


def _sold_as(number: int) -> Q:
    """Filter for flights whose aircraft has this number, with any carrier."""
    shared = Q(shared_codes__contains=f" {number},") | Q(shared_codes__endswith=f" {number}")
    return Q(number=number) | shared


def _rank_all(
    candidates: Candidates, paths: list[Sequence[FlightLike]], preferences: Preferences
) -> list[_Ranked]:
    """Rank the paths that pass the rules and have seats for the party."""
    journey, rules = candidates.journey, candidates.rules
    paths = [
        path
        for path in paths
        if not rules.why_not(journey, path, candidates.now)
        and path[0].estimated_departs <= (candidates.leave_by or path[0].estimated_departs)
    ]
    if not paths:
        return []
    hops = {hop for path in paths for hop in path if isinstance(hop, Row)}
    free = holds.seats_by_cabin(hops, candidates.seats_out)
    own = {segment.flight.aircraft_id: segment.flight for segment in journey.segments}
    ranked = []
    for path in paths:
        old, new = what_changes(journey, path)
        kept = [segment.flight for segment in journey.segments if segment not in old]
        if candidates.beside and kept != candidates.beside.kept:
            continue
        booked = cabin_of(old)
        cabins = {
            hop.pk: cabin
            for hop in path[new]
            if (cabin := holds.best_cabin(free[hop.pk], booked, candidates.seats))
        }
        if len(cabins) == len(path[new]):
            as_ticketed = [own.get(hop.aircraft_id, hop) for hop in path]
            room = min(free[pk][cabin] for pk, cabin in cabins.items())
            ranked.append(_rank(journey, as_ticketed, old, cabins, room, preferences))
    return ranked


def _rank(
    journey: Journey,
    path: Sequence[FlightLike],
    old: list[Segment],
    cabins: dict[int, str],
    room: int,
    preferences: Preferences,
) -> _Ranked:
    first, last = path[0], path[-1]
    is_lower = set(cabins.values()) != {cabin_of(old)}
    unmet = preferences.unmet(journey, path, is_lower=is_lower)
    compromises = (
        is_lower,
        first.origin != journey.origin.code,
        last.destination != journey.destination.code,
    )
    counts_as_arriving = last.estimated_arrives + sum(compromises) * _COMPROMISE_PENALTY
    rank = (
        len(unmet),
        preferences.distance(path),
        counts_as_arriving,
        len(path) + len(cabins),
        sum(hop.carrier not in journey.booked_with for hop in path),
        last.estimated_arrives - first.estimated_departs,
    )
    return _Ranked(path, old, cabins, unmet, counts_as_arriving, rank, room)


def _pick(ranked: list[_Ranked], most: int) -> list[_Ranked]:
    """Pick the best few that share no new flight, so that they are real alternatives."""
    chosen: list[_Ranked] = []
    used: set[int] = set()
    for itinerary in sorted(ranked, key=lambda itinerary: itinerary.rank):
        if len(chosen) == most:
            break
        new = {hop.aircraft_id for hop in itinerary.flights if hop.pk in itinerary.cabins}
        if used.isdisjoint(new):
            chosen.append(itinerary)
            used |= new
    return chosen


def _as_options(journey: Journey, ranked: list[_Ranked]) -> list[Option]:
    flights = Flight.objects.in_bulk({hop.pk for itinerary in ranked for hop in itinerary.flights})
    return [
        Option(
            flights=[flights[hop.pk] for hop in itinerary.flights],
            kept=[flights[hop.pk] for hop in itinerary.flights if hop.pk not in itinerary.cabins],
            marks=find_differences(
                itinerary.old, [(flights[pk], cabin) for pk, cabin in itinerary.cabins.items()]
            ),
            unmet=itinerary.unmet,
            passengers=journey.passengers,
            is_for_all=journey.is_for_all,
            room=itinerary.room,
            penalty=itinerary.counts_as_arriving - itinerary.flights[-1].estimated_arrives,
        )
        for itinerary in ranked
    ]


def _soonest(flights: QuerySet[Flight]) -> list[Row]:
    return _rows(flights.order_by("estimated_arrives", "pk")[:_SOONEST])


def _rows(flights: QuerySet[Flight]) -> list[Row]:
    return list(map(Row._make, flights.values_list(*Row._fields)))


def _with_one_rule_lifted(usual: Candidates) -> Iterator[tuple[Candidates, str]]:
    """Yield the search with each rule relaxed in turn, and the explanation if that finds seats."""
    journey, rules = usual.journey, usual.rules
    if rules.counted_since:
        yield replace(usual, rules=replace(rules, counted_since=None)), _NO_COUNT
    if usual.leave_by:
        yield (
            replace(usual, leave_by=None),
            phrase("The flights to {city} that have seats leave after the last day of the waiver."),
        )
    if usual.seats > 1:
        by_staff = parties.can_be_divided(journey.passengers) and not DIVIDE_PARTIES.get()
        yield replace(usual, seats=1), _STAFF_DIVIDE if by_staff else _NOT_TOGETHER
    if journey.cabin != Cabin.FIRST:
        upgraded = [copy(segment) for segment in journey.segments]
        for segment in upgraded:
            segment.cabin = Cabin.FIRST
        yield (
            replace(usual, journey=replace(journey, segments=upgraded), cabins=[Cabin.FIRST]),
            phrase("The only seats to {city} are in a higher cabin than the one booked."),
        )
    if rules.carriers(journey) is not None:
        yield (
            replace(usual, rules=replace(rules, listed=frozenset([ANY_CARRIER]))),
            phrase("The only seats to {city} are on other airlines, which we cannot book here."),
        )


def _joined(outbound: Option, home: Option) -> Option:
    return replace(
        outbound,
        flights=[*outbound.flights, *home.flights],
        kept=[*outbound.kept, *home.kept],
        marks=list(dict.fromkeys([*outbound.marks, *home.marks])),
        unmet=[],
        homeward=home.flights,
    )
