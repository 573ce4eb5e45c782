"""Rights that outlast a change to the booking: a flight removed, swapped, downgraded or skipped."""

from datetime import timedelta

import pytest

from rebooking import entitlements
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.money import Money
from tests.approvals import finance
from tests.rebooking.entitlements.helpers import compensation, delay, in_europe, on, report, rights
from tests.world import fresh

EUROPEAN = {"route": "AMS-BCN", "carrier": "KL", "cause": "carrier"}


def drop_all(desk, booking):
    desk.booking(locator=booking.locator, currency=booking.currency, segments=[])


def asked(booking):
    return [question.head for question in rights(booking).questions]


def settle(desk, booking, head, each):
    [question] = [found for found in rights(booking).questions if found.head == head]
    entitlements.settle(booking, question.key, each, note="Looked it up.", actor=desk.reviewer)


class TestARemovedFlight:
    def test_staff_say_whether_its_refund_and_compensation_are_still_owed(self, desk):
        drop_all(desk, booking := in_europe(desk, currency="USD"))
        found = rights(booking)
        assert (found.refund, found.compensation, found.breaks, found.care) == (None, [], [], [])
        assert asked(booking) == ["refund", "compensation"]
        assert str(found.questions[0]).endswith("The party paid $140.00.")
        settle(desk, booking, "compensation", Money(250_00, "EUR"))
        settle(desk, booking, "refund", Money(0))
        assert (rights(booking).refund, compensation(booking)) == (None, ["€250.00"])
        assert asked(booking) == []

    @pytest.mark.slow
    def test_it_is_refunded_once_and_for_no_more_than_was_paid(self, desk):
        drop_all(desk, booking := desk.booking())
        with pytest.raises(Invalid, match="A refund is in USD"):
            settle(desk, booking, "refund", Money(100_00, "EUR"))
        settle(desk, booking, "refund", Money(999_00))
        finance.withdraw(desk.refund(booking=booking))
        refund = desk.refund(booking=booking)
        assert rights(booking).refund is None
        desk.wait(minutes=11)
        assert (fresh(refund).state, refund.amount) == ("paid", Money(212_50))
        with pytest.raises(Refusal, match="no refund is owed"):
            desk.refund(booking=booking)

    def test_an_intact_return_is_not_taken_for_its_replacement(self, desk):
        back = desk.flight(route="FLL-EWR", hours=99)
        booking = desk.booking(desk.cancelled_flight(), back, fare="100")
        report(desk, booking, on(back, "100"))
        settle(desk, booking, "refund", Money(100_00))
        assert rights(booking).refund.amount == Money(200_00)

    def test_nobody_is_asked_about_a_refund_that_the_desk_is_already_making(self, desk):
        drop_all(desk, booking := desk.refund().booking)
        assert asked(booking) == []

    @pytest.mark.parametrize(("minutes", "questions"), [(59, 2), (61, 0)])
    def test_it_has_no_rights_from_a_later_cancellation(self, desk, minutes, questions):
        drop_all(desk, booking := desk.booking(flight := desk.flight(**EUROPEAN)))
        desk.clock.shift(timedelta(minutes=minutes))
        desk.change_flight(flight, status="cancelled", cause="carrier")
        assert len(asked(booking)) == questions

    def test_a_late_flight_that_is_purged_after_landing_keeps_its_compensation(self, desk):
        booking = desk.booking(flight := desk.flight(**EUROPEAN))
        delay(desk, flight, 200, cause="carrier")
        desk.clock.move_to(flight.estimated_arrives)
        drop_all(desk, booking)
        assert (compensation(booking), asked(booking)) == (["€250.00"], [])

    def test_purging_the_first_leg_does_not_take_the_journey_out_of_the_eu(self, desk):
        first = desk.flight(route="AMS-JFK", hours=-4)
        second = desk.cancelled_flight(route="JFK-LAX", hours=2, cause="carrier")
        report(desk, booking := desk.booking(first, second), on(second))
        assert compensation(booking) == ["€600.00"]


class TestASwapThatIsNotCalledAMove:
    @pytest.mark.parametrize(
        ("hours", "heads"), [(30, ["refund", "compensation"]), (19.5, ["refund"])]
    )
    def test_it_is_measured_against_the_cancelled_flight(self, desk, hours, heads):
        booking = in_europe(desk, currency="USD")
        report(desk, booking, on(desk.flight(hours=hours, **EUROPEAN), "140"))
        assert asked(booking) == heads

    def test_its_refund_is_in_place_of_the_new_flight(self, desk):
        report(desk, booking := desk.booking(), on(new := desk.flight(hours=30)))
        settle(desk, booking, "refund", Money(212_50))
        refund = desk.refund(booking=booking)
        desk.wait(minutes=11)
        assert (fresh(refund).state, desk.flights_of(booking)) == ("paid", [])
        assert [segment.flight for segment in refund.offer.replaced] == [new]

    def test_the_new_flights_own_cancellation_needs_nobody(self, desk):
        report(desk, booking := desk.booking(), on(desk.cancelled_flight(hours=30)))
        assert (rights(booking).refund.amount, asked(booking)) == (Money(212_50), [])

    def test_of_an_intact_flight_it_is_the_passengers_own_change(self, desk):
        booking = desk.booking(desk.flight(**EUROPEAN))
        report(desk, booking, on(desk.flight(hours=40, **EUROPEAN)))
        assert (asked(booking), rights(booking).is_disrupted) == ([], False)


def test_a_lower_cabin_on_the_same_flight_goes_to_staff(desk):
    flight = desk.flight(route="CDG-JFK", carrier="AF")
    booking = desk.booking(flight, segments=[on(flight, cabin="business")])
    report(desk, booking, on(flight, cabin="economy"))
    assert (asked(booking), rights(booking).breaks) == (["refund"], [])
    report(desk, booking, on(flight, cabin="business"))
    assert asked(booking) == []
    report(desk, booking, on(flight, cabin="economy", flown=True))
    assert asked(booking) == ["downgrade"]


class TestACancelledFlightBeforeOneThatWasFlown:
    def test_it_is_still_refunded_and_later_flights_stay_booked(self, desk):
        out, back = desk.cancelled_flight(), desk.flight(route="FLL-EWR", hours=60)
        later = desk.flight(route="EWR-BOS", hours=200)
        segments = [on(out, "100"), on(back, flown=True), on(later)]
        refund = desk.refund(booking=(booking := desk.booking(out, segments=segments)))
        desk.wait(minutes=11)
        assert (fresh(refund).state, refund.amount) == ("paid", Money(100_00))
        assert desk.flights_of(booking) == [back, later]

    def test_not_if_the_flight_that_they_flew_took_its_place(self, desk):
        old, new = desk.cancelled_flight(), desk.flight(hours=30)
        found = rights(desk.booking(old, segments=[on(old), on(new, flown=True)]))
        assert (found.refund, found.questions) == (None, [])

    def test_within_one_journey_staff_say_whether_the_airline_carried_them(self, desk):
        first, second = desk.cancelled_flight(route="EWR-ORD"), desk.flight(route="ORD-DEN")
        booking = desk.booking(first, segments=[on(first, "80"), on(second, flown=True)])
        assert rights(booking).refund is None
        settle(desk, booking, "refund", Money(80_00))
        assert rights(booking).refund.amount == Money(80_00)
