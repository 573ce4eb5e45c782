"""How long meals and hotels go on."""

from datetime import UTC, datetime, timedelta

import pytest

from rebooking import entitlements
from rebooking.core.money import Money
from rebooking.offers import money_offers
from tests.rebooking.entitlements.helpers import in_europe, on, report, rights, shown
from tests.rebooking.offers.helpers import show
from tests.world import START

BOTH = ["meal", "hotel"]


def to_barcelona(desk, hours, route="AMS-BCN", **fields):
    return desk.flight(route=route, carrier="KL", hours=hours, **fields)


def care(booking):
    found = rights(booking)
    asked = [question.head for question in found.questions if question.head in BOTH]
    return [debt.head for debt in found.care], asked


def wait_until_evening(desk, day):
    """Nine at night in Amsterdam, so many days after the cancelled flight."""
    desk.clock.move_to(START + timedelta(days=1 + day, hours=3))


@pytest.mark.slow
@pytest.mark.parametrize("has_a_flight", [True, False])
@pytest.mark.parametrize("route", ["AMS-BCN", "LHR-BCN"])
def test_it_goes_on_for_five_days_whatever_the_cause(desk, route, has_a_flight):
    booking = in_europe(desk, cause="extraordinary", route=route)
    if has_a_flight:
        desk.accept(show(desk, booking, to_barcelona(desk, 19 + 6 * 24, route)))
    wait_until_evening(desk, 5)
    assert [card.title for card in shown(money_offers.offer_care, booking)] == [
        "Meal voucher",
        "Hotel voucher",
    ]


def test_after_a_week_staff_are_asked_each_week_whether_they_still_wait(desk):
    booking = in_europe(desk, cause="extraordinary", party=2)
    wait_until_evening(desk, 7)
    assert care(booking) == ([], BOTH)
    for question, cents in zip(rights(booking).questions, (30_00, 0), strict=True):
        entitlements.settle(booking, question.key, Money(cents), note="Rang.", actor=desk.reviewer)
    wait_until_evening(desk, 13)
    assert care(booking) == (["meal"], [])
    assert [card.amount for card in shown(money_offers.offer_care, booking)] == [Money(60_00)]
    wait_until_evening(desk, 14)
    assert care(booking) == ([], BOTH)


@pytest.mark.parametrize(("cause", "asked"), [("extraordinary", ["hotel"]), ("carrier", [])])
def test_the_revised_regulation_lets_staff_limit_the_nights(desk, cause, asked):
    desk.clock.move_to(november := datetime(2027, 11, 7, 17, tzinfo=UTC))
    hours = (november - START) / timedelta(hours=1) + 19
    booking = desk.booking(desk.cancelled_flight(route="AMS-BCN", hours=hours, cause=cause))
    desk.clock.shift(timedelta(days=3, hours=3))
    assert care(booking) == (BOTH, [])
    desk.clock.shift(timedelta(days=1))
    assert care(booking)[1] == asked


class TestWaitingByChoice:
    def test_a_sooner_flight_that_was_offered_leaves_the_rest_of_the_wait_to_staff(self, desk):
        booking, sooner = in_europe(desk), to_barcelona(desk, 23)
        desk.accept(desk.show(booking, flights=[sooner, to_barcelona(desk, 90)])[1])
        assert care(booking) == (["meal"], ["hotel"])
        desk.clock.move_to(sooner.departs)
        assert care(booking) == ([], BOTH)

    def test_but_not_one_that_nobody_offered(self, desk):
        booking = in_europe(desk, cause="extraordinary")
        to_barcelona(desk, 21, seats=1)
        wait_until_evening(desk, 0)
        assert care(booking) == (BOTH, [])

    def test_whoever_has_not_chosen_is_cared_for_until_such_a_flight_has_left(self, desk):
        booking = in_europe(desk)
        show(desk, booking, to_barcelona(desk, 45))
        wait_until_evening(desk, 0)
        assert care(booking) == (BOTH, [])
        wait_until_evening(desk, 1)
        assert care(booking) == ([], BOTH)


def test_a_night_at_a_new_connection_is_a_wait_too(desk):
    booking = in_europe(desk, currency="USD")
    first, second = to_barcelona(desk, 25, "AMS-CDG"), to_barcelona(desk, 38, "CDG-BCN")
    old = desk.flights_of(booking)[0]
    report(desk, booking, on(old, state="moved"), *(on(leg) for leg in (first, second)))
    desk.clock.move_to(first.arrives)
    assert care(booking) == (BOTH, [])
    desk.clock.move_to(second.departs)
    assert care(booking) == ([], [])
