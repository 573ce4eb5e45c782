"""Meals and hotels in a storm: when a hotel is owed, what a plan costs, and what a launch sends."""

from datetime import date, timedelta

import pytest

from review.disruptions import care_costs
from tests.rebooking.entitlements.helpers import rights
from tests.review.disruptions import leads
from tests.world import START

MONDAY, TUESDAY = date(2027, 2, 8), date(2027, 2, 9)


def stranded(desk, **booking):
    """A booking on a flight that was to leave Newark at 7 am on Monday, and had no crew."""
    return desk.booking(desk.cancelled_flight(cause="crew"), **booking)


def owed(booking):
    return [debt.head for debt in rights(booking).care]


def test_a_hotel_is_owed_once_no_flight_with_seats_for_them_leaves_today(desk):
    pair, alone = stranded(desk, party=2), stranded(desk)
    desk.flight(hours=5)  # The day before
    desk.flight(hours=25, carrier="UA")
    desk.flight(hours=25, seats=4, seats_business=4)
    desk.flight(hours=43)
    assert owed(alone) == ["meal", "hotel"]

    last = desk.flight(hours=30, seats=1)
    assert (owed(alone), owed(pair)) == (["meal"], ["meal", "hotel"])
    desk.show(stranded(desk), flights=[last])
    assert owed(alone) == ["meal", "hotel"]

    desk.flight(hours=26, route="EWR-BOS", seats=2)
    assert owed(pair) == ["meal", "hotel"]
    desk.flight(hours=31, route="BOS-FLL", seats=2)
    assert owed(pair) == ["meal"]
    desk.clock.move_to(START + timedelta(hours=25, minutes=20))  # Check-in has closed.
    assert owed(pair) == ["meal", "hotel"]


def test_one_in_the_morning_belongs_to_the_night_before(desk):
    booking = stranded(desk)
    desk.flight(hours=37, seats=1)  # 1 am on Tuesday
    desk.flight(hours=43)
    desk.clock.move_to(START + timedelta(hours=34))
    assert owed(booking) == ["meal"]
    desk.clock.move_to(START + timedelta(hours=37))
    assert [(debt.head, debt.day) for debt in rights(booking).care] == [
        ("meal", MONDAY),
        ("hotel", MONDAY),
    ]
    desk.clock.move_to(START + timedelta(hours=40))
    assert [(debt.head, debt.day) for debt in rights(booking).care] == [("meal", TUESDAY)]


@pytest.mark.slow
def test_a_plan_is_costed_for_every_day_of_each_wait(desk):
    today, tomorrow, unplaced = (stranded(desk, party=size) for size in (1, 3, 4))
    desk.booking(desk.cancelled_flight(cause="weather", route="EWR-BOS"))
    desk.flight(hours=25, seats=1)
    desk.flight(hours=43, seats=3)
    desk.clock.shift(timedelta(hours=-12))  # Nothing is owed this far ahead.
    costs = care_costs.estimate(leads.plan(desk))
    assert {pk: [(d.day, d.head, str(d.amount)) for d in debts] for pk, debts in costs.items()} == {
        today.pk: [(MONDAY, "meal", "$25.00")],
        tomorrow.pk: [
            (MONDAY, "meal", "$75.00"),
            (MONDAY, "hotel", "$300.00"),
            (TUESDAY, "meal", "$75.00"),
        ],
        unplaced.pk: [(MONDAY, "meal", "$100.00"), (MONDAY, "hotel", "$300.00")],
    }
