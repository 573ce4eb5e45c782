import pytest

from rebooking.core.actors import ASSISTANT
from rebooking.core.errors import Invalid, Refusal
from rebooking.models import Hold, Offer
from rebooking.offers import itinerary_offers
from tests.world import fresh


def propose(booking, *itineraries):
    """Make offers as the assistant does, and leave them unsent."""
    flight_ids = [[flight.pk for flight in flights] for flights in itineraries]
    return itinerary_offers.offer_itineraries(booking, flight_ids, actor=ASSISTANT)


def held(made):
    return [fresh(offer).is_held for offer in made]


def test_the_whole_party_is_held_on_every_leg(desk):
    legs = desk.flight(route="EWR-CLT"), desk.flight(route="CLT-FLL", hours=28, seats=3)
    propose(desk.booking(party=3), legs)
    assert [desk.seats_left(leg) for leg in legs] == [6, 0]


def test_one_leg_without_room_for_everyone_means_nothing_is_offered_or_held(desk, flight):
    legs = desk.flight(route="EWR-CLT"), desk.flight(route="CLT-FLL", hours=28, seats=2)
    with pytest.raises(Refusal, match="full"):
        propose(desk.booking(party=3), [flight], legs)
    assert not Offer.objects.exists()
    assert not Hold.objects.exists()


def test_a_seat_held_for_one_booking_is_not_offered_to_another(desk):
    last_seat = desk.flight(seats=1)
    propose(desk.booking(), [last_seat])
    with pytest.raises(Refusal, match="full"):
        propose(desk.booking(), [last_seat])


@pytest.mark.parametrize("choice", [[], [0, 1, 2, 3], [0, 0]], ids=["none", "four", "twice"])
def test_one_to_three_different_itineraries_are_offered_at_a_time(desk, booking, choice):
    flights = [desk.flight() for _ in range(4)]
    with pytest.raises(Invalid):
        propose(booking, *([flights[at]] for at in choice))


def test_a_booking_holds_three_itineraries_at_most(desk, booking):
    made = [propose(booking, [desk.flight()])[0] for _ in range(4)]
    assert held(made) == [True, True, True, False]


def test_a_booking_never_holds_the_same_flight_twice(desk, booking, flight):
    propose(booking, [flight])
    propose(booking, [flight])
    assert desk.seats_left(flight) == 8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seats", "expected"),
    [
        ([1, 1, 1], [True, False, False]),
        ([9, 3, 4], [True, False, True]),
        ([1, 9, 9], [True, True, True]),
    ],
)
def test_where_seats_are_scarce_only_the_best_is_held(desk, booking, seats, expected):
    assert held(desk.show(booking, flights=[desk.flight(seats=n) for n in seats])) == expected


def test_new_flights_take_over_the_holds_of_the_last_ones_best_first(desk, booking, flight):
    [earlier] = desk.show(booking, flights=[flight])
    later = desk.show(booking, flights=[desk.flight(seats=1), desk.flight(seats=9)])
    assert (fresh(earlier).state, desk.seats_left(flight)) == ("withdrawn", 9)
    assert held(later) == [True, True]


def test_an_unheld_offer_can_be_accepted_while_there_is_room(desk, booking, flight):
    scarce = desk.flight(seats=1)
    _, unheld = desk.show(booking, flights=[flight, scarce])
    desk.accept(unheld)
    assert desk.flights_of(booking) == [scarce]
    assert (desk.seats_left(flight), desk.seats_left(scarce)) == (9, 0)


def test_an_unheld_offer_that_has_filled_is_refused_and_the_others_stand(desk, booking, flight):
    scarce = desk.flight(seats=1)
    best, unheld = desk.show(booking, flights=[flight, scarce])
    propose(desk.booking(), [scarce])

    with pytest.raises(Refusal, match="filled up"):
        desk.accept(unheld)
    assert (fresh(best).state, fresh(best).is_held) == ("shown", True)
    assert desk.seats_left(scarce) == 0


def test_when_the_airline_cuts_the_seats_the_first_to_accept_keeps_theirs(desk):
    flight = desk.flight(seats=2)
    first, second = (desk.show(desk.booking(), flights=[flight])[0] for _ in range(2))
    desk.change_flight(flight, seats_free=1)

    assert desk.accept(second).state == "accepted"
    with pytest.raises(Refusal, match="filled up"):
        desk.accept(first)


def test_an_unsent_offer_lapses_at_the_longer_limit(desk, booking, flight):
    [offer] = propose(booking, [flight])
    desk.wait(minutes=119)
    assert desk.seats_left(flight) == 8
    desk.wait(minutes=1)
    assert (fresh(offer).state, desk.seats_left(flight)) == ("expired", 9)


def test_a_shown_offer_frees_its_seats_when_its_time_is_up(desk, booking, flight):
    desk.policy(hold_time="10m")
    [offer] = desk.show(booking, flights=[flight])
    desk.wait(minutes=9)
    assert desk.seats_left(flight) == 8
    desk.wait(minutes=1)
    assert (fresh(offer).state, desk.seats_left(flight)) == ("expired", 9)


def test_seats_come_back_when_the_passenger_is_moved_a_second_time(desk, booking, flight):
    desk.accept(*desk.show(booking, flights=[flight]))
    desk.accept(*desk.show(booking, flights=[desk.flight(hours=30)]))
    assert desk.seats_left(flight) == 9
