"""Which journey needs changing, what could replace it, and what is owed instead."""

from datetime import timedelta

import pytest

from rebooking import entitlements
from rebooking.bookings import trips
from rebooking.core.actors import DESK
from rebooking.core.errors import Invalid, Refusal
from rebooking.offers import itinerary_offers, search, showing
from tests.world import START


def hours(count):
    return START + timedelta(hours=count)


def to_change(booking):
    return [segment.flight for segment in trips.journey_to_change(booking).segments]


def found(booking, **window):
    journey = trips.journey_to_change(booking)
    options = search.find(
        booking, journey, search.Preferences(**window), most=9, actor=DESK
    ).options
    return [flight for option in options for flight in option.flights]


def owed(booking):
    due = entitlements.refund_due(booking)
    return due and str(due.amount)


def test_a_connection_is_replaced_as_a_whole_and_the_return_is_kept(desk, flight):
    out = desk.flight(route="EWR-CLT", hours=19), desk.cancelled_flight(route="CLT-FLL", hours=23)
    back = desk.flight(route="FLL-CLT", hours=40), desk.flight(route="CLT-EWR", hours=44)
    booking = desk.booking(*out, *back)
    assert to_change(booking) == list(out)

    desk.accept(*desk.show(booking, flights=[flight]))
    assert desk.flights_of(booking) == [flight, *back]


def test_a_stop_of_more_than_a_day_begins_another_journey(desk):
    first, onward = desk.cancelled_flight(), desk.flight(route="FLL-SJU", hours=47)
    assert to_change(desk.booking(first, onward)) == [first]


def test_a_new_outbound_flight_must_land_in_time_for_the_return(desk):
    booking = desk.booking(desk.cancelled_flight(), desk.flight(route="FLL-EWR", hours=48))
    in_time, too_late = desk.flight(hours=44.25), desk.flight(hours=44.5)
    assert found(booking) == [in_time]
    with pytest.raises(Invalid):
        desk.show(booking, flights=[too_late])


@pytest.mark.parametrize("leaves", [20, -1], ids=["tomorrow", "in the air"])
def test_a_new_flight_must_leave_after_the_one_before_it_has_landed(desk, leaves):
    route = "FLL-EWR"
    booking = desk.booking(desk.flight(hours=leaves), desk.cancelled_flight(route=route, hours=70))
    too_soon, in_time = (desk.flight(route=route, hours=leaves + gap) for gap in (3.5, 3.75))
    assert found(booking) == [in_time]
    with pytest.raises(Invalid):
        desk.show(booking, flights=[too_soon])


def test_an_offered_connection_leaves_time_to_change_planes(desk, booking):
    legs = desk.flight(route="EWR-CLT"), desk.flight(route="CLT-FLL", hours=27.5)
    with pytest.raises(Invalid):
        itinerary_offers.offer_itineraries(booking, [[leg.pk for leg in legs]], actor=desk.reviewer)


def test_the_flight_that_they_are_on_does_not_replace_itself(desk, flight):
    booking = desk.booking(flight)
    assert found(booking) == []
    with pytest.raises(Invalid):
        desk.show(booking, flights=[flight])


def test_the_earliest_arrival_comes_first_and_at_a_tie_their_own_airline(desk, booking):
    desk.policy(partner_carriers="UA")
    later, rival, own = desk.flight(hours=30), desk.flight(carrier="UA"), desk.flight()
    assert found(booking) == [own, rival, later]


@pytest.mark.parametrize(
    ("window", "expected"),
    [
        ({"leave_after": hours(30)}, [1, 2]),
        ({"leave_before": hours(30)}, [0, 1]),
        ({"arrive_by": hours(32)}, [0]),
    ],
)
def test_a_search_keeps_to_its_window(desk, booking, window, expected):
    flights = [desk.flight(hours=hours) for hours in (24, 30, 36)]
    assert found(booking, **window) == [flights[at] for at in expected]


@pytest.mark.parametrize(
    ("route", "minutes_late", "expected"),
    [
        ("EWR-FLL", 179, None),
        ("EWR-FLL", 180, "$212.50"),
        ("EWR-SJU", 180, "$212.50"),
        ("EWR-LHR", 359, None),
        ("EWR-LHR", 360, "$212.50"),
    ],
)
def test_a_refund_is_owed_from_three_hours_late_or_six_abroad(desk, route, minutes_late, expected):
    late = desk.flight(route=route, estimated_departs=hours(24) + timedelta(minutes=minutes_late))
    assert owed(desk.booking(late)) == expected


def test_the_refund_covers_the_whole_party_and_the_rest_of_the_trip(desk):
    trip = desk.cancelled_flight(), desk.flight(route="FLL-EWR", hours=70)
    booking = desk.booking(*trip, fare="100.01", party=3)
    assert owed(booking) == "$600.06"


def test_a_flight_that_left_before_the_trip_broke_is_not_refunded(desk):
    trip = desk.flight(hours=-30), desk.cancelled_flight(route="FLL-EWR")
    assert owed(desk.booking(*trip)) == "$212.50"


def test_a_connection_that_left_without_them_is_refunded(desk):
    trip = desk.cancelled_flight(route="EWR-CLT", hours=-6), desk.flight(route="CLT-FLL", hours=-2)
    assert owed(desk.booking(*trip)) == "$425.00"


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        lambda desk: desk.booking(desk.flight()),
        lambda desk: desk.booking(flown=True),
        lambda desk: desk.booking(fare="0"),
        lambda desk: desk.booking(desk.flight(hours=-6, estimated_departs=hours(-1)), flown=True),
        lambda desk: desk.refund().booking,
    ],
    ids=["on time", "flown", "free", "flown late", "already asked for"],
)
def test_no_refund_is_offered_where_none_is_owed(desk, make):
    booking = make(desk)
    with pytest.raises(Refusal, match="no refund is owed"):
        desk.show(booking, refund=True)


def test_the_fare_moves_to_the_new_flights_to_the_cent(desk):
    booking = desk.booking(fare="100.01")
    legs = desk.flight(route="EWR-CLT"), desk.flight(route="CLT-FLL", hours=28)
    made = itinerary_offers.offer_itineraries(
        booking, [[leg.pk for leg in legs]], actor=desk.reviewer
    )
    desk.accept(*showing.show(booking, made, actor=desk.reviewer))
    assert owed(booking) is None

    desk.change_flight(legs[1], status="cancelled")
    assert owed(booking) == "$100.01"
