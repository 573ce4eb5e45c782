"""What the database refuses to pay when the code is bypassed."""

import pytest
from django.db import IntegrityError, transaction

from approvals.models import Decision, Payout, RefundRequest
from tests.approvals import finance
from tests.world import START

STEPS = {"cleared sent", "cleared recalled", "sent paid", "sent failed", "paid failed"}
STEPS |= {"duplicate paid", "duplicate failed"}


def insert_payout(refund, **fields):
    with transaction.atomic():
        return Payout.objects.bulk_create([Payout(request=refund, gateway="sandbox", **fields)])[0]


@pytest.fixture
def refund(desk):
    return desk.refund("500.00")


@pytest.fixture
def first(desk):
    return desk.refund("250.00")


@pytest.mark.parametrize(("fare", "currency"), [("400.01", "USD"), ("1.00", "EUR")])
def test_a_payout_over_the_line_or_of_unknown_value_needs_a_decision(desk, fare, currency):
    with pytest.raises(IntegrityError, match="over the line"):
        insert_payout(desk.refund(fare, currency=currency))


@pytest.mark.parametrize("state", ["cleared", "sent", "paid", "failed"])
def test_payouts_with_no_decision_are_totalled_over_the_booking(desk, first, state):
    insert_payout(first, state=state)
    insert_payout(desk.goodwill(first.booking, "150.00"))
    with pytest.raises(IntegrityError, match="over the line"):
        insert_payout(desk.goodwill(first.booking, "0.01"))


def test_a_recalled_payout_is_left_out_of_that_total(desk):
    first = desk.refund("400.00")
    insert_payout(first, state="recalled")
    assert insert_payout(desk.goodwill(first.booking, "400.00")).pk


@pytest.mark.parametrize(
    "flaw", [{"verdict": "rejected"}, {"amount_minor": 1}, {"currency": "EUR"}, {"request": None}]
)
def test_a_decision_must_approve_exactly_this_request(desk, refund, flaw):
    terms = {"request": refund, "verdict": "approved", "amount_minor": 500_00, "currency": "USD"}
    terms |= {"request": desk.refund("500.00")} if "request" in flaw else flaw
    decision = Decision.objects.create(approver=desk.approver.staff, booking_revision=1, **terms)
    with pytest.raises(IntegrityError, match="does not approve"):
        insert_payout(refund, decision=decision)


@pytest.mark.parametrize("state", ["cleared", "sent", "paid"])
def test_a_request_has_one_live_payout(desk, refund, state):
    decision = finance.approve(refund, desk.approver)
    with pytest.raises(IntegrityError, match=r"(?i)unique"):
        insert_payout(refund, decision=decision, state=state)


def test_a_payout_only_moves_forward(desk):
    refund, allowed = desk.refund(), set()
    for old in Payout.State.values:
        for new in set(Payout.State.values) - {old}:
            try:
                with transaction.atomic():
                    Payout.objects.filter(pk=insert_payout(refund, state=old).pk).update(state=new)
                    transaction.set_rollback(True)
            except IntegrityError:
                continue
            allowed.add(f"{old} {new}")
    assert allowed == STEPS


@pytest.mark.parametrize("usd_cents", [None, 1])
def test_dollars_cannot_be_given_another_value(desk, usd_cents):
    [offer] = desk.show(desk.booking(), refund=True)
    terms = {"booking": offer.booking, "offer": offer, "booking_revision": 1, "currency": "USD"}
    with pytest.raises(IntegrityError, match="dollars_are_worth_their_face"):
        RefundRequest.objects.create(
            amount_minor=500_00, usd_cents=usd_cents, due_at=START, **terms
        )
