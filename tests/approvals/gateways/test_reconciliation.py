"""The ledger against Stripe's own list."""

import pytest

from approvals.gateways import Stripe
from approvals.models import Reconciliation
from rebooking.config import periodic_jobs
from rebooking.core import alerts, jobs
from tests.approvals import finance
from tests.approvals.finance import standing
from tests.approvals.gateways.fake import Fault
from tests.approvals.gateways.helpers import (
    balances,
    deliver,
    differences,
    do_chores,
    is_sounding,
    run_reconciliations,
)

PAID, UNANSWERED = "$212.50 paid", "Nothing paid (sent)"


def alerts_of_differences(desk):
    return alerts.unread(desk.approver.staff).filter(topic="DIFFERENCES").count()


@pytest.mark.slow
def test_a_healthy_day_has_no_differences(desk, stripe, paid):
    def send(*faults, of=1000_00):
        stripe.faults = list(faults)
        desk.refund(payment_reference=stripe.payment(of))
        desk.settle()

    stripe.change("re_1", "failed")
    deliver(stripe.events)
    send()
    send(of=1)  # Stripe refuses it.
    send(Fault.PENDING)
    external = desk.refund(payment_reference="card-42")
    desk.settle()
    finance.let_go(external.payouts.get())
    desk.wait(hours=12)
    send(Fault.TIMEOUT_AFTER)  # Its worker is about to look it up.

    assert (differences(desk), alerts_of_differences(desk)) == ([], 0)
    assert Reconciliation.objects.last().payouts_checked == 6


@pytest.mark.slow
def test_a_payout_settled_while_the_list_is_read_is_no_difference(
    desk, stripe, refund, monkeypatch
):
    read = Stripe.statement

    def read_then_pay(self, since):
        lines = read(self, since)
        desk.settle()
        return lines

    monkeypatch.setattr(Stripe, "statement", read_then_pay)
    assert (differences(desk), standing(refund)) == ([], "paid")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("at_stripe", "listed"),
    [
        ({"amount": 212_00}, "212.00 USD succeeded"),
        ({"currency": "eur"}, "212.50 EUR succeeded"),
        ({"status": "failed"}, "212.50 USD failed"),
        ({"status": "requires_action"}, "212.50 USD requires_action"),
    ],
)
def test_a_refund_that_stripe_has_otherwise_is_listed(desk, stripe, paid, at_stripe, listed):
    stripe.refunds["re_1"].update(at_stripe)
    assert (differences(desk), alerts_of_differences(desk)) == ([(PAID, listed)], 1)
    assert listed in desk.browser(desk.auditor).get("/approvals/books/").text


def test_a_refund_that_stripe_lacks_is_listed(desk, stripe, paid):
    stripe.refunds.clear()
    assert differences(desk) == [(PAID, "No such refund")]


@pytest.mark.slow
def test_a_payout_that_stripe_paid_twice_is_listed(desk, stripe, payment, paid):
    stripe.refund(payment, 212_50, metadata=stripe.refunds["re_1"]["metadata"])
    assert differences(desk) == [(PAID, "A second refund: 212.50 USD succeeded")]


def test_refunds_made_elsewhere_are_listed_unless_they_failed(desk, stripe, payment):
    stripe.refund(payment, 5_00, status="failed")
    for _ in range(101):
        stripe.refund(payment, 1_00)
    assert differences(desk) == [("No such payout", "1.00 USD succeeded")] * 101


@pytest.mark.slow
def test_a_failed_payout_that_stripe_paid_is_listed(desk, stripe, paid):
    stripe.change("re_1", "failed")
    deliver(stripe.events)
    stripe.change("re_1", "succeeded")
    assert differences(desk) == [("Nothing paid (failed)", "212.50 USD succeeded")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "listed"),
    [
        (Fault.ERROR_BEFORE, "No such refund"),
        (Fault.PENDING, "212.50 USD pending after a day"),
    ],
)
def test_a_payout_unsettled_after_a_day_is_listed(desk, stripe, refund, fault, listed):
    stripe.faults = [fault]
    desk.settle()
    desk.wait(hours=23)
    assert differences(desk) == []
    desk.wait(hours=1)
    assert differences(desk) == [(UNANSWERED, listed)]


def test_so_is_one_that_the_airline_has_not_reported(desk, stripe, refund, external):
    desk.settle()
    finance.let_go(refund.payouts.get())
    desk.wait(days=1)
    assert (differences(desk), stripe.calls) == ([(UNANSWERED, "No result after a day")], [])


@pytest.mark.slow
def test_one_that_outlasts_the_statement_is_not_said_to_be_missing(desk, stripe, refund):
    stripe.faults = [Fault.PENDING]
    desk.settle()
    stripe.change("re_1", "requires_action")
    desk.wait(days=91)
    assert differences(desk) == [(UNANSWERED, "212.50 USD requires_action after a day")]


@pytest.mark.slow
@pytest.mark.parametrize("gateway", ["stripe", "sandbox"])
def test_a_journal_that_is_out_by_a_cent_is_listed(desk, refund, settings, gateway):
    settings.DESK_PAYMENTS = gateway
    desk.settle()
    cash = refund.journal.get(account="cash")
    cash.pk, cash.entry, cash.debit_minor = None, cash.entry + 1, -1
    cash.save()
    assert [in_ledger for in_ledger, _ in differences(desk)] == ["$212.51 paid"]


@pytest.mark.slow
@pytest.mark.parametrize("minutes_over", [-30, 30, 24 * 60])
def test_growing_old_makes_no_difference(desk, stripe, paid, minutes_over):
    desk.wait(days=90, minutes=minutes_over)
    assert differences(desk) == []


@pytest.mark.slow
def test_it_runs_once_a_day_and_catches_up_on_a_missed_webhook(desk, stripe, paid):
    do_chores()
    stripe.change("re_1", "failed")
    do_chores()
    assert (Reconciliation.objects.count(), standing(paid)) == (1, "paid")

    desk.wait(days=1)
    do_chores()
    assert (Reconciliation.objects.count(), standing(paid)) == (2, "failed")
    assert balances(paid) == {"fare": 212_50, "payable": -212_50}
    assert differences(desk) == []


@pytest.mark.slow
def test_a_stripe_that_stays_down_sounds_an_alarm_until_it_is_back(stripe, paid):
    for is_down, sounds in ((True, False), (True, False), (True, True), (False, False)):
        stripe.is_down = is_down
        do_chores()
        assert is_sounding("reconciliation") == sounds
    assert Reconciliation.objects.get().finished_at


@pytest.mark.slow
def test_yesterdays_unfinished_run_keeps_to_its_own_waits(desk, stripe, paid, monkeypatch):
    stripe.is_down = True
    do_chores()
    desk.wait(days=1)
    run_reconciliations()
    enqueued = []
    monkeypatch.setattr(jobs, "enqueue", lambda task, *ids: enqueued.append(task))
    periodic_jobs.run_every_ten_seconds()
    assert "approvals.reconcile" not in enqueued


def test_only_an_approver_starts_one(desk, stripe):
    desk.browser(desk.auditor).post("/approvals/books/reconcile/")
    assert not Reconciliation.objects.exists()
