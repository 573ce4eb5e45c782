"""A change that the passenger chooses neither forfeits compensation nor earns any."""

from datetime import timedelta

import pytest

from approvals import evidence
from rebooking.offers import money_offers
from tests.rebooking.entitlements.helpers import compensation, delay, in_europe, rights, shown
from tests.rebooking.offers.helpers import show
from tests.world import fresh


def move(desk, booking, hours):
    flight = desk.flight(route="AMS-BCN", carrier="KL", hours=hours)
    desk.accept(show(desk, booking, flight))
    return flight


@pytest.fixture(autouse=True)
def free_changes(desk):
    desk.policy(fare_rule="change=0 cancel=no back=credit cutoff=0s")


@pytest.mark.slow
def test_what_was_owed_stays_owed_until_it_is_asked_for(desk):
    booking = in_europe(desk)
    for hours in (22, 50, 70):
        move(desk, booking, hours)
        assert compensation(booking) == ["€250.00"]
    assert (rights(booking).is_disrupted, rights(booking).care) == (True, [])

    desk.accept(*shown(money_offers.offer_compensation, booking))
    assert compensation(booking) == []


@pytest.mark.slow
def test_a_request_that_is_waiting_is_still_borne_out(desk):
    booking = in_europe(desk)
    move(desk, booking, 22)
    refund = desk.accept(*shown(money_offers.offer_compensation, booking)).refund_request
    move(desk, booking, 50)
    assert evidence.recomputed(fresh(refund)) == refund.amount
    assert compensation(booking) == []


@pytest.mark.slow
def test_neither_the_choice_nor_the_flight_that_was_left_adds_to_it(desk):
    for hours, owed in [(20, []), (21, ["€125.00"])]:
        booking = in_europe(desk)
        left = move(desk, booking, hours)
        move(desk, booking, 50)
        delay(desk, left, 400, cause="carrier")
        assert compensation(booking) == owed
        desk.change_flight(left, status="cancelled", cause="carrier")
        assert (compensation(booking), rights(booking).questions) == (owed, [])


def test_a_delay_that_pays_only_on_arrival_pays_nothing_for_a_flight_never_taken(desk):
    flight = desk.flight(route="AMS-BCN", carrier="KL", hours=19)
    booking = desk.booking(flight)
    delay(desk, flight, 400, cause="carrier")
    move(desk, booking, 23)
    chosen = move(desk, booking, 19.5)
    desk.clock.move_to(chosen.arrives + timedelta(days=1))
    assert (compensation(booking), rights(booking).may_follow) == ([], False)


def test_a_question_for_staff_stays_open(desk):
    booking = in_europe(desk, cause="")
    [cancelled] = desk.flights_of(booking)
    move(desk, booking, 22)
    move(desk, booking, 50)
    assert [question.unexplained for question in rights(booking).questions] == [[cancelled]]


def test_the_chosen_flight_has_rights_of_its_own(desk):
    booking = in_europe(desk)
    move(desk, booking, 22)
    desk.change_flight(move(desk, booking, 50), status="cancelled", cause="carrier")
    assert compensation(booking) == ["€250.00", "€250.00"]


def test_changing_one_flight_of_a_connection_keeps_one_debt(desk):
    booking = in_europe(desk)
    first, second, later = (
        desk.flight(route=route, carrier="KL", hours=hours)
        for route, hours in [("AMS-CDG", 22), ("CDG-BCN", 26), ("CDG-BCN", 28)]
    )
    for onward in (second, later):
        desk.accept(show(desk, booking, first, onward))
        assert compensation(booking) == ["€250.00"]
