"""The routes that could mend each broken journey. `search.Rules` has the last word on every one."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from datetime import datetime, timedelta

from django.db.models import QuerySet

from rebooking.models import Flight, Hold
from rebooking.models.marks import cabin_of, cabins_up_to
from rebooking.offers import holds
from rebooking.offers.itinerary_rules import Rules, what_changes
from rebooking.recovery.problem import Menu, Pool, Route, Seats
from rebooking.recovery.stranded import Case

LOWER_CABIN_MINUTES = 6 * 60
"""A lower cabin is planned only where it saves more than this, for each step down."""

_TIE = 0.001  # Between equal arrivals: fewer flights, and the airline that was booked.
_MINUTE = timedelta(minutes=1)


def with_seats(
    flights: QuerySet[Flight], out: QuerySet[Hold]
) -> tuple[list[Flight], dict[Pool, int]]:
    """The flights, and what each cabin has left. A flight's cabins never add up to more than it."""
    found = list(flights.annotate(left=holds.seats_left(out)).order_by("estimated_departs", "pk"))
    free, seats = holds.seats_by_cabin(found, out), {}
    for flight in found:
        left = flight.left
        for cabin, count in free[flight.pk].items():
            if (count := min(count, left)) > 0:
                seats[Pool(flight.pk, cabin)] = count
                left -= count
    return [*found], seats


class Timetable:
    def __init__(
        self,
        flights: Iterable[Flight],
        seats: Seats,
        rules: Rules,
        now: datetime,
        horizon: timedelta,
    ) -> None:
        self._seats, self._rules, self._now, self._horizon = seats, rules, now, horizon
        self._from: dict[str, dict[str, list[Flight]]] = defaultdict(lambda: defaultdict(list))
        for flight in flights:
            self._from[flight.origin][flight.destination].append(flight)
        self._between: dict[tuple[str, str], list[tuple[Flight, ...]]] = {}
        self._menus: dict[Hashable, Menu] = {}

    def menu(self, case: Case) -> Menu:
        journey = case.journey
        need = (
            tuple(
                (each.flight_id, each.cabin, each.promised_arrival, each.denied_boarding)
                for each in journey.segments
            ),
            journey.segments[0].promised_departure,
            (journey.previous, journey.following, journey.booked_with, journey.trouble),
            case.declined,
        )
        if need not in self._menus:
            unplaced = case.delay_if_left / _MINUTE
            better = (route for route in self._routes(case) if route.cost < unplaced)
            self._menus[need] = Menu(sorted(better, key=lambda route: route.cost), unplaced)
        return self._menus[need]

    def _routes(self, case: Case) -> Iterator[Route]:
        journey = case.journey
        # Nobody has asked these passengers whether they could come to the airport sooner.
        earliest, latest = journey.segments[0].promised_departure, case.due + self._horizon
        for flights in self._itineraries(journey.origin.code, journey.destination.code):
            arrives = flights[-1].estimated_arrives
            if flights[0].estimated_departs < earliest or arrives > latest:
                continue
            if self._rules.why_not(journey, flights, self._now):
                continue
            old, changed = what_changes(journey, flights)
            new = flights[changed]
            if tuple(flight.pk for flight in new) in case.declined:
                continue
            delay = max((arrives - case.due) / _MINUTE, 0)
            others = sum(flight.carrier not in journey.booked_with for flight in new)
            for pools, steps_down in self._cabins(new, cabin_of(old)).items():
                penalty = steps_down * LOWER_CABIN_MINUTES + (len(flights) - 1 + others) * _TIE
                yield Route(pools, delay, penalty, tuple(flight.pk for flight in flights))

    def _cabins(self, flights: tuple[Flight, ...], booked: str) -> dict[tuple[Pool, ...], int]:
        """Each way to seat a party on the flights, and the most steps down that it means."""
        cabins = cabins_up_to(booked)
        ways: dict[tuple[Pool, ...], int] = {(): 0}
        for flight in flights:
            pools = [(Pool(flight.pk, cabin), steps) for steps, cabin in enumerate(cabins)]
            ways = {
                (*way, pool): max(worst, steps)
                for way, worst in ways.items()
                for pool, steps in pools
                if pool in self._seats
            }
        return ways

    def _itineraries(self, origin: str, destination: str) -> list[tuple[Flight, ...]]:
        """Nonstop, or with one connection."""
        if (origin, destination) not in self._between:
            onward = self._from[origin]
            self._between[origin, destination] = [
                *((flight,) for flight in onward.get(destination, ())),
                *(
                    (first, second)
                    for stop, firsts in onward.items()
                    for second in self._from[stop].get(destination, ())
                    for first in firsts
                    if self._rules.connects(first, second)
                ),
            ]
        return self._between[origin, destination]
