"""Stripe's news, which may be repeated, out of order, or not from Stripe at all."""

import json

import pytest

from approvals.gateways import METADATA_KEY
from approvals.models import GatewayEvent
from rebooking.core import alerts
from tests.approvals import finance
from tests.approvals.finance import payout_states, standing
from tests.approvals.gateways.fake import Fault, signature
from tests.approvals.gateways.helpers import (
    balances,
    deliver,
    differences,
    hear_webhooks,
    post_webhook,
)


@pytest.fixture
def failure(stripe, paid):
    """The event which says that a refund has failed after succeeding."""
    stripe.change("re_1", "failed")
    return stripe.events[-1]


@pytest.mark.slow
def test_a_refund_that_fails_after_succeeding_is_owed_again(desk, paid, failure):
    deliver([failure])
    assert standing(paid) == "failed"
    assert "expired_or_canceled_card" in paid.payouts.get().failure
    assert balances(paid) == {"fare": 212_50, "payable": -212_50}
    assert paid.booking.locator in desk.browser(desk.approver).get("/approvals/owed/").text


@pytest.mark.slow
def test_one_that_waits_for_bank_details_again_is_owed_only_when_stripe_gives_up(stripe, paid):
    for status, state in (("requires_action", "paid"), ("canceled", "failed")):
        stripe.change("re_1", status)
        deliver(stripe.events[-1:])
        assert standing(paid) == state


@pytest.mark.slow
def test_its_retry_pays_once_whatever_is_heard_afterwards(desk, stripe, payment, paid, failure):
    deliver([failure])
    finance.retry(paid, desk.approver)
    stripe.faults = [Fault.TIMEOUT_BEFORE]  # So the look-up meets the failed refund.
    desk.settle()
    desk.wait(minutes=1)
    deliver(stripe.events)

    assert (standing(paid), payout_states(paid)) == ("paid", ["failed", "paid"])
    assert stripe.paid(payment) == [212_50]
    assert balances(paid) == {"fare": 212_50, "cash": -212_50}
    assert differences(desk) == []


@pytest.mark.slow
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (2, 0, 2, 1, 1), (1,)])
def test_repeats_and_order_make_no_difference(desk, stripe, refund, order):
    stripe.faults = [Fault.PENDING]
    desk.settle()
    stripe.change("re_1", "succeeded")
    stripe.change("re_1", "failed")

    deliver(stripe.events[index] for index in order)
    assert (standing(refund), GatewayEvent.objects.count()) == ("failed", len(set(order)))
    assert alerts.unread(desk.approver.staff).filter(topic="FAILED_PAYOUT").count() == 1


def test_a_webhook_settles_a_payout_whose_answer_was_lost(desk, stripe, refund):
    stripe.faults = [Fault.ERROR_AFTER]
    desk.settle()
    deliver(stripe.events)
    assert standing(refund) == "paid"


@pytest.mark.slow
def test_news_is_kept_until_stripe_can_be_asked(stripe, paid, failure):
    stripe.is_down = True
    deliver([failure])
    assert standing(paid) == "paid"

    stripe.is_down = False
    hear_webhooks()
    assert standing(paid) == "failed"


@pytest.mark.slow
@pytest.mark.parametrize(
    "sign",
    [
        pytest.param(lambda body: None, id="missing"),
        pytest.param(lambda body: "nonsense", id="malformed"),
        pytest.param(lambda body: "t=1,v1=é", id="not ASCII"),
        pytest.param(lambda body: signature(body, secret="whsec_other"), id="another secret"),
        pytest.param(lambda body: signature(f"{body} "), id="another body"),
        pytest.param(lambda body: signature(body, age=301), id="old"),
    ],
)
def test_a_bad_signature_is_refused(failure, sign):
    assert post_webhook(failure, sign(failure)).status_code == 400
    assert not GatewayEvent.objects.exists()


@pytest.mark.slow
def test_with_no_secret_there_is_no_endpoint(failure, settings):
    settings.STRIPE_WEBHOOK_SECRET = ""
    assert post_webhook(failure, signature(failure, secret="")).status_code == 404


@pytest.mark.slow
def test_other_news_is_acknowledged_and_ignored(desk, stripe, payment, failure):
    external = desk.refund(payment_reference="card-42")
    desk.settle()
    finance.let_go(external.payouts.get())
    stripe.events = [json.dumps(json.loads(failure) | {"type": "charge.dispute.created"})]
    for metadata in ({}, {METADATA_KEY: "?"}, {METADATA_KEY: str(external.payouts.get().key)}):
        stripe.refund(payment, 1, metadata=metadata)

    deliver(stripe.events)
    assert not GatewayEvent.objects.exists()
