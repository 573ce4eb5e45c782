"""When Stripe does not say whether it paid."""

from datetime import timedelta

import pytest
from django.utils import timezone

from approvals import gateways
from tests.approvals import finance
from tests.approvals.finance import payout_states, standing
from tests.approvals.gateways.fake import Fault
from tests.approvals.gateways.helpers import do_chores, is_sounding, tries


@pytest.mark.parametrize("is_pruned", [False, True])
@pytest.mark.parametrize(
    ("fault", "requests"),
    [
        (Fault.TIMEOUT_AFTER, 1),
        (Fault.ERROR_AFTER, 1),
        (Fault.TIMEOUT_BEFORE, 2),
        (Fault.THROTTLED, 2),
    ],
)
def test_it_is_looked_up_and_sent_again_only_if_it_never_arrived(
    desk, stripe, payment, refund, fault, requests, is_pruned
):
    stripe.faults = [fault]
    desk.settle()
    assert payout_states(refund) == ["sent"]
    if is_pruned:
        stripe.prune_keys()

    desk.wait(days=1)
    assert (standing(refund), stripe.paid(payment)) == ("paid", [212_50])
    assert tries(stripe) == [str(refund.payouts.get().key)] * requests


@pytest.mark.slow
def test_a_stripe_that_hangs_is_given_up_on(desk, stripe, payment, refund, monkeypatch):
    stripe.hangs, stripe.faults = True, [Fault.TIMEOUT_AFTER]
    with monkeypatch.context() as patch:
        patch.setattr(gateways, "TIMEOUT_SECONDS", 0.5)
        desk.settle()
    assert payout_states(refund) == ["sent"]

    stripe.hangs = False
    desk.wait(minutes=1)
    assert (standing(refund), stripe.paid(payment)) == ("paid", [212_50])


@pytest.mark.slow
def test_it_is_found_behind_more_than_a_page_of_others(desk, stripe, payment, refund):
    stripe.faults = [Fault.TIMEOUT_AFTER]
    desk.settle()
    for _ in range(101):
        stripe.refund(payment, 1)
    desk.wait(minutes=1)
    assert (refund.payouts.get().reference, len(tries(stripe))) == ("re_1", 1)


def test_nothing_is_sent_again_while_it_cannot_be_looked_up(desk, stripe, refund):
    stripe.faults = [Fault.TIMEOUT_AFTER]
    desk.settle()
    stripe.is_down = True
    desk.wait(days=2)
    assert (payout_states(refund), len(tries(stripe))) == (["sent"], 1)


@pytest.mark.slow
def test_a_replayed_500_is_waited_out_under_the_same_key(desk, stripe, payment, refund):
    stripe.faults = [Fault.ERROR_BEFORE]
    desk.settle()
    desk.wait(hours=1)
    assert (payout_states(refund), stripe.happened["replayed 500"]) == (["sent"], 1)

    stripe.prune_keys()
    desk.wait(days=1)
    assert (standing(refund), stripe.paid(payment)) == ("paid", [212_50])
    assert len(set(tries(stripe))) == 1


@pytest.mark.slow
def test_a_first_try_that_is_still_running_is_waited_for(desk, stripe, payment, refund):
    stripe.faults = [Fault.STILL_RUNNING]
    desk.settle()
    desk.wait(minutes=1)
    assert (payout_states(refund), stripe.happened["409"]) == (["sent"], 1)

    stripe.finish_running()
    desk.wait(minutes=1)
    assert (standing(refund), stripe.paid(payment)) == ("paid", [212_50])


def test_already_refunded_is_no_failure_when_this_payout_did_it(desk, stripe):
    payment = stripe.payment(212_50)
    refund = desk.refund(payment_reference=payment)
    stripe.faults = [Fault.TIMEOUT_AFTER]
    desk.wait(minutes=10)
    stripe.prune_keys()

    assert gateways.Stripe().pay(refund.payouts.get()).paid
    assert stripe.paid(payment) == [212_50]


@pytest.mark.slow
@pytest.mark.parametrize(("status", "state"), [("succeeded", "paid"), ("canceled", "failed")])
def test_a_pending_refund_is_watched_without_any_webhook(desk, stripe, refund, status, state):
    stripe.faults = [Fault.PENDING]
    desk.settle()
    desk.wait(days=1)
    assert payout_states(refund) == ["sent"]

    stripe.change(refund.payouts.get().reference, status)
    desk.wait(hours=1)
    assert (standing(refund), len(tries(stripe))) == (state, 1)


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["kill_switch", "payouts_paused"])
class TestUnderAnEmergencyStop:
    def test_a_resend_is_held(self, desk, stripe, payment, refund, stop):
        stripe.faults = [Fault.TIMEOUT_BEFORE]
        desk.settle()
        desk.policy(**{stop: "on"})
        desk.wait(minutes=1)
        assert (payout_states(refund), len(tries(stripe))) == (["sent"], 1)

        desk.policy(**{stop: "off"})
        desk.wait(minutes=1)
        assert (standing(refund), stripe.paid(payment)) == ("paid", [212_50])

    def test_money_that_did_leave_is_written_down(self, desk, stripe, refund, stop):
        stripe.faults = [Fault.TIMEOUT_AFTER]
        desk.settle()
        desk.policy(**{stop: "on"})
        desk.wait(minutes=1)
        assert standing(refund) == "paid"

    def test_only_a_pause_holds_what_finance_approved(self, desk, stripe, payment, stop):
        stripe.faults = [Fault.TIMEOUT_BEFORE]
        finance.approve(desk.refund("500.00", payment_reference=payment), desk.approver)
        desk.settle()
        desk.policy(**{stop: "on"})
        desk.wait(minutes=1)
        assert stripe.paid(payment) == ([] if stop == "payouts_paused" else [500_00])


@pytest.mark.slow
def test_waits_grow_to_an_hour_and_a_pause_does_not_lengthen_them(desk, stripe, refund):
    def next_try_is_within(**length):
        return refund.payouts.get().wake_at <= timezone.now() + timedelta(**length)

    desk.policy(payouts_paused="on")
    for _ in range(12):
        desk.wait(seconds=10)
    desk.policy(payouts_paused="off")
    stripe.faults = [Fault.THROTTLED] * 3

    desk.settle()
    assert next_try_is_within(seconds=2)
    desk.wait(minutes=10)
    assert not next_try_is_within(minutes=5)
    desk.wait(days=1)
    assert next_try_is_within(hours=1)


@pytest.mark.slow
def test_an_outcome_unknown_for_an_hour_sounds_an_alarm_until_it_is_known(desk, stripe, refund):
    stripe.is_down = True
    desk.settle()
    for minutes, is_down, sounds in ((50, True, False), (10, True, True), (60, False, False)):
        stripe.is_down = is_down
        desk.wait(minutes=minutes)
        do_chores()
        assert is_sounding("unknown outcomes") == sounds
    assert standing(refund) == "paid"


@pytest.mark.slow
@pytest.mark.parametrize("key", ["", "sk_test_revoked"])
def test_a_bad_key_fails_no_payout_and_is_not_logged(desk, refund, settings, caplog, key):
    settings.STRIPE_SECRET_KEY = key
    desk.settle()
    assert payout_states(refund) == ["sent"]
    assert ("HTTP 401" if key else "STRIPE_SECRET_KEY") in caplog.text
    assert "revoked" not in caplog.text
