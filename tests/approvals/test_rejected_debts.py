"""A rejection does not end what the law owes."""

import pytest
from django.db import transaction

from approvals import door
from approvals.books import audit
from approvals.models import RefundRequest
from rebooking import money_offers, showing
from rebooking.core import alerts, work
from rebooking.core.errors import Refusal, Stale
from tests.approvals import finance
from tests.approvals.books.helpers import table
from tests.world import fresh


@pytest.fixture(autouse=True)
def audited(desk):
    yield
    assert list(audit.problems()) == []


@pytest.fixture
def refund(desk):
    return desk.refund("900.00")


def owed(desk):
    rows = table(desk.browser(desk.approver), "/approvals/owed.csv")
    return [(row["state"], row["amount"]) for row in rows]


def offer_less(desk, refund, amount, by=None, **options):
    seen, actor = finance.revision(refund), by or desk.approver
    return door.reject(
        refund, reason="Too much.", offer_instead=amount, seen=seen, actor=actor, **options
    ).lower_offer


def offer_again(desk, refund):
    return door.offer_again(refund, seen=fresh(refund).version, actor=desk.approver).lower_offer


def test_finance_is_warned_and_it_stays_owed_with_its_deadline(desk, refund):
    page = desk.browser(desk.approver)
    assert "the law owes $900.00" in page.get(refund.get_absolute_url()).text
    answer = page.post(
        refund.get_absolute_url(), finance.form(refund, "reject", reason="No."), follow=True
    )
    assert "$900.00 stays owed" in answer.text
    assert owed(desk) == [("rejected", "900.00")]

    desk.wait(days=30)
    work.do_chores()
    assert desk.browser(desk.approver).get("/approvals/owed/").context["totals"]["overdue"] == 1
    assert "is overdue" in alerts.unread(desk.approver.staff).get(topic="NEARLY_OVERDUE").text


def test_goodwill_and_what_cannot_be_paid_leave_no_debt(desk, refund):
    finance.reject(desk.goodwill(desk.booking(), "500.00"), desk.approver)
    flight = refund.offer.segments.get().flight
    desk.booking(flight, fare="900.00", locator=refund.booking.locator, charged_back=True)
    finance.reject(refund, desk.approver)
    assert owed(desk) == []


def test_a_finding_ends_it_at_once_or_later(desk, refund):
    decision = finance.reject_as_not_owed(desk.refund("500.00"), desk.approver)
    assert (
        "showed $500.00 as owed by law, and the approver found that it is not" in decision.grounds
    )
    finance.reject(refund, desk.approver)
    card = offer_again(desk, refund)
    form = {"action": "not_owed", "seen": fresh(refund).version, "reason": "They flew."}
    desk.browser(desk.approver).post(refund.get_absolute_url(), form)
    assert (owed(desk), fresh(card).state) == ([], "withdrawn")
    assert "decided not to pay $900.00" in finance.told(desk, refund)
    with pytest.raises(Stale, match="No debt is left"):
        offer_again(desk, refund)


def test_asking_again_moves_the_debt_and_never_doubles_it(desk, refund):
    finance.reject(refund, desk.approver)
    second = desk.refund(booking=refund.booking)
    assert owed(desk) == [("awaiting_approval", "900.00")]
    finance.reject(second, desk.approver)
    assert owed(desk) == [("rejected", "900.00")]
    finance.reject_as_not_owed(desk.refund(booking=refund.booking), desk.approver)
    assert owed(desk) == []


def test_taking_other_flights_ends_it(desk, refund):
    finance.reject(refund, desk.approver)
    desk.accept(*desk.show(refund.booking, flights=[desk.flight()]))
    assert owed(desk) == []


def test_the_rest_of_a_lower_offer_stays_owed_until_it_is_paid(desk, refund):
    lower = offer_less(desk, refund, "300.00")
    assert owed(desk) == [("rejected", "900.00")]
    desk.accept(lower)
    desk.wait(minutes=10)
    assert owed(desk) == [("rejected", "600.00")]

    desk.wait(days=3)
    rest = desk.accept(offer_again(desk, refund)).refund_request
    assert (owed(desk), rest.due_at) == ([("awaiting_approval", "600.00")], refund.due_at)
    finance.approve(rest, desk.approver)
    desk.settle()
    assert (fresh(rest).state, owed(desk)) == ("paid", [])


def test_the_rest_is_not_offered_while_they_could_still_take_their_flights_back(desk, refund):
    lower = desk.accept(offer_less(desk, refund, "300.00")).refund_request
    with pytest.raises(Refusal, match=r"once their \$300.00 has been paid"):
        offer_again(desk, refund)
    finance.withdraw(lower)
    assert owed(desk) == [("rejected", "900.00")]


def test_finance_may_find_that_only_the_lower_sum_is_owed(desk, refund):
    desk.accept(offer_less(desk, refund, "300.00", not_owed=True))
    assert owed(desk) == [("in_veto_window", "300.00")]


def test_compensation_stays_owed_too(desk):
    flight = desk.cancelled_flight(route="CDG-MAD", carrier="AF", cause="carrier")
    booking = desk.booking(flight, currency="EUR")
    desk.refund(booking=booking)
    with transaction.atomic():
        made = money_offers.offer_compensation(booking, actor=desk.reviewer)
        [offer] = showing.show(booking, made, actor=desk.reviewer)
    claim = desk.accept(offer).refund_request
    finance.reject(claim, desk.approver)
    assert ("rejected", "250.00") in owed(desk)
    desk.accept(offer_again(desk, claim))
    assert sorted(owed(desk)) == [("awaiting_approval", "212.50"), ("awaiting_approval", "250.00")]


def test_a_rejection_stored_without_its_debt_is_assessed(desk, refund):
    finance.reject(refund, desk.approver)
    RefundRequest.objects.update(debt_minor=None, still_owed_minor=0)
    work.do_chores()
    assert owed(desk) == [("rejected", "900.00")]
