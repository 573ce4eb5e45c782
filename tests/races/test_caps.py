"""Requests on different bookings, racing for the last of a cap."""

from functools import partial

import pytest
from django.db.transaction import atomic

from approvals.models import RefundRequest
from rebooking.core.actors import Actor
from rebooking.core.models import ActorKind
from rebooking.offers import money_offers, showing
from tests.approvals.finance import standing

pytestmark = pytest.mark.postgresql

ROOM_FOR_ONE = {
    "customer_cap": "300",
    "customer_requests": "1",
    "daily_cap": "300",
    "release_cap": "300",
}


@pytest.fixture(params=ROOM_FOR_ONE)
def cap(desk, request):
    desk.policy(**{request.param: ROOM_FOR_ONE[request.param]})
    return request.param


@pytest.fixture
def both_ask(desk, race, cap):
    def token():
        booking = desk.booking(fare="200.00", email="ada@example.com")
        offer = money_offers.offer_refund(booking, actor=Actor(ActorKind.ASSISTANT, "first"))
        atomic(showing.show)(booking, [offer], actor=desk.reviewer)
        return desk.token(offer)

    accept = [partial(desk.redeem, token()) for _ in range(2)]
    return partial(race, *accept, pause_after="approvals.rules.reasons_for_finance")


def standings():
    return [standing(refund) for refund in RefundRequest.objects.all()]


def test_the_second_goes_to_finance(both_ask, cap):
    both_ask()
    assert standings() == ["in_veto_window", f"awaiting_approval {cap}"]


def test_without_the_lock_both_skip_finance_until_the_check_at_payment(
    desk, both_ask, cap, no_caps_lock
):
    both_ask()
    assert standings() == ["in_veto_window", "in_veto_window"]
    desk.wait(minutes=10)
    assert standings() == ["paid", f"awaiting_approval {cap}"]
