"""A plan for everyone who is stranded, beside what first come first served would do."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, NamedTuple, Self

from django.db.models import Q
from django.utils import timezone

from rebooking.core import database
from rebooking.core.storms import PLAN_HORIZON
from rebooking.models import Flight, Hold
from rebooking.models.recovery import Reason, Stage
from rebooking.offers import itinerary_rules, search
from rebooking.recovery import shortfall, stranded, timetable
from rebooking.recovery.problem import Party, Placement, Score, Seats, first_come, score, take
from rebooking.recovery.stranded import Case, LeftAlone


class Step(NamedTuple):
    flight: Flight
    cabin: str
    """Empty for a flight that they keep."""


class Move(NamedTuple):
    case: Case
    steps: list[Step]
    delay_minutes: float


@dataclass(frozen=True)
class Comparison:
    plan: Score
    first_come: Score
    """Each booking in the order that it was made takes the best route left."""
    plan_by_law: Score
    first_come_by_law: Score
    bound: float
    is_optimal: bool

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        scores = {name: Score(**each) for name, each in stored.items() if isinstance(each, dict)}
        return cls(**stored | scores)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def plan_above_bound(self) -> float:
        return self._percent_above_bound(self.plan)

    @property
    def first_come_above_bound(self) -> float:
        return self._percent_above_bound(self.first_come)

    def _percent_above_bound(self, result: Score) -> float:
        return max(100 * (result.cost - self.bound) / max(self.bound, 1), 0)


@dataclass(frozen=True)
class Plan:
    moves: list[Move]
    """Those with legal priority, then by departure: the order to launch them in."""
    unplaced: list[tuple[Case, Reason]]
    left_alone: list[LeftAlone]
    comparison: Comparison

    def without_flights(self) -> list[LeftAlone]:
        no_seats = (LeftAlone(case.booking, case.size, why) for case, why in self.unplaced)
        return [*no_seats, *self.left_alone]


def plan(tell: Callable[[Stage], object] = lambda stage: None) -> Plan:
    """Changes nothing."""
    from rebooking.recovery import solver  # SciPy takes a second to import.

    tell(Stage.READING)
    now = timezone.now()
    with database.snapshot():
        rules, horizon = itinerary_rules.Rules.current(), PLAN_HORIZON.get()
        cases, left_alone = stranded.read(stranded.affected(now), rules.transfers, now)
        last_due = max((case.due for case in cases), default=now)
        flights, seats = _on_offer(now, rules, last_due + stranded.UNPLACED)

    tell(Stage.ROUTING)
    in_reach = [each for each in flights if each.estimated_arrives <= last_due + horizon]
    routes = timetable.Timetable(in_reach, seats, rules, now, horizon)
    parties = [
        Party(at, case.size, routes.menu(case), case.weight, by_law=case.needs_assistance)
        for at, case in enumerate(cases)
    ]

    tell(Stage.SOLVING)
    solution = solver.solve(parties, seats)
    in_turn = first_come(parties, dict(seats))
    by_law = [party for party in parties if party.by_law]
    comparison = Comparison(
        plan=score(parties, solution.placement),
        first_come=score(parties, in_turn),
        plan_by_law=score(by_law, solution.placement),
        first_come_by_law=score(by_law, in_turn),
        bound=solution.bound,
        is_optimal=solution.is_optimal,
    )
    unmoved = [cases[party.key] for party in parties if party not in solution.placement]
    left_alone += [
        LeftAlone(case.booking, case.size, Reason.OWN_FLIGHTS)
        for case in unmoved
        if case.has_a_way_there
    ]
    left = dict(seats)
    for party, route in solution.placement.items():
        take(left, route, party.size)
    stuck = [case for case in unmoved if not case.has_a_way_there]
    unplaced = shortfall.explain(stuck, flights, left, rules, now)
    return Plan(_moves(cases, solution.placement, flights), unplaced, left_alone, comparison)


def _on_offer(
    now: datetime, rules: itinerary_rules.Rules, last_arrival: datetime
) -> tuple[list[Flight], Seats]:
    """The seats of a lapsed offer count as free, even if the sweeper has yet to release them."""
    out = Hold.objects.filter(
        Q(state=Hold.State.TAKEN) | Q(state=Hold.State.HELD, offer__expires_at__gt=now)
    )
    flights = search.flying(now, rules).filter(estimated_arrives__lte=last_arrival)
    return timetable.with_seats(flights, out)


def _moves(cases: list[Case], placement: Placement, flights: Iterable[Flight]) -> list[Move]:
    by_id, moves = {flight.pk: flight for flight in flights}, []
    for party, route in placement.items():
        cabins = dict(route.pools)
        steps = [Step(by_id[pk], cabins.get(pk, "")) for pk in route.flights]
        moves.append(Move(cases[party.key], steps, route.delay))
    return sorted(
        moves,
        key=lambda move: (
            not move.case.needs_assistance,
            move.steps[0].flight.estimated_departs,
            move.case.booking.pk,
        ),
    )
