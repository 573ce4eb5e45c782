"""Seats add up, and an offer ends when it can no longer be flown."""

from itertools import product

import pytest
from django.utils import timezone

from rebooking import entitlements
from rebooking.bookings import trips
from rebooking.core.errors import Refusal, Stale
from rebooking.models import Offer
from rebooking.offers import holds, itinerary_rules, lifecycle, showing
from tests.rebooking.offers.helpers import at, propose, seated, show, via_charlotte, ways
from tests.world import fresh


def in_business(desk):
    return desk.booking(segments=[seated(desk.cancelled_flight(), cabin="business")])


def test_no_cabin_is_oversold(desk):
    flight = desk.flight(seats=3, seats_business=1)
    made = [propose(in_business(desk), flight) for _ in range(2)]
    assert [offer.holds.get().cabin for offer in made] == ["business", "economy"]
    propose(desk.booking(), flight)
    last = desk.booking()
    assert ways(last) == []
    with pytest.raises(Refusal, match="full"):
        propose(last, flight)


def test_a_cabin_has_no_more_than_its_flight_once_the_airline_cuts_seats(desk):
    flight = desk.flight(seats=3, seats_business=1)
    desk.accept(show(desk, desk.booking(party=2), flight))
    desk.change_flight(flight, seats_free=2, seats_business=1)
    assert set(holds.free_seats([flight])[flight.pk].values()) == {0}


def test_an_unheld_offer_needs_room_in_its_own_cabin(desk):
    flight, booking = desk.flight(seats=9, seats_business=1), in_business(desk)
    _, second = desk.show(booking, flights=[desk.flight(), flight])
    desk.accept(show(desk, in_business(desk), flight))
    with pytest.raises(Refusal, match="filled up"):
        desk.accept(second)


def test_the_cabin_is_part_of_the_terms(desk, booking, flight):
    offer = Offer.objects.prefetch_related("legs").get(pk=propose(booking, flight).pk)
    before = offer.digest()
    offer.legs.all()[0].cabin = "first"
    assert offer.digest() != before


def test_seats_and_fares_add_up_after_two_rebookings(desk, flight):
    booking, legs = desk.booking(fare="100.01", party=2), via_charlotte(desk)
    desk.accept(show(desk, booking, *legs))
    desk.change_flight(legs[1], status="cancelled")
    onward = desk.flight(route="CLT-FLL", hours=29)
    desk.accept(show(desk, booking, legs[0], onward))
    assert [desk.seats_left(leg) for leg in (*legs, onward)] == [7, 9, 7]

    desk.change_flight(legs[0], status="cancelled")
    desk.accept(show(desk, booking, flight))
    assert [desk.seats_left(leg) for leg in (*legs, onward, flight)] == [9, 9, 9, 7]
    assert [segment.fare_minor for segment in booking.current_segments()] == [100_01]


def test_an_offer_ends_when_the_flight_that_feeds_it_slips(desk):
    own = desk.flight(route="EWR-CLT", hours=19)
    booking = desk.booking(own, desk.cancelled_flight(route="CLT-FLL", hours=23))
    onward = desk.flight(route="CLT-FLL", hours=23)
    offer = show(desk, booking, own, onward)

    desk.change_flight(own, estimated_departs=at(19.25))
    desk.settle()
    assert (fresh(offer).state, itinerary_rules.offers_to_recheck(most=9)) == ("shown", [])

    desk.change_flight(own, estimated_departs=at(19.5))
    with pytest.raises(Stale, match="no longer connects"):
        desk.accept(offer)
    desk.settle()
    assert (fresh(offer).state, desk.seats_left(onward)) == ("withdrawn", 9)


def test_an_offer_ends_when_the_return_moves_before_it_lands(desk, flight):
    back = desk.flight(route="FLL-EWR", hours=30)
    offer = show(desk, desk.booking(desk.cancelled_flight(), back), flight)
    desk.change_flight(back, estimated_departs=at(27.5))
    desk.settle()
    assert fresh(offer).withdrawn_because == itinerary_rules.NO_LONGER_CONNECTS


def test_an_offer_ends_when_a_flight_that_it_keeps_is_cancelled(desk):
    own = desk.flight(route="EWR-CLT", hours=19)
    booking = desk.booking(own, desk.cancelled_flight(route="CLT-FLL", hours=23))
    offer = show(desk, booking, own, desk.flight(route="CLT-FLL", hours=24))
    desk.change_flight(own, status="cancelled")
    desk.settle()
    assert fresh(offer).state == "withdrawn"


