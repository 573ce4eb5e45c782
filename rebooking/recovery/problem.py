"""What the solver is given and what it answers: plain data, with times in minutes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

UNPLACED_MINUTES = 72 * 60


class Pool(NamedTuple):
    """The seats in one cabin of one flight."""

    flight: int
    cabin: str


class Route(NamedTuple):
    pools: tuple[Pool, ...]
    delay: float
    penalty: float = 0
    """Counted like delay when choosing, but not reported as delay."""
    flights: tuple[int, ...] = ()
    """The whole journey, with any flight that is kept and so needs no seat."""

    @property
    def cost(self) -> float:
        return self.delay + self.penalty


@dataclass(frozen=True, eq=False)
class RouteOptions:
    """The routes that mend a journey, cheapest first. Parties that need the same share one."""

    routes: Sequence[Route]
    unplaced: float = UNPLACED_MINUTES
    """The delay without any of them: less, for those whose own flights still get them there."""


@dataclass(frozen=True, eq=False, slots=True)
class Party:
    key: int
    size: int
    menu: RouteOptions
    weight: float = 1
    """The airline's own priority, for each passenger."""
    by_law: bool = False
    """No saving for other parties, however great, is worth a minute of these parties' delay."""


Seats = Mapping[Pool, int]
Placement = dict[Party, Route]


@dataclass(frozen=True)
class Score:
    """How a placement serves some parties. The minutes and the cost are totals for passengers."""

    passengers: int
    placed: int
    minutes: float
    cost: float

    @property
    def mean_hours(self) -> float:
        return self.minutes / 60 / self.passengers if self.passengers else 0


def score(parties: Iterable[Party], placement: Placement) -> Score:
    passengers = placed = 0
    minutes = cost = 0.0
    for party in parties:
        route = placement.get(party)
        passengers += party.size
        placed += party.size if route else 0
        minutes += party.size * (route.delay if route else party.menu.unplaced)
        cost += party.size * party.weight * (route.cost if route else party.menu.unplaced)
    return Score(passengers, placed, minutes, cost)


def room(route: Route, seats: Seats) -> int:
    return min(seats[pool] for pool in route.pools)


def take(seats: dict[Pool, int], route: Route, count: int) -> None:
    """Take seats on every leg. A negative count gives them back."""
    for pool in route.pools:
        seats[pool] -= count


def first_come(parties: Iterable[Party], seats: dict[Pool, int]) -> Placement:
    """Each party in turn takes the best route that still has room, out of `seats`."""
    placement = {}
    full_up_to: dict[
        tuple[RouteOptions, int], int
    ] = {}  # Seats only ever go, so nobody looks twice.
    for party in parties:
        routes, at = party.menu.routes, full_up_to.get((party.menu, party.size), 0)
        while at < len(routes) and room(routes[at], seats) < party.size:
            at += 1
        full_up_to[party.menu, party.size] = at
        if at < len(routes):
            placement[party] = routes[at]
            take(seats, routes[at], party.size)
    return placement
