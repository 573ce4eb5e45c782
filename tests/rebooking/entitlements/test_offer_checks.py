"""Whether an offer of money still stands, and whether a refund is automatic."""

from datetime import timedelta

import pytest
from django.db import transaction

from rebooking import entitlements
from rebooking.core.actors import DESK
from rebooking.entitlements import offer_checks, results
from rebooking.models import Offer
from rebooking.models.rights import Breakage
from rebooking.offers import money_offers
from tests.approvals import finance
from tests.rebooking.entitlements.helpers import delay, in_europe, shown
from tests.world import fresh


def obstacle(offer, **as_if):
    offer = fresh(offer)
    vars(offer).update(as_if)
    return offer_checks.why_no_longer_owed(offer)


def test_compensation_stands_only_for_the_sum_and_currency_that_are_owed(desk):
    [offer] = shown(money_offers.offer_compensation, in_europe(desk))
    assert obstacle(offer) == obstacle(offer, amount_minor=100_00) == ""
    assert obstacle(offer, amount_minor=250_01) == results.NO_LONGER_OWED
    assert obstacle(offer, currency="GBP") == results.NO_LONGER_OWED


def test_a_refund_stands_only_for_the_sum_and_flights_that_are_owed(desk):
    booking = desk.booking(desk.cancelled_flight(), desk.flight(hours=100, route="FLL-EWR"))
    [offer] = shown(money_offers.offer_refund, booking)
    assert obstacle(offer) == ""
    assert obstacle(offer, amount_minor=offer.amount_minor + 1) == results.TRIP_CHANGED
    offer.segments.remove(offer.segments.last())
    assert obstacle(offer) == results.TRIP_CHANGED


def test_a_refund_on_another_ground_needs_no_disruption(desk):
    [offer] = shown(money_offers.offer_refund, booking := desk.booking())
    desk.change_flight(*desk.flights_of(booking), status="scheduled")
    assert obstacle(offer) == results.TRIP_CHANGED
    assert obstacle(offer, ground=Offer.Ground.GOODWILL) == ""


def test_a_chargeback_stops_only_money_that_is_in_place_of_flights(desk):
    refund, goodwill = desk.show(booking := desk.booking(), refund=True, goodwill="20")
    desk.booking(*desk.flights_of(booking), locator=booking.locator, charged_back=True)
    assert (obstacle(refund), obstacle(goodwill)) == (results.CHARGED_BACK, "")


class TestTakenUpByLaw:
    NOT_AUTOMATIC = "The law does not make this automatic."

    @pytest.fixture
    def due(self, desk):
        """A refund offered to someone who was told, and whose time to choose is up."""
        desk.policy(go_live_date="2027-02-07")

        def due(booking):
            desk.settle()
            desk.clock.shift(timedelta(days=2))
            Breakage.objects.update(refund_at=desk.conversation(booking).messages.first().at)
            with transaction.atomic():
                return money_offers.offer_refund(booking, actor=DESK)

        return due

    def why_not(self, offer, **as_if):
        offer = fresh(offer)
        vars(offer).update(as_if)
        return entitlements.why_not_automatic(offer)

    def test_only_the_whole_refund_for_the_disruption(self, desk, due):
        offer = due(desk.booking())
        assert self.why_not(offer) == ""
        for as_if in ({"amount_minor": 1}, {"kind": "voucher"}, {"ground": "goodwill"}):
            assert self.why_not(offer, **as_if) == self.NOT_AUTOMATIC

    def test_only_under_a_law_that_makes_it_automatic(self, desk, due):
        assert self.why_not(due(in_europe(desk))) == self.NOT_AUTOMATIC

    def test_not_once_the_flight_is_back(self, desk, due):
        offer = due(booking := desk.booking(desk.cancelled_flight(hours=100)))
        desk.change_flight(*desk.flights_of(booking), status="scheduled")
        assert self.why_not(offer) == self.NOT_AUTOMATIC

    @pytest.mark.slow
    @pytest.mark.parametrize("fault", ["never told", "told of another flight", "since mended"])
    def test_only_after_a_notice_of_this_disruption(self, desk, due, fault):
        offer = due(desk.booking())
        changes = {
            "never told": {"told_at": None},
            "told of another flight": {"flight": desk.flight()},
            "since mended": {"stands": False},
        }
        Breakage.objects.update(**changes[fault])
        assert self.why_not(offer) != ""

    def test_not_after_go_live_has_been_taken_back(self, desk, due):
        offer = due(desk.booking())
        desk.policy(go_live_date="")
        assert "go-live" in self.why_not(offer)

    @pytest.mark.slow
    @pytest.mark.parametrize("is_cancelled", [True, False])
    def test_a_withdrawn_request_is_their_answer(self, desk, is_cancelled):
        booking = desk.booking(flight := desk.flight())
        if is_cancelled:
            desk.change_flight(flight, status="cancelled")
        else:
            delay(desk, flight, 200)
        assert not entitlements.was_asked_for(entitlements.refund_due(booking))
        finance.withdraw(desk.refund(booking=booking))
        assert entitlements.was_asked_for(entitlements.refund_due(fresh(booking)))
