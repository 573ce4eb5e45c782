"""Rights when a flight's times change more than once, or its two ends change apart."""

from datetime import timedelta

from rebooking.bookings import trips
from rebooking.models.rights import Head
from tests.rebooking.entitlements.helpers import compensation, delay, in_europe, rights

EUROPEAN = {"route": "AMS-BCN", "carrier": "KL", "cause": "carrier"}


def test_a_new_flight_that_is_already_due_in_late_does_not_count_as_leaving_early(desk):
    booking, new = in_europe(desk, cause="extraordinary"), desk.flight(**EUROPEAN)
    desk.change_flight(new, status="delayed", estimated_arrives=new.arrives + timedelta(minutes=90))
    desk.accept(*desk.show(booking, flights=[new]))
    assert trips.journey_to_change(booking).trouble is None
    assert rights(booking).refund is None


def test_each_end_of_a_retimed_flight_is_measured_against_its_own_promise(desk):
    quicker, earlier = desk.flight(hours=99, **EUROPEAN), desk.flight(**EUROPEAN)
    bookings = [desk.booking(quicker), desk.booking(earlier)]
    desk.change_flight(quicker, arrives=quicker.arrives - timedelta(minutes=70))
    desk.change_flight(earlier, departs=earlier.departs - timedelta(minutes=70))
    assert [compensation(booking) for booking in bookings] == [[], ["€250.00"]]


def test_a_short_delay_on_the_day_does_not_turn_an_old_retiming_into_compensation(desk):
    flight, later = desk.flight(hours=20 * 24, **EUROPEAN), timedelta(hours=4)
    booking = desk.booking(flight)
    desk.change_flight(flight, departs=flight.departs + later, arrives=flight.arrives + later)
    desk.clock.shift(timedelta(days=20))
    delay(desk, flight, 5, cause="carrier")
    desk.clock.shift(timedelta(days=1))
    assert compensation(booking) == []
    assert "timetable" in rights(booking).questions[0].why
    delay(desk, flight, 180, cause="carrier")
    assert compensation(booking) == ["€250.00"]


def test_putting_off_a_delayed_trip_earns_no_hotel(desk):
    late = desk.flight(hours=1, **EUROPEAN)
    booking = desk.booking(late)
    desk.change_flight(late, status="delayed", estimated_departs=late.departs + timedelta(hours=5))
    desk.accept(*desk.show(booking, flights=[desk.flight(hours=70, **EUROPEAN)]))
    assert [debt.head for debt in rights(booking).care] == [Head.MEAL]
    desk.clock.shift(timedelta(days=1))
    assert rights(booking).care == []
