"""A payout that is reported paid after its request was recalled, rejected or withdrawn."""

import pytest
from django.db import IntegrityError, transaction

from approvals import payouts, rules
from approvals.accounting import audit
from approvals.models import Payout
from approvals.results import Outcome
from rebooking.core.errors import Refusal
from tests.approvals import finance
from tests.approvals.accounting.helpers import asked_for
from tests.approvals.finance import payout_states, segment_states, standing, unsettled
from tests.approvals.gateways.helpers import balances
from tests.approvals.test_rejected_debts import owed
from tests.world import AIRLINE, fresh

pytestmark = pytest.mark.usefixtures("external")
PAID = {"fare": 212_50, "cash": -212_50}
OVERPAID = {"overpaid": 212_50, "cash": -212_50}


@pytest.fixture(autouse=True)
def audited(desk):
    yield
    assert list(audit.problems()) == []


@pytest.fixture
def recalled(desk):
    refund = desk.refund()
    desk.wait(minutes=10)
    finance.recall(refund, desk.approver)
    return refund


@pytest.fixture
def rejected(desk, recalled):
    finance.reject(recalled, desk.approver)
    return recalled


@pytest.fixture
def asked_again(desk, rejected):
    again = desk.refund(booking=rejected.booking)
    finance.approve(again, desk.approver)
    return again


def report(refund, *, paid=True):
    payouts.settle(refund.payouts.first(), Outcome(paid), actor=AIRLINE)


@pytest.mark.slow
def test_asking_again_does_not_undo_a_recall(desk, recalled):
    finance.withdraw(recalled)
    booking = fresh(recalled.booking)
    foreseen = rules.forecast_reasons(booking, recalled.amount, "refund", release="")
    again = desk.refund(booking=booking)
    desk.wait(minutes=10)
    assert (standing(again), foreseen) == ("awaiting_approval stopped_before", ["stopped_before"])


@pytest.mark.slow
@pytest.mark.parametrize("state", ["recalled", "rejected"])
def test_finance_records_the_payment_and_the_flights_go(desk, request, state):
    refund = request.getfixturevalue(state)
    report(refund)
    finance.find(refund, "paid", desk.approver)
    assert (fresh(refund).state, segment_states(refund)) == ("paid", ["given_up"])
    assert (balances(refund), owed(desk)) == (PAID, [])

    report(refund, paid=False)
    assert owed(desk) == [("failed", "212.50")]
    finance.find(refund, "no_change", desk.approver)
    finance.retry(refund, desk.approver)
    finance.approve(refund, desk.approver)
    assert len(payouts.collect(actor=AIRLINE)) == 1


@pytest.mark.slow
def test_whoever_withdrew_keeps_their_flights(desk, recalled):
    finance.withdraw(recalled)
    report(recalled)
    finance.find(recalled, "paid", desk.approver)
    assert (segment_states(recalled), balances(recalled)) == (["active"], OVERPAID)
    with pytest.raises(Refusal, match=r"Only \$0.00 is left"):
        finance.approve(desk.refund(booking=recalled.booking), desk.approver)


@pytest.mark.slow
def test_a_new_request_is_held_too_and_other_money_is_not(desk, rejected):
    report(rejected)
    again = desk.refund(booking=rejected.booking)
    with pytest.raises(Refusal, match="on hold"):
        finance.approve(again, desk.approver)
    page = desk.browser(desk.approver).get(again.get_absolute_url()).text
    assert f'<a href="{rejected.get_absolute_url()}">their other request' in page
    voucher = asked_for(desk, "voucher", "20.00", rejected.booking)
    desk.wait(minutes=10)
    assert standing(voucher) == "paid"

    finance.find(rejected, "no_change", desk.approver)
    finance.approve(again, desk.approver)
    assert payouts.collect(actor=AIRLINE) == [again.payouts.get()]


@pytest.mark.slow
def test_one_that_is_cleared_is_held_and_then_cannot_be_paid(desk, rejected, asked_again):
    report(rejected)
    assert payouts.collect(actor=AIRLINE) == []
    with pytest.raises(IntegrityError, match="not settled"), transaction.atomic():
        asked_again.payouts.update(state="sent")

    finance.find(rejected, "paid", desk.approver)
    assert payout_states(asked_again) == ["recalled"]
    with pytest.raises(Refusal, match="cannot be paid"):
        finance.approve(asked_again, desk.approver)
    finance.reject(asked_again, desk.approver)
    assert (segment_states(rejected), owed(desk)) == (["given_up"], [])


@pytest.mark.slow
def test_one_that_has_left_stays_on_hold(desk, rejected, asked_again, receiver):
    receiver.subscribe("payout.held")
    [payout] = payouts.collect(actor=AIRLINE)
    report(rejected)
    assert (fresh(payout).is_on_hold, len(receiver.catch_up())) == (True, 1)
    finance.find(rejected, "paid", desk.approver)
    assert fresh(payout).is_on_hold
    assert unsettled(asked_again)[0].startswith("Another request for this was paid.")


@pytest.mark.slow
def test_no_recalled_payout_becomes_paid_without_a_finding(recalled):
    with pytest.raises(IntegrityError, match="only moves forward"), transaction.atomic():
        Payout.objects.update(state="paid")


@pytest.mark.slow
def test_what_was_overpaid_counts_toward_the_line(desk):
    refund = desk.refund("300.00")
    desk.wait(minutes=10)
    payouts.collect(actor=AIRLINE)
    report(refund, paid=False)
    flight, locator = refund.offer.segments.get().flight, refund.booking.locator
    desk.booking(flight, fare="300.00", locator=locator, charged_back=True)
    finance.retry(refund, desk.approver)
    finance.reject(refund, desk.approver)
    report(refund)
    finance.find(refund, "paid", desk.approver)
    desk.wait(days=2)
    assert standing(desk.goodwill(refund.booking, "400.00")) == "awaiting_approval over_the_line"
