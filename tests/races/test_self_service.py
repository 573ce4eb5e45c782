"""A passenger who presses a button on two devices at once."""

from functools import partial

import pytest

from rebooking.core.actors import PASSENGER
from rebooking.models import Acceptance, Hold, Offer
from review.portal import flight_buttons, next_flight
from review.portal.choices import Choices
from review.portal.flight_buttons import DepartureTime
from tests.world import fresh

pytestmark = pytest.mark.postgresql


@pytest.fixture
def press_twice(desk, race):
    conversation = desk.conversation(booking := desk.booking())
    desk.flight()

    def press():
        return flight_buttons.find_flights(
            fresh(conversation), DepartureTime(), None, actor=PASSENGER
        )

    def press_twice():
        race(press, press, pause_after="rebooking.offers.holds.lock_flights")
        return booking.offers.count(), conversation.messages.count()

    return press_twice


def test_they_get_one_card_one_seat_and_one_notice(press_twice):
    assert (press_twice(), Hold.objects.count()) == ((1, 1), 1)


def test_without_the_lock_offers_pile_up(press_twice, no_booking_lock):
    assert press_twice() == (2, 2)


@pytest.mark.parametrize("bookings", [1, 2])
def test_two_presses_on_a_suggestion_take_its_last_seat_once(desk, race, bookings):
    lost, flight = desk.cancelled_flight(), desk.flight(hours=26, seats=1)

    def press(booking):
        found = next_flight.find(Choices(fresh(booking).snapshot()), [])
        posted = (desk.conversation(booking), found.option, found.token)
        return partial(next_flight.accept_suggestion, *posted, actor=PASSENGER)

    party = [desk.booking(lost) for _ in range(bookings)]
    presses = press(party[0]), press(party[-1])
    _, second = race(*presses, pause_after="rebooking.offers.holds.lock_flights")
    assert second.is_repeat if bookings == 1 else str(second) == next_flight.GONE
    assert (Acceptance.objects.count(), Offer.objects.count(), desk.seats_left(flight)) == (1, 1, 0)