def test_a_partner_that_was_dropped_cannot_be_accepted(desk, booking):
    desk.policy(partner_carriers="AA")
    offer = show(desk, booking, desk.flight(carrier="AA"))
    desk.policy(partner_carriers="")
    with pytest.raises(Stale, match="this airline"):
        desk.accept(offer)


def test_rechecking_takes_no_more_queries_for_more_offers(desk, django_assert_max_num_queries):
    flights, cancelled = [desk.flight(), desk.flight()], desk.cancelled_flight()
    for flight in flights * 8:
        propose(desk.booking(cancelled), flight)
    desk.change_flight(flights[0], status="cancelled")
    with django_assert_max_num_queries(38):
        lifecycle.withdraw_where_flights_changed()
    Offer.objects.update(expires_at=timezone.now())
    with django_assert_max_num_queries(28):
        lifecycle.expire_due()
    states = [offer.state for offer in Offer.objects.all()]
    assert states == ["withdrawn", "expired"] * 8
    assert [desk.seats_left(flight) for flight in flights] == [9, 9]


def test_what_breaks_a_trip(desk):
    def trouble(route="EWR-LHR", shift=0.0, hours=24, **fields):
        flight = desk.flight(route=route, hours=hours, estimated_departs=at(hours + shift))
        return trips.journey_to_change(desk.booking(segments=[seated(flight, **fields)])).trouble

    assert [trouble(shift=shift) for shift in (-1.1, -1, 4.9, 5)] == [
        "earlier",
        None,
        None,
        "delayed",
    ]
    assert [trouble("EWR-YYZ", shift) for shift in (2.9, 3)] == [None, "delayed"]
    assert trouble(hours=-1, denied_boarding=True) == "denied_boarding"


def test_a_tight_connection_is_missed_only_if_it_is_tighter_than_it_was_sold(desk):
    first, second = via_charlotte(desk, wait=0.5)
    booking = desk.booking(first, second)
    assert not trips.journey_to_change(booking).is_broken
    desk.change_flight(first, estimated_departs=at(24.1))
    assert trips.journey_to_change(booking).trouble == "missed_connection"


def test_a_trip_that_the_airline_moved_is_broken_until_they_choose(desk, flight):
    old, new = desk.cancelled_flight(), desk.flight(hours=20)
    booking = desk.booking(old)
    desk.booking(locator=booking.locator, segments=[seated(old, state="moved"), seated(new)])
    assert trips.journey_to_change(booking).trouble == "moved"
    desk.accept(show(desk, booking, flight))
    assert not trips.journey_to_change(booking).is_broken


def test_a_day_trip_from_a_nearby_airport_keeps_its_return(desk):
    back = desk.flight(route="FLL-EWR", hours=32)
    booking = desk.booking(desk.cancelled_flight(), back)
    desk.accept(show(desk, booking, desk.flight(route="JFK-FLL")))
    assert [len(journey.segments) for journey in trips.journeys_of(booking)] == [1, 1]


def test_accepting_one_repair_of_a_connection_ends_the_other(desk):
    first, second = via_charlotte(desk)
    booking = desk.booking(first, second)
    desk.change_flight(first, estimated_departs=at(24.5))
    earlier, later = desk.flight(route="EWR-CLT", hours=23), desk.flight(route="CLT-FLL", hours=30)
    made = [propose(booking, earlier, second), propose(booking, first, later)]
    desk.accept(showing.show(booking, made, actor=desk.reviewer)[0])
    assert (fresh(made[1]).state, desk.seats_left(later)) == ("withdrawn", 9)


def test_a_trip_that_any_law_would_refund_is_broken(desk):
    owed = 0
    for route, shift in product(["EWR-FLL", "EWR-YYZ", "FRA-EWR", "LHR-FRA"], [-3, -1.1, 3, 5, 6]):
        flight = desk.flight(route=route, estimated_departs=at(24 + shift), cause="carrier")
        booking = desk.booking(flight)
        if entitlements.refund_due(booking):
            owed += 1
            assert trips.journey_to_change(booking).is_broken, (route, shift)
    assert owed > 10
