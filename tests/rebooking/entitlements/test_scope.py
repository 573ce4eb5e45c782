"""Which journeys and which tickets each law covers."""

import json
from datetime import date

import pytest

from rebooking import entitlements
from rebooking.bookings.reports import ReportedSegment
from rebooking.core.errors import Invalid
from rebooking.core.money import Money
from rebooking.management.commands.entitlements import answer_line
from tests.rebooking.entitlements.helpers import compensation, delay, in_europe, on, report, rights


def connecting(desk, route, cancelled=0, carriers=("AC", "AC")):
    first, hub, last = route.split("-")
    return [
        desk.flight(
            route=leg,
            hours=19 + 5 * at,
            carrier=carriers[at],
            **({"status": "cancelled", "cause": "carrier"} if at == cancelled else {}),
        )
        for at, leg in enumerate([f"{first}-{hub}", f"{hub}-{last}"])
    ]


def party_paying(flight, *fares, currency="EUR", **facts):
    prices = [(Money.parse(fare, currency), None, None) for fare in fares]
    return ReportedSegment(flight, prices[0][0], own_prices=prices, **facts)


def answer(**fields):
    usual = {"event": "cancelled", "cause": "carrier", "passenger_travels": False}
    line = json.dumps({**usual, "fare_minor": 100_00, "currency": "USD", **fields})
    return answer_line(line.encode(), today=date(2027, 2, 8))


class TestConnections:
    @pytest.mark.slow
    @pytest.mark.parametrize("cancelled", [0, 1])
    def test_canada_covers_a_journey_that_only_connects_there(self, desk, cancelled):
        booking = desk.booking(*connecting(desk, "BOS-YYZ-NRT", cancelled), fare="100")
        assert rights(booking).may_follow
        desk.refund(booking=booking)
        desk.wait(minutes=11)
        assert compensation(booking) == ["CA$400.00"]

    @pytest.mark.parametrize(("hub", "carrier"), [("AMS", "KL"), ("LHR", "BA")])
    def test_europe_does_not(self, desk, hub, carrier):
        found = rights(desk.booking(*connecting(desk, f"BOS-{hub}-DEL", 1, [carrier] * 2)))
        assert (found.compensation, found.questions, found.may_follow) == ([], [], False)

    @pytest.mark.parametrize(("route", "owed"), [("MEX-ORD-NRT", ["$800.00"]), ("ORD-MEX-LIM", [])])
    def test_the_us_goes_by_the_flight_that_was_oversold(self, desk, route, owed):
        first, second = connecting(desk, route, None, ["UA"] * 2)
        segments = [on(first, "100", flown=True), on(second, "100", denied_boarding=True)]
        assert compensation(desk.booking(first, segments=segments)) == owed

    def test_a_downgrade_abroad_is_repaid_on_a_journey_that_began_in_the_eu(self, desk):
        first, old = connecting(desk, "AMS-DXB-SIN", None, ["EK"] * 2)
        new = desk.flight(route="DXB-SIN", hours=24, carrier="EK")
        kept = on(first, "400", cabin="business")
        booking = desk.booking(first, segments=[kept, on(old, "400", cabin="business")])
        report(desk, booking, kept, on(old, "400", state="moved"), on(new, "400", flown=True))
        assert compensation(booking) == ["$300.00"]

    def test_a_european_carrier_on_another_leg_makes_it_a_question(self, desk):
        booking = desk.booking(*connecting(desk, "JFK-AMS-HAM", 0, ["DL", "KL"]))
        [question] = rights(booking).questions
        assert "Another carrier" in question.why

    def test_the_command_takes_them_as_via(self):
        trip = {"origin": "BOS", "destination": "NRT"}
        assert answer(**trip)["compensation_minor"] == 0
        assert answer(**trip, via=["YYZ"])["compensation_minor"] == 400_00
        with pytest.raises(Invalid, match="via: It must be a list"):
            answer(**trip, via="YYZ")


class TestFreeTickets:
    @pytest.mark.parametrize("route", ["AMS-BCN", "LHR-JFK"])
    @pytest.mark.parametrize("taxes", [0, 45_00])
    def test_staff_say_whether_it_is_an_award(self, desk, route, taxes):
        flight = desk.cancelled_flight(route=route, carrier="KL", cause="carrier")
        booking = desk.booking(flight, segments=[on(flight, "0", taxes=Money(taxes))])
        assert compensation(booking) == []
        [question] = rights(booking).questions
        assert "Article 3(3)" in question.why
        award = Money(250_00, "EUR")
        entitlements.settle(booking, question.key, award, note="Miles.", actor=desk.reviewer)
        assert compensation(booking) == ["€250.00"]

    def test_nobody_is_asked_where_nothing_would_be_owed(self, desk):
        assert rights(in_europe(desk, cause="extraordinary", fare="0")).questions == []

    def test_those_who_paid_do_not_wait_for_the_one_who_did_not(self, desk):
        flight = desk.cancelled_flight(route="AMS-BCN", carrier="KL", cause="carrier")
        segments = [party_paying(flight, "140", "140", "0")]
        booking = desk.booking(flight, party=3, currency="EUR", segments=segments)
        assert compensation(booking) == ["€500.00"]
        key, award = rights(booking).questions[0].key, Money(250_00, "EUR")
        entitlements.settle(booking, key, award, note="Miles.", actor=desk.lead)
        assert compensation(booking) == ["€750.00"]

    def test_taxes_alone_are_no_fare_after_denied_boarding_in_the_us(self, desk):
        flight = desk.flight()
        segments = [on(flight, "0", taxes=Money(5_60), denied_boarding=True)]
        found = rights(desk.booking(flight, segments=segments))
        assert (found.compensation, len(found.questions)) == ([], 1)

    def test_the_command_asks_too(self):
        found = answer(origin="AMS", destination="BCN", carrier_home="NL", fare_minor=0)
        assert (found["compensation_minor"], found["needs_staff"]) == (None, True)


def test_the_us_cap_is_for_each_passengers_own_fare(desk):
    flight = desk.flight()
    segments = [party_paying(flight, "900", "100", currency="USD", denied_boarding=True)]
    assert compensation(desk.booking(flight, party=2, segments=segments)) == ["$2,550.00"]


def test_a_claim_that_may_be_too_late_goes_to_staff(desk):
    booking = desk.booking(flight := desk.flight(route="YYZ-YVR", hours=0), flown=True)
    delay(desk, flight, 200, cause="carrier")
    desk.clock.move_to(flight.departs.replace(month=11, day=6))
    assert compensation(booking) == ["CA$400.00"]
    desk.clock.move_to(flight.departs.replace(month=11, day=8))
    assert compensation(booking) == []
    assert "time to claim" in rights(booking).questions[0].why


class TestAReturnWhoseFareIsAllOnTheOutbound:
    def test_it_is_no_free_ticket(self, desk):
        out = desk.flight(route="BCN-AMS", hours=-100)
        back = desk.cancelled_flight(route="AMS-BCN", cause="carrier")
        booking = desk.booking(out, segments=[on(out, "280", flown=True), on(back, "0")])
        assert compensation(booking) == ["€250.00"]

    def test_a_sum_that_goes_by_the_fare_is_not_worked_out_from_its_taxes(self, desk):
        out, back = desk.flight(route="FLL-EWR", hours=-100), desk.flight(hours=1)
        bumped = on(back, "0", taxes=Money(20_00), denied_boarding=True)
        booking = desk.booking(out, segments=[on(out, "280", flown=True), bumped])
        assert compensation(booking) == []
        assert [question.head for question in rights(booking).questions] == ["compensation"]
