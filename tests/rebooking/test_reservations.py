"""The reservation system has the last word, but its word may be behind the desk's."""

import pytest

from rebooking.core.models import Event
from tests.world import fresh


@pytest.fixture
def cancelled(desk, booking):
    return desk.flights_of(booking)[0]


@pytest.fixture
def report(desk, booking):
    return lambda *flights, **fields: desk.booking(*flights, locator=booking.locator, **fields)


@pytest.fixture
def rebooked(desk, booking, cancelled, flight):
    desk.accept(*desk.show(booking, flights=[flight]))


def test_the_same_report_again_changes_nothing(desk, booking, cancelled, flight, report):
    [offer] = desk.show(booking, flights=[flight])
    events = Event.objects.count()
    assert report(cancelled).revision == 1
    assert (fresh(offer).state, Event.objects.count()) == ("shown", events)


@pytest.mark.parametrize(
    "change", [{"party": 2}, {"fare": "99"}, {"flown": True}, {"email": "new@example.com"}]
)
def test_a_change_is_logged_as_the_airlines_and_withdraws_open_offers(
    desk, booking, cancelled, flight, report, change
):
    [offer] = desk.show(booking, flights=[flight])
    assert report(cancelled, **change).revision == 2
    assert (fresh(offer).state, desk.seats_left(flight)) == ("withdrawn", 9)
    assert Event.objects.get(kind="booking.updated_by_the_airline").actor == "API key reservations"


@pytest.mark.usefixtures("rebooked")
class TestAfterRebooking:
    def test_a_report_from_before_does_not_undo_it(self, desk, cancelled, flight, report):
        assert desk.flights_of(report(cancelled)) == [flight]

    def test_nor_does_it_undo_a_second_rebooking(self, desk, booking, cancelled, report):
        second = desk.flight(hours=30)
        desk.accept(*desk.show(booking, flights=[second]))
        assert desk.flights_of(report(cancelled)) == [second]

    def test_a_report_that_has_caught_up_changes_nothing(self, desk, booking, flight, report):
        revision = fresh(booking).revision
        assert (report(flight).revision, desk.seats_left(flight)) == (revision, 8)

    def test_the_airline_can_move_them_again_which_frees_the_seat(self, desk, flight, report):
        another = desk.flight(hours=30)
        assert desk.flights_of(report(another)) == [another]
        assert desk.seats_left(flight) == 9

    def test_it_can_then_put_them_back_on_the_first_flight(self, desk, cancelled, report):
        report(desk.flight(hours=30))
        assert desk.flights_of(report(cancelled)) == [cancelled]

    def test_a_report_from_before_does_not_revive_a_fare_since_refunded(
        self, desk, booking, cancelled, flight, report
    ):
        desk.change_flight(flight, status="cancelled")
        desk.refund(booking=booking)
        desk.wait(minutes=10)
        assert desk.flights_of(report(cancelled)) == []


def test_a_refunded_flight_stays_given_up(desk, booking, cancelled, report):
    desk.refund(booking=booking)
    desk.wait(minutes=10)
    assert desk.flights_of(report(cancelled)) == []

    report(cancelled, flown=True)
    assert list(booking.segments.values_list("state", "flown")) == [("given_up", True)]
