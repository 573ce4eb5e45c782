"""The solver, against trying every placement."""

import random
from collections import Counter
from itertools import product

import pytest

from rebooking.recovery import solver
from rebooking.recovery.problem import Party, Pool, Route, RouteOptions, first_come, score

PATIENT = 600


def route(delay, *flights):
    return Route(tuple(Pool(flight, "economy") for flight in flights), delay)


def seats_on(**flights):
    return {Pool(flight, "economy"): seats for flight, seats in flights.items()}


def fits(placement, seats):
    taken = Counter()
    for party, chosen in placement.items():
        assert chosen in party.menu.routes
        taken.update(dict.fromkeys(chosen.pools, party.size))
    return all(count <= seats[pool] for pool, count in taken.items())


def rank(parties, placement):
    by_law = [party for party in parties if party.by_law]
    return score(by_law, placement).cost, score(parties, placement).cost


def made_up(chance, *, parties, flights, journeys, routes, seats):
    pools = {Pool(flight, "economy"): chance.randint(0, seats) for flight in range(flights)}
    menus = []
    for _ in range(journeys):
        some = {
            route(chance.randrange(0, 2880, 60), *chance.sample(range(flights), legs))
            for legs in chance.choices([1, 2], k=routes)
        }
        menus.append(RouteOptions(sorted(some, key=lambda route: (route.cost, route.pools))))
    return [
        Party(
            key,
            size=chance.randint(1, 4),
            menu=chance.choice(menus),
            weight=chance.choice([1, 1, 1.5]),
            by_law=chance.random() < 0.2,
        )
        for key in range(parties)
    ], pools


@pytest.mark.slow
def test_small_cases_are_exactly_optimal_with_legal_priority_first():
    chance, beats_first_come = random.Random(1), 0
    for _ in range(60):
        parties, seats = made_up(chance, parties=5, flights=4, journeys=3, routes=3, seats=7)
        every = (
            {party: route for party, route in zip(parties, chosen, strict=True) if route}
            for chosen in product(*([None, *party.menu.routes] for party in parties))
        )
        possible = [rank(parties, placement) for placement in every if fits(placement, seats)]

        found = solver.solve(parties, seats, seconds=PATIENT)

        assert fits(found.placement, seats)
        assert rank(parties, found.placement) == min(possible)
        assert found.is_optimal
        assert found.bound <= min(cost for _, cost in possible) + 1e-6
        beats_first_come += min(possible) < rank(parties, first_come(parties, dict(seats)))
    assert beats_first_come > 20


def test_a_minute_for_one_with_legal_priority_outweighs_days_for_anyone_else():
    wheelchair = Party(1, 1, RouteOptions([route(60, "a"), route(61, "b")]), by_law=True)
    top_tier = Party(2, 9, RouteOptions([route(60, "a")]), weight=1000)
    found = solver.solve([top_tier, wheelchair], seats_on(a=9, b=9), seconds=PATIENT)
    assert found.placement == {wheelchair: route(60, "a")}


def test_legal_priority_gives_way_where_that_costs_it_nothing():
    for wanted, other in ("ab", "ba"):
        wheelchair = Party(1, 1, RouteOptions([route(60, "a"), route(60, "b")]), by_law=True)
        rival = Party(2, 1, RouteOptions([route(60, wanted)]))
        found = solver.solve([wheelchair, rival], seats_on(a=1, b=1), seconds=PATIENT)
        assert found.placement == {wheelchair: route(60, other), rival: route(60, wanted)}


def test_the_bound_splits_a_party_and_the_plan_does_not():
    menu = RouteOptions([route(0, "a")])
    three, two = Party(1, 3, menu), Party(2, 2, menu)
    found = solver.solve([two, three], seats_on(a=4), seconds=PATIENT)
    assert list(found.placement) == [three]
    assert found.bound == pytest.approx(72 * 60)


def test_a_seat_goes_to_who_has_none_before_who_is_merely_late():
    late = Party(1, 1, RouteOptions([route(0, "a")], unplaced=300))
    stranded = Party(2, 1, RouteOptions([route(1000, "a")]))
    assert list(solver.solve([late, stranded], seats_on(a=1)).placement) == [stranded]


def test_a_large_case_is_improved_a_part_at_a_time_and_never_at_the_cost_of_the_law(monkeypatch):
    monkeypatch.setattr(solver, "SMALL", 60)
    parties, seats = made_up(
        random.Random(2), parties=90, flights=25, journeys=15, routes=5, seats=12
    )
    by_law = [party for party in parties if party.by_law]
    hasty, patient = (solver.solve(parties, seats, seconds=seconds) for seconds in (0, PATIENT))
    alone = solver.solve(by_law, seats, seconds=PATIENT)

    assert fits(hasty.placement, seats)
    assert fits(patient.placement, seats)
    assert rank(parties, patient.placement) < rank(parties, hasty.placement)
    assert score(by_law, patient.placement).cost <= score(by_law, alone.placement).cost
    assert not patient.is_optimal


def test_nobody_to_place_and_nowhere_to_go():
    assert solver.solve([], {}) == solver.Solution({}, 0, is_optimal=True)
    assert solver.solve([Party(1, 2, RouteOptions([]))], {}) == solver.Solution(
        {}, 2 * 72 * 60, True
    )
