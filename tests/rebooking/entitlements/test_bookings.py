"""The rights of stored bookings."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from rebooking import entitlements
from rebooking.core.errors import Invalid, NotAllowed, Refusal, Stale
from rebooking.core.models import Event
from rebooking.core.money import Money
from rebooking.offers import money_offers
from tests.rebooking.entitlements.helpers import (
    compensation,
    delay,
    in_europe,
    on,
    report,
    rights,
    shown,
)
from tests.world import START


def rebook(desk, booking, hours, **flight):
    new = desk.flight(**{"route": "AMS-BCN", "carrier": "KL", "hours": hours, **flight})
    desk.accept(desk.show(booking, flights=[new])[0])
    return new


class TestRefunds:
    def test_it_is_the_unflown_part_with_taxes_and_extras_for_everyone(self, desk):
        out, back = desk.flight(hours=-72), desk.cancelled_flight(route="FLL-EWR")
        segments = [on(out, flown=True), on(back, "100", taxes=Money(20_00), extras=Money(5_00))]
        refund = rights(desk.booking(out, party=2, segments=segments)).refund
        assert (refund.amount, refund.rule) == (
            Money(250_00),
            "The flight was cancelled (14 CFR 260.6)",
        )

    def test_a_delay_is_judged_by_the_law_over_its_route(self, desk):
        for route, cause, enough in [
            ("EWR-FLL", "", 180),
            ("AMS-BCN", "", 300),
            ("YYZ-YVR", "safety", 180),
            ("YYZ-YVR", "extraordinary", 48 * 60 + 1),
            ("NRT-SYD", "", 360),
        ]:
            flight = desk.flight(route=route)
            booking = desk.booking(flight)
            delay(desk, flight, enough - 1, cause=cause)
            assert not rights(booking).refund, route
            delay(desk, flight, enough, cause=cause)
            assert rights(booking).refund, route

    def test_a_missed_connection_is_refunded(self, desk):
        first = desk.flight(route="EWR-ORD")
        booking = desk.booking(first, desk.flight(route="ORD-DEN", hours=28))
        delay(desk, first, 15)
        assert not rights(booking).refund
        delay(desk, first, 16)
        assert rights(booking).refund.rule == "A connection can no longer be made"

    def test_the_airlines_move_is_measured_against_the_original_trip(self, desk):
        for new, cabin, trigger in [
            ([("EWR-FLL", 26.9)], "business", None),
            ([("EWR-FLL", 27)], "business", "arrives 3 hours or more late"),
            ([("EWR-FLL", 21)], "business", "leaves 3 hours or more early"),
            ([("JFK-FLL", 24)], "business", "another airport"),
            ([("EWR-ATL", 22), ("ATL-FLL", 26)], "business", "more connections"),
            ([("EWR-FLL", 24)], "economy", "cabin is lower"),
        ]:
            old = desk.flight()
            booking = desk.booking(old, segments=[on(old, cabin="business")])
            legs = [on(desk.flight(route=route, hours=at), cabin=cabin) for route, at in new]
            report(desk, booking, on(old, state="moved"), *legs)
            refund = rights(booking).refund
            assert (trigger in refund.rule) if trigger else refund is None, new

    def test_small_moves_add_up(self, desk):
        first, second, third = (desk.flight(hours=at) for at in (24, 26, 28))
        booking = desk.booking(first)
        report(desk, booking, on(first, state="moved"), on(second))
        assert not rights(booking).refund
        report(desk, booking, on(second, state="moved"), on(third))
        assert rights(booking).refund

    def test_accepting_other_flights_ends_it_until_they_break_too(self, desk):
        booking = in_europe(desk)
        new = rebook(desk, booking, 40)
        assert not rights(booking).refund
        desk.change_flight(new, status="cancelled")
        assert rights(booking).refund.amount == Money(140_00, "EUR")


class TestCompensation:
    def test_it_is_for_each_passenger_in_the_laws_currency(self, desk):
        assert compensation(in_europe(desk, party=3, currency="USD")) == ["€750.00"]

    def test_notice_runs_from_the_announcement(self, desk):
        for notice, owed in [(336, []), (335, ["€250.00"])]:
            told = START + timedelta(hours=19 - notice)
            flight = desk.cancelled_flight(route="AMS-BCN", cause="carrier", announced_at=told)
            assert compensation(desk.booking(flight)) == owed

    @pytest.mark.slow
    def test_a_rerouting_is_measured_against_the_original_trip(self, desk):
        for hours, owed in [(20, []), (21, ["€125.00"]), (22, ["€250.00"])]:
            booking = in_europe(desk)
            rebook(desk, booking, hours)
            assert compensation(booking) == owed

    def test_choosing_a_later_flight_than_was_offered_goes_to_staff(self, desk):
        booking = in_europe(desk)
        soon, late = (desk.flight(route="AMS-BCN", carrier="KL", hours=at) for at in (20, 30))
        desk.accept(desk.show(booking, flights=[soon, late])[1])
        assert compensation(booking) == []
        assert "could have arrived sooner" in rights(booking).questions[0].why

    def test_a_delay_pays_on_arrival(self, desk):
        flight = desk.flight(route="AMS-BCN")
        booking = desk.booking(flight)
        delay(desk, flight, 200, cause="carrier")
        assert (compensation(booking), rights(booking).may_follow) == ([], True)
        desk.clock.move_to(flight.estimated_arrives)
        assert compensation(booking) == ["€250.00"]

    def test_a_no_gives_its_rule_only_where_a_law_applies(self, desk):
        assert "extraordinary" in rights(in_europe(desk, cause="extraordinary")).no_compensation
        assert rights(in_europe(desk, route="NRT-SYD")).no_compensation == ""

    def test_it_outlasts_the_refund(self, desk):
        booking = in_europe(desk, currency="USD")
        desk.refund(booking=booking)
        desk.wait(minutes=11)
        assert booking.refund_requests.get().state == "paid"
        assert compensation(booking) == ["€250.00"]

    def test_a_flight_cancelled_after_it_was_given_up_pays_nothing(self, desk):
        back = desk.flight(route="BCN-AMS", hours=100)
        out = desk.cancelled_flight(route="AMS-BCN", cause="extraordinary")
        booking = desk.booking(out, back, fare="100")
        desk.refund(booking=booking)
        desk.wait(minutes=11)
        desk.change_flight(back, status="cancelled", cause="carrier")
        assert compensation(booking) == []

    def test_a_trip_refunded_elsewhere_goes_to_staff(self, desk):
        booking = in_europe(desk)
        [flight] = desk.flights_of(booking)
        report(desk, booking, on(flight, "140", "EUR", state="refunded_elsewhere"))
        found = rights(booking)
        assert (found.refund, found.compensation, len(found.questions)) == (None, [], 1)

    def test_denied_boarding_counts_taxes_but_not_extras(self, desk):
        old, new = desk.flight(), desk.flight(hours=25.5)
        price = {"taxes": Money(20_00), "extras": Money(50_00)}
        booking = desk.booking(old, segments=[on(old, "100", denied_boarding=True, **price)])
        desk.accept(desk.show(booking, flights=[new])[0])
        assert compensation(booking) == ["$240.00"]

    def test_a_lower_cabin_is_repaid_once_flown(self, desk):
        old, new = desk.flight(route="AMS-BCN"), desk.flight(route="AMS-BCN")
        booking = desk.booking(old, segments=[on(old, "500", cabin="business")])
        report(desk, booking, on(old, "500", state="moved"), on(new, "500", cabin="economy"))
        assert compensation(booking) == []
        desk.clock.move_to(new.arrives)
        assert compensation(booking) == ["$150.00"]

    def test_an_unknown_carrier_matters_only_until_the_admin_describes_it(self, desk):
        booking = desk.booking(
            desk.cancelled_flight(route="JFK-CDG", carrier="ZZ", cause="carrier")
        )
        assert "carrier's home" in rights(booking).questions[0].why
        desk.policy(carrier_homes="zz fr small")
        assert compensation(booking) == ["€600.00"]
        with pytest.raises(Invalid, match="like 4N CA small"):
            desk.policy(carrier_homes="ZZ France")


class TestCare:
    def care(self, booking):
        return {debt.head: str(debt.amount) for debt in rights(booking).care}

    def test_a_night_adds_a_room_for_every_two(self, desk):
        booking = in_europe(desk, cause="extraordinary", party=3)
        rebook(desk, booking, 43)
        assert self.care(booking) == {"meal": "$75.00", "hotel": "$300.00"}
        desk.wait(hours=43)
        assert self.care(booking) == {}

    @pytest.mark.slow
    def test_each_day_has_one_voucher_and_midnight_starts_no_day(self, desk):
        booking = in_europe(desk)
        rebook(desk, booking, 50)
        for offer in shown(money_offers.offer_care, booking):
            desk.accept(offer)
        desk.wait(hours=32)  # Two in the morning in Amsterdam.
        assert self.care(booking) == {}
        desk.wait(hours=3)
        assert self.care(booking) == {"meal": "$25.00"}

    def test_it_runs_from_a_day_before_the_flight(self, desk):
        flight = desk.cancelled_flight(route="AMS-BCN", hours=48)
        booking, minute = desk.booking(flight), timedelta(minutes=1)
        opens = flight.departs - timedelta(days=1)
        for at, is_owed in [(opens - minute, False), (opens, True)]:
            desk.clock.move_to(at, tick=False)
            assert bool(self.care(booking)) == is_owed, at

    def test_two_weeks_notice_leaves_nobody_waiting(self, desk):
        for notice, is_owed in [(336, False), (335, True)]:
            told = START + timedelta(hours=19 - notice)
            flight = desk.cancelled_flight(route="AMS-BCN", announced_at=told)
            assert bool(self.care(desk.booking(flight))) == is_owed

    def test_nor_does_asking_for_a_refund(self, desk):
        desk.refund(booking=(booking := in_europe(desk, currency="USD")))
        assert self.care(booking) == {}

    def test_the_airline_s_promise_starts_at_three_hours(self, desk):
        booking = desk.booking(flight := desk.flight(hours=2))
        for minutes, is_owed in [(179, False), (180, True)]:
            delay(desk, flight, minutes, cause="safety")
            assert bool(self.care(booking)) == is_owed

    def test_the_law_s_ground_is_given_before_the_promise(self, desk):
        assert "Article 9" in rights(in_europe(desk)).care[0].rule

    def test_where_no_law_asks_it_is_the_airlines_policy(self, desk):
        at_fault = desk.booking(desk.cancelled_flight(cause="carrier"))
        assert self.care(at_fault) == {"meal": "$25.00", "hotel": "$150.00"}
        assert self.care(desk.booking(desk.cancelled_flight(cause="extraordinary"))) == {}
        desk.policy(care_when_at_fault="off")
        assert self.care(at_fault) == {}


class TestWhatCountsAsDisrupted:
    """It opens the form for expenses."""

    @pytest.mark.parametrize(
        ("leaves", "lands", "counts"), [(119, 119, False), (120, 0, True), (0, 120, True)]
    )
    def test_two_hours_at_either_end(self, desk, leaves, lands, counts):
        booking = desk.booking(flight := desk.flight())
        desk.change_flight(
            flight,
            estimated_departs=flight.departs + timedelta(minutes=leaves),
            estimated_arrives=flight.arrives + timedelta(minutes=lands),
        )
        assert rights(booking).is_disrupted == counts

    def test_any_move_by_the_airline(self, desk):
        booking = desk.booking(old := desk.flight())
        report(desk, booking, on(old, state="moved"), on(desk.flight(hours=24.5)))
        found = rights(booking)
        assert (found.is_disrupted, found.refund, len(found.breaks)) == (True, None, 1)

    def test_and_it_still_counts_once_they_have_chosen_flights_as_good(self, desk):
        rebook(desk, booking := in_europe(desk), 19.5)
        assert (rights(booking).is_disrupted, rights(booking).breaks) == (True, [])

    def test_a_delay_is_a_break_once_it_earns_a_refund(self, desk):
        booking = desk.booking(flight := desk.flight(route="AMS-BCN"))
        for minutes, breaks in [(299, 0), (300, 1)]:
            delay(desk, flight, minutes)
            assert len(rights(booking).breaks) == breaks

    def test_a_move_that_earns_a_refund_though_it_is_on_time(self, desk):
        booking = desk.booking(old := desk.flight(), segments=[on(old, cabin="business")])
        report(desk, booking, on(old, state="moved"), on(desk.flight(), cabin="economy"))
        assert [broken.trouble for broken in rights(booking).breaks] == ["moved"]


class TestSettling:
    def test_a_refund_and_care_that_depend_on_the_cause_are_questions(self, desk):
        booking = desk.booking(flight := desk.flight(route="YYZ-YVR", hours=2))
        delay(desk, flight, 200)
        found = rights(booking)
        asked = {asked.head: asked.unexplained for asked in found.questions}
        assert (asked["refund"], asked["meal"], len(found.breaks)) == ([flight], [flight], 1)

    def test_only_flights_with_no_cause_are_named_as_unexplained(self, desk):
        reported, ruled, unknown = (
            desk.cancelled_flight(route=route, hours=hours, cause=cause)
            for route, hours, cause in [
                ("AMS-FRA", 19, "carrier"),
                ("FRA-MAD", 23, ""),
                ("MAD-LIS", 27, ""),
            ]
        )
        entitlements.settle_cause(ruled, "carrier", note="No crew.", actor=desk.lead)
        [question] = rights(desk.booking(reported, ruled, unknown)).questions
        assert question.unexplained == [unknown]

    def test_and_none_when_the_cause_is_not_the_question(self, desk):
        booking = desk.booking(
            flight := desk.flight(route="YYZ-YVR"), segments=[on(flight, denied_boarding=True)]
        )
        assert [asked.unexplained for asked in rights(booking).questions] == [[]]

    def test_an_unknown_cause_holds_back_only_what_depends_on_it(self, desk):
        booking = in_europe(desk, cause="")
        found = rights(booking)
        assert (bool(found.refund), bool(found.care), found.compensation) == (True, True, [])
        with pytest.raises(money_offers.NeedsStaff, match="depends on the cause"):
            money_offers.offer_compensation(booking, actor=desk.reviewer)
        assert not rights(desk.booking()).questions

    def test_a_lead_settles_the_cause_until_the_airline_does(self, desk):
        booking = in_europe(desk, cause="")
        [flight] = rights(booking).questions[0].unexplained
        with pytest.raises(NotAllowed):
            entitlements.settle_cause(flight, "carrier", note="No crew.", actor=desk.reviewer)
        entitlements.settle_cause(flight, "carrier", note="No crew.", actor=desk.lead)
        assert compensation(booking) == ["€250.00"]
        assert Event.objects.get(kind="rights.cause_settled").actor_name == "lead"
        desk.change_flight(flight, cause="extraordinary")
        assert compensation(booking) == []
        with pytest.raises(Refusal, match="last word"):
            entitlements.settle_cause(flight, "carrier", note="No crew.", actor=desk.lead)

    def test_staff_settle_a_disputed_case_once(self, desk):
        flight = desk.flight(route="CDG-JFK", hours=-12)
        booking = desk.booking(flight, party=2)
        delay(desk, flight, 240, cause="carrier")
        [question] = rights(booking).questions

        def settle(actor):
            asked = Money(600_00, "EUR")
            entitlements.settle(booking, question.key, asked, note="Door at 4 h 1.", actor=actor)

        with pytest.raises(NotAllowed):
            settle(desk.approver)
        settle(desk.reviewer)
        assert compensation(booking) == ["€1,200.00"]
        assert Event.objects.get(kind="rights.settled").booking_id == booking.pk
        with pytest.raises(Stale):
            settle(desk.reviewer)


def test_many_bookings_cost_the_queries_of_one(desk):
    bookings = [in_europe(desk) for _ in range(5)]
    with CaptureQueriesContext(connection) as one:
        entitlements.of_bookings(bookings[:1])
    with CaptureQueriesContext(connection) as five:
        entitlements.of_bookings(bookings)
    assert len(one) == len(five)
