from functools import partial

import pytest

from approvals.models import RefundRequest
from rebooking.offers import money_offers
from review.disruptions import automatic_refunds, breakages
from review.models import Handover, Message
from tests.rebooking.entitlements.helpers import in_europe, shown

pytestmark = pytest.mark.postgresql


@pytest.fixture
def queued(desk):
    desk.policy(go_live_date="2027-02-07")
    desk.booking()
    breakages.queue_changed_bookings()


def test_two_rechecks_tell_once(race, queued, caplog):
    race(
        *[breakages.recheck_queued] * 2, pause_after="review.disruptions.breakages._sync_breakages"
    )
    assert (Message.objects.count(), caplog.text) == (1, "")


class TestTwoSweepersRefundOnce:
    @pytest.fixture
    def run(self, desk, race, queued, caplog):
        def run():
            breakages.recheck_queued()
            desk.clock.shift(6 * 24 * 3600)
            race(
                *[automatic_refunds.raise_due] * 2,
                pause_after="review.disruptions.automatic_refunds._wait_until",
            )
            return RefundRequest.objects.count(), Handover.objects.count(), caplog.text

        return run

    def test_the_second_finds_it_done(self, run):
        assert run() == (1, 0, "")

    def test_control_without_the_lock_only_the_door_stops_the_second(self, run, no_booking_lock):
        assert run() == (1, 1, "")


class TestTwoCardsForOneDebt:
    @pytest.fixture
    def run(self, desk, race):
        def run():
            booking = in_europe(desk)
            cards = [shown(money_offers.offer_compensation, booking)[0] for _ in range(2)]
            presses = (partial(desk.redeem, desk.token(card)) for card in cards)
            race(*presses, pause_after="rebooking.entitlements.why_no_longer_owed")
            return RefundRequest.objects.count()

        return run

    def test_one_is_paid(self, run):
        assert run() == 1

    def test_control_without_the_lock_both_are(self, run, no_booking_lock):
        assert run() == 2
