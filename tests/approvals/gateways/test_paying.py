"""What goes to Stripe, in which units, and what it refuses."""

import pytest
from django.db import DEFAULT_DB_ALIAS, connections

from approvals.gateways import METADATA_KEY
from tests.approvals import finance
from tests.approvals.finance import standing
from tests.approvals.gateways.fake import Fault
from tests.approvals.gateways.helpers import balances, deliver, differences, tries


def approved(desk, fare, currency, payment):
    refund = desk.refund(fare, currency=currency, payment_reference=payment)
    finance.enter_rate(currency, "0.01", desk.approver)
    finance.approve(refund, desk.approver)
    desk.settle()
    return refund


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["pi", "ch", "py"])
def test_a_refund_goes_back_to_the_original_payment(desk, stripe, kind):
    payment = stripe.payment(1000_00, kind=kind)
    refund = desk.refund(payment_reference=payment)
    desk.wait(minutes=10)

    payout = refund.payouts.get()
    assert (standing(refund), stripe.paid(payment)) == ("paid", [212_50])
    assert tries(stripe) == [str(payout.key)]
    assert stripe.refunds[payout.reference]["metadata"][METADATA_KEY] == str(payout.key)
    assert balances(refund) == {"fare": 212_50, "cash": -212_50}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fare", "currency", "units"),
    [("15000", "JPY", 15000), ("15000", "ISK", 1500000), ("45.120", "KWD", 45120)],
)
def test_amounts_are_in_stripes_own_units(desk, stripe, fare, currency, units):
    payment = stripe.payment(10**9, currency.lower())
    refund = approved(desk, fare, currency, payment)
    assert (refund.payouts.get().state, stripe.paid(payment)) == ("paid", [units])
    assert differences(desk) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fare", "currency", "paid_in", "why"),
    [("15000", "JPY", "usd", "was in USD, not JPY"), ("45.125", "KWD", "kwd", "exactly")],
)
def test_an_amount_that_stripe_would_misread_is_not_sent(
    desk, stripe, fare, currency, paid_in, why
):
    refund = approved(desk, fare, currency, stripe.payment(10**9, paid_in))
    assert why in refund.payouts.get(state="failed").failure
    assert tries(stripe) == []


def test_no_more_is_paid_than_stripe_has_left(desk, stripe):
    refund = desk.refund(payment_reference=stripe.payment(212_49))
    desk.wait(minutes=10)
    assert (standing(refund), stripe.refunds) == ("failed", {})
    assert "unrefunded amount" in refund.payouts.get().failure


def test_a_disputed_payment_is_not_refunded_and_stays_owed(desk, stripe, payment, refund):
    stripe.dispute(payment)
    desk.settle()
    assert "disputed" in refund.payouts.get(state="failed").failure
    assert balances(refund) == {"fare": 212_50, "payable": -212_50}


@pytest.mark.slow
def test_what_stripe_will_never_take_can_go_to_the_airline(desk, stripe):
    refund = desk.refund(payment_reference=stripe.payment(1))
    desk.wait(minutes=10)
    approver, page = desk.browser(desk.approver), refund.get_absolute_url()
    assert "Hand it to our own system" in approver.get(page).text
    approver.post(page, finance.form(refund, "external"))
    attempts = list(refund.payouts.values_list("gateway", "state"))
    assert attempts == [("stripe", "failed"), ("external", "cleared")]


@pytest.mark.slow
@pytest.mark.parametrize("reference", ["", "card-42", "pi_1/../refunds", "re_1"])
def test_a_payment_that_is_not_stripes_goes_to_the_airline(desk, stripe, reference):
    refund = desk.refund(payment_reference=reference)
    desk.wait(minutes=10)
    assert (refund.payouts.get().gateway, stripe.calls) == ("external", [])


def test_compensation_goes_to_the_airline(desk, stripe, payment):
    goodwill = desk.goodwill(desk.booking(payment_reference=payment), "30.00")
    desk.wait(minutes=10)
    assert (goodwill.payouts.get().gateway, stripe.calls) == ("external", [])


def test_stripe_is_used_only_when_chosen(desk, stripe, refund, external):
    desk.settle()
    assert (refund.payouts.get().gateway, stripe.calls) == ("external", [])


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_no_transaction_is_open_during_a_call(desk, stripe, refund, monkeypatch):
    workers_connection, answer, was_open = connections[DEFAULT_DB_ALIAS], stripe.answer, []

    def look_then_answer(call):
        was_open.append(workers_connection.in_atomic_block)
        return answer(call)

    monkeypatch.setattr(stripe, "answer", look_then_answer)
    stripe.faults = [Fault.TIMEOUT_BEFORE]
    desk.settle()
    desk.wait(minutes=1)
    deliver(stripe.events)

    assert (standing(refund), differences(desk)) == ("paid", [])
    assert set(was_open) == {False}
