"""Compensation that a choice of flight could still excuse, and cards that say so."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from rebooking import entitlements
from rebooking.core.errors import Refusal, Stale
from rebooking.offers import money_offers
from tests.rebooking.entitlements.helpers import compensation, in_europe, on, report, rights, shown
from tests.world import fresh


def to_barcelona(desk, hours, route="AMS-BCN", **fields):
    return desk.flight(route=route, carrier="KL", hours=hours, **fields)


class TestNothingIsPaid:
    def test_while_a_seat_that_would_excuse_it_is_on_offer(self, desk):
        booking = in_europe(desk)
        [seat] = desk.show(booking, flights=[to_barcelona(desk, 19.5)])
        with pytest.raises(Refusal, match="No compensation is owed yet"):
            shown(money_offers.offer_compensation, booking)
        desk.accept(seat)
        assert (compensation(booking), rights(booking).may_follow) == ([], False)

    @pytest.mark.parametrize("seats", [9, 0])
    @pytest.mark.parametrize(("hours", "owed"), [(19.5, []), (21, []), (21.1, ["€250.00"])])
    def test_or_could_be_found_and_would_excuse_or_halve_it(self, desk, seats, hours, owed):
        to_barcelona(desk, hours, seats=seats)
        assert compensation(in_europe(desk)) == owed

    @pytest.mark.parametrize(("onward", "owed"), [(22.5, []), (21.1, ["€250.00"])])
    def test_or_a_connection_that_can_be_made(self, desk, onward, owed):
        to_barcelona(desk, 18, "AMS-CDG")
        departs = (second := to_barcelona(desk, onward, "CDG-BCN")).departs
        desk.change_flight(second, arrives=departs + (second.arrives - departs) / 3)
        assert compensation(in_europe(desk)) == owed

    def test_on_a_card_that_was_shown_before_the_flight_appeared(self, desk):
        [card] = shown(money_offers.offer_compensation, in_europe(desk))
        to_barcelona(desk, 19.5)
        with pytest.raises(Stale):
            desk.accept(card)

    def test_while_a_refund_can_still_be_withdrawn(self, desk):
        booking = in_europe(desk, currency="USD")
        to_barcelona(desk, 19.5)
        desk.refund(booking=booking)
        assert compensation(booking) == []
        desk.wait(minutes=11)
        assert compensation(booking) == ["€250.00"]

    def test_after_the_airline_has_moved_them_to_a_later_flight(self, desk):
        booking = in_europe(desk)
        [old], late = desk.flights_of(booking), to_barcelona(desk, 30)
        report(desk, booking, on(old, "140", "EUR", state="moved"), on(late, "140", "EUR"))
        assert compensation(booking) == ["€250.00"]
        to_barcelona(desk, 19.5)
        assert compensation(booking) == []

    def test_after_denied_boarding_in_the_us(self, desk):
        flight = desk.flight()
        booking = desk.booking(flight, segments=[on(flight, "100", denied_boarding=True)])
        assert compensation(booking) == ["$400.00"]
        desk.flight(hours=24.5)
        assert compensation(booking) == []


class TestOnceThatFlightHasLeft:
    def test_it_is_owed_if_the_flight_was_never_offered(self, desk):
        booking, close = in_europe(desk), to_barcelona(desk, 19.5)
        desk.clock.move_to(close.departs)
        assert compensation(booking) == ["€250.00"]

    def test_staff_decide_if_it_was(self, desk):
        booking, close = in_europe(desk), to_barcelona(desk, 19.5)
        desk.show(booking, flights=[close])
        desk.clock.move_to(close.departs)
        assert compensation(booking) == []
        assert "could have arrived sooner" in rights(booking).questions[0].why


class TestTheCard:
    NONE = "If you accept, no compensation is owed. The new times are close to the old"

    def notes(self, offers):
        return [entitlements.compensation_note(fresh(offer)) for offer in offers]

    def test_on_the_passengers_page(self, desk):
        booking = in_europe(desk)
        desk.show(booking, flights=[to_barcelona(desk, 19.5)])
        page = desk.passenger_browser(booking).get(f"/trip/{desk.conversation(booking).pk}/").text
        assert self.NONE in page
        assert "It depends on the flight or refund that you choose" in page
        assert "Claim compensation" not in page

    def test_each_card_on_a_page_has_its_own_note(self, desk):
        booking = desk.booking(desk.cancelled_flight(route="YYZ-YVR", cause="carrier"))
        cards = desk.show(booking, flights=[desk.flight(route="YYZ-YVR", hours=26)], refund=True)
        page = desk.passenger_browser(booking).get(f"/trip/{desk.conversation(booking).pk}/")
        assert [note for note in self.notes(cards) if not note or note not in page.text] == []
        assert [segment.state for segment in page.context["segments"]] == ["active"]

    def test_in_the_api(self, desk):
        booking = in_europe(desk)
        desk.show(booking, flights=[to_barcelona(desk, 19.5)])
        found = desk.api().get(f"/api/v1/conversations/{desk.conversation(booking).pk}/").json()
        assert found["messages"][-1]["offers"][0]["compensation_note"].startswith(self.NONE)

    @pytest.mark.parametrize(("hours", "owed"), [(21, "€250.00"), (30, "€500.00")])
    def test_it_names_the_sum_that_accepting_then_gives(self, desk, hours, owed):
        booking = in_europe(desk, party=2)
        cards = desk.show(booking, flights=[to_barcelona(desk, hours)])
        assert self.notes(cards) == [
            f"If you accept and arrive as shown, you are owed {owed} in compensation."
        ]
        desk.accept(cards[0])
        assert (compensation(booking), self.notes(cards)) == ([owed], [""])

    def test_beside_a_closer_flight_it_says_that_staff_decide(self, desk):
        flights = [to_barcelona(desk, 19.5), to_barcelona(desk, 30)]
        _, late, refund = self.notes(desk.show(in_europe(desk), flights=flights, refund=True))
        assert late == refund == "If you accept, our staff decide whether compensation is owed."

    def test_canada_pays_by_the_flight_or_the_refund(self, desk):
        booking = desk.booking(desk.cancelled_flight(route="YYZ-YVR", cause="carrier"))
        cards = desk.show(booking, flights=[desk.flight(route="YYZ-YVR", hours=26)], refund=True)
        assert self.notes(cards) == [
            "If you accept and arrive as shown, you are owed CA$700.00 in compensation.",
            "If you accept, you are also owed CA$400.00 in compensation.",
        ]

    def test_it_is_silent_where_nothing_is_at_stake(self, desk):
        cards = desk.show(desk.booking(), flights=[desk.flight()], refund=True, goodwill="10")
        assert self.notes(cards) == ["", "", ""]


def test_the_timetable_is_read_once_for_many_bookings(desk):
    bookings = [in_europe(desk, route=route) for route in ("AMS-BCN", "AMS-FCO", "CDG-MAD")]
    with CaptureQueriesContext(connection) as one:
        entitlements.of_bookings(bookings[:1])
    with CaptureQueriesContext(connection) as three:
        entitlements.of_bookings(bookings)
    assert len(one) == len(three)
