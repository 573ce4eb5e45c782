"""A file of bookings against a passenger's acceptance."""

from functools import partial

import pytest
from django.db import IntegrityError

from rebooking.core.actors import COMMAND
from rebooking.models import Booking, Flight
from tests.rebooking.imports.files import BOOKINGS, FLIGHTS, load, plan
from tests.world import World

pytestmark = pytest.mark.postgresql


@pytest.fixture
def accept_during_an_import(race, clock):
    """The file says that the flight was refunded elsewhere. Returns the party's segments."""
    desk = World(clock)
    load("flights", FLIGHTS)
    load("bookings", BOOKINGS)
    booking = Booking.objects.get(locator="K7QX2M")
    token = desk.token(*desk.show(booking, flights=[Flight.objects.get(number=509)]))
    refunded = BOOKINGS.replace("currency", "currency,segment_state")
    refunded = refunded.replace("USD", "USD,refunded_elsewhere").replace("mei@", "new@")

    def run():
        race(
            lambda: plan("bookings", refunded).save(actor=COMMAND),
            lambda: desk.redeem(token),
            pause_after="rebooking.door.updates.preview_reports",
        )
        return sorted(booking.segments.values_list("state", flat=True))

    return run


@pytest.mark.parametrize("most_keys", [500, 1], ids=["a small file", "a large file"])
def test_nobody_gets_a_seat_for_a_fare_that_the_file_refunds(
    accept_during_an_import, monkeypatch, most_keys
):
    monkeypatch.setattr("rebooking.core.locks.MAX_KEYS", most_keys)
    assert accept_during_an_import() == ["refunded_elsewhere"]


def test_without_the_lock_they_do(accept_during_an_import, unlock):
    unlock("rebooking.door.updates")
    assert accept_during_an_import() == ["active", "refunded_elsewhere"]


@pytest.fixture
def report_twice(desk, race):
    report = partial(desk.booking, desk.cancelled_flight(), locator="K7QX2M")
    return lambda: [
        type(each)
        for each in race(report, report, pause_after="rebooking.door.updates.preview_reports")
    ]


def test_a_new_booking_that_is_reported_twice_at_once_is_made_once(report_twice):
    assert (report_twice(), Booking.objects.count()) == ([Booking, Booking], 1)


def test_without_the_lock_on_its_reference_the_second_report_fails(report_twice, unlock):
    unlock("rebooking.door.updates")
    assert report_twice() == [Booking, IntegrityError]


@pytest.fixture
def report_both_sides_of_midnight(desk, race):
    """A new flight and its retiming arrive at once. Returns how many flights that makes."""

    def run():
        race(
            *(partial(desk.flight, hours=hours, number=507) for hours in (11.5, 12.75)),
            pause_after="rebooking.bookings.flights.preview_reports",
        )
        return Flight.objects.count()

    return run


def test_a_flight_reported_for_two_days_at_once_is_made_once(report_both_sides_of_midnight):
    assert report_both_sides_of_midnight() == 1


def test_without_the_lock_on_its_number_it_is_made_twice(report_both_sides_of_midnight, unlock):
    unlock("rebooking.bookings.flights")
    assert report_both_sides_of_midnight() == 2
