"""Compensation, care and expenses under the line, and nothing paid twice."""

import pytest
from django.db import IntegrityError, transaction

from approvals import door, evidence, journal
from approvals.accounting import audit
from rebooking import entitlements
from rebooking.core.actors import PASSENGER, Actor
from rebooking.core.errors import Invalid, NotAllowed, Refusal, Stale
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.models import Offer
from rebooking.offers import money_offers
from review.portal import self_service
from tests.approvals import finance
from tests.approvals.finance import PNG, standing
from tests.rebooking.entitlements.helpers import compensation, in_europe, on, report, shown
from tests.world import fresh


def claim(desk, booking):
    return desk.accept(shown(money_offers.offer_compensation, booking)[0]).refund_request


class TestCompensation:
    @pytest.fixture(autouse=True)
    def _euros(self, desk):
        finance.enter_rate("EUR", "1.10", desk.approver)

    @pytest.mark.slow
    def test_euros_on_a_dollar_booking_count_toward_its_line(self, desk):
        desk.flight(route="AMS-BCN", carrier="KL", hours=28)  # So that no hotel needs the line.
        booking = in_europe(desk, currency="USD", fare="125.01")
        request = claim(desk, booking)
        assert (request.amount, request.usd_cents) == (Money(250_00, "EUR"), 275_00)
        assert standing(desk.refund(booking=booking)) == "awaiting_approval over_the_line"
        desk.wait(minutes=11)
        assert standing(request) == "paid"
        assert evidence.returned(booking.refund_requests.last()) == [Money(250_00, "EUR")]
        assert {line.currency for line in request.journal.all()} == {"EUR"}
        assert list(audit.problems()) == []

    def test_with_no_rate_finance_decides_and_the_database_agrees(self, desk):
        request = claim(desk, in_europe(desk, route="LHR-EDI"))
        assert standing(request) == "awaiting_approval no_rate"
        with pytest.raises(IntegrityError, match="over the line"), transaction.atomic():
            request.payouts.create(gateway="sandbox")

    @pytest.mark.slow
    def test_finance_sees_the_rule_and_the_sum_worked_out_again(self, desk):
        request = claim(desk, in_europe(desk, party=2))
        assert evidence.is_owed_in_full(fresh(request))
        page = desk.browser(desk.approver).get(request.get_absolute_url()).text
        assert "Cancelled at short notice, on a trip of 1,500 km or less (EU261, Article 7)" in page
        assert "The desk offered it from the records." in page
        assert "Ask the contact centre a question" in page

    def test_two_cards_pay_once(self, desk):
        booking = in_europe(desk)
        first, second = (shown(money_offers.offer_compensation, booking)[0] for _ in range(2))
        desk.accept(first)
        assert fresh(second).state == "withdrawn"
        assert "already asked" in entitlements.why_no_longer_owed(fresh(second))
        with pytest.raises(Refusal, match="no compensation is owed"):
            claim(desk, booking)

    @pytest.mark.slow
    def test_a_withdrawal_or_rejection_leaves_it_owed(self, desk):
        booking = in_europe(desk, party=2)
        finance.withdraw(claim(desk, booking))
        finance.reject(claim(desk, booking), desk.approver)
        assert compensation(booking) == ["€500.00"]

    @pytest.mark.slow
    def test_a_lower_offer_is_taken_off_what_is_owed(self, desk):
        request = claim(desk, in_europe(desk, party=2))
        decision = door.reject(
            request, reason="One flew.", seen=1, offer_instead="250", actor=desk.approver
        )
        desk.accept(decision.lower_offer)
        assert compensation(request.booking) == ["€250.00"]

    def test_a_second_law_adds_nothing(self, desk):
        flight = desk.cancelled_flight(route="LHR-CDG", carrier="AF", cause="carrier")
        booking = desk.booking(flight)
        assert claim(desk, booking).currency == "GBP"
        desk.change_flight(flight, destination="ATH", cause="carrier")
        assert compensation(booking) == ["£130.00"]
        desk.change_flight(flight, destination="YUL", cause="carrier")
        later = desk.flight(route="LHR-YUL", carrier="AF", hours=30)
        desk.accept(desk.show(booking, flights=[later])[0])
        desk.wait(days=2)
        assert compensation(booking) == []  # Canada's 1,000 would be the best sum now.

    def test_a_cause_that_changes_stops_both_the_card_and_the_payment(self, desk):
        desk.flight(route="AMS-BCN", carrier="KL", hours=28)  # So that no hotel needs the line.
        asked, waiting = in_europe(desk), in_europe(desk)
        request, [card] = claim(desk, asked), shown(money_offers.offer_compensation, waiting)
        for booking in (asked, waiting):
            desk.change_flight(desk.flights_of(booking)[0], cause="extraordinary")
        with pytest.raises(Stale, match="no longer owed"):
            desk.accept(card)
        desk.wait(minutes=11)
        assert standing(request) == "awaiting_approval no_longer_owed"

    def test_whoever_settled_the_cause_does_not_decide(self, desk):
        booking = in_europe(desk, cause="", party=2)
        desk.staff(Role.LEAD, "approver")
        both = Actor.of(desk.approver.staff)
        entitlements.settle_cause(desk.flights_of(booking)[0], "carrier", note="Crew.", actor=both)
        with pytest.raises(NotAllowed, match="had a hand"):
            finance.approve(claim(desk, booking), desk.approver)


def test_whoever_uploaded_the_booking_does_not_decide(desk, monkeypatch):
    flight = desk.cancelled_flight()
    monkeypatch.setattr("tests.world.AIRLINE", desk.approver)
    with pytest.raises(NotAllowed, match="had a hand"):
        finance.approve(desk.refund(booking=desk.booking(flight, fare="500")), desk.approver)


@pytest.mark.slow
def test_a_meal_voucher_is_issued_under_the_line_and_leaves_the_flights_alone(desk):
    booking = desk.booking(desk.cancelled_flight(cause="carrier"), fare="375.01")
    request = desk.accept(shown(money_offers.offer_care, booking)[0]).refund_request
    desk.wait(minutes=11)
    assert journal.expected_balances(fresh(request)) == {
        "vouchers": 25_00,
        "voucher_liability": -25_00,
    }
    assert "Your meal voucher for $25.00" in desk.conversation(booking).messages.last().text
    assert standing(desk.refund(booking=booking)) == "awaiting_approval over_the_line"


def settled_elsewhere(desk, booking, how):
    if how == "refunded_elsewhere":
        report(desk, booking, on(booking.segments.first().flight, state=how))
    else:
        report(desk, booking, **{how: True})


@pytest.mark.parametrize("how", ["refunded_elsewhere", "charged_back", "paid_through_agency"])
class TestNeverTwice:
    def test_at_offer_and_at_acceptance(self, desk, how):
        booking = desk.booking()
        kind, ground = Offer.Kind.REFUND, Offer.Ground.GOODWILL
        by_staff = (booking, kind, ground, Money(212_50))
        card = money_offers.offer_money(*by_staff, note="", actor=desk.lead)
        settled_elsewhere(desk, booking, how)
        with pytest.raises(Refusal):
            money_offers.offer_refund(booking, actor=desk.lead)
        with pytest.raises(Refusal):
            money_offers.offer_money(*by_staff, note="", actor=desk.lead)
        assert fresh(card).state == "withdrawn"
        assert how == "refunded_elsewhere" or entitlements.why_no_longer_owed(fresh(card))

    def test_at_payment_even_for_finance(self, desk, external, how):
        request = desk.refund()
        desk.wait(minutes=11)
        settled_elsewhere(desk, request.booking, how)
        assert not finance.let_go(request.payouts.get())
        with pytest.raises(Refusal, match="cannot be paid"):
            finance.approve(request, desk.approver)
        assert evidence.recomputed(fresh(request)).minor == 0

    @pytest.mark.slow
    def test_a_payout_that_was_lost_is_not_sent_again(self, desk, external, how):
        request = desk.refund()
        desk.wait(minutes=11)
        assert finance.let_go(payout := request.payouts.get())
        settled_elsewhere(desk, request.booking, how)
        assert not door.may_send_again(payout)


def test_what_was_refunded_elsewhere_is_no_longer_there_to_refund(desk):
    out, back = desk.cancelled_flight(), desk.cancelled_flight(route="FLL-EWR", hours=99)
    segments = [on(out, "100", state="refunded_elsewhere"), on(back, "100")]
    request = desk.refund(booking=desk.booking(out, segments=segments, paid=Money(150_00)))
    assert evidence.why_unpayable(request) == "Only $50.00 is left of the original payment."


class TestExpenses:
    def send(self, booking, receipt=PNG, minor=12_00):
        return self_service.offer_expenses(
            booking, Money(minor), receipt, note="A taxi", actor=PASSENGER
        )

    @pytest.mark.slow
    def test_however_small_finance_reads_the_receipt_first(self, desk):
        request = desk.accept(self.send(desk.booking())).refund_request
        desk.wait(days=1)
        assert standing(request) == "awaiting_approval unread_receipt"
        page = desk.browser(desk.approver).get(request.get_absolute_url()).text
        assert "The passenger typed the amount" in page
        finance.approve(request, desk.approver)
        desk.settle()
        assert (fresh(request).state, list(audit.problems())) == ("paid", [])

    def test_the_audit_finds_one_that_nobody_read(self, desk):
        request = desk.accept(self.send(desk.booking())).refund_request
        request.payouts.create(gateway="sandbox")
        assert any("unread receipt" in problem for problem in audit.problems())

    def test_what_is_refused_leaves_nothing(self, desk):
        with pytest.raises(Refusal, match="after a cancellation"):
            self.send(desk.booking(desk.flight()))
        with pytest.raises(Invalid, match="PDF, PNG or JPEG"):
            self.send(desk.booking(), b"<svg>")
        with pytest.raises(Invalid, match="more than nothing"):
            self.send(desk.booking(), minor=0)
        assert not Offer.objects.exists()

    def test_a_receipt_counts_once_and_names_no_other_booking(self, desk):
        self.send(desk.booking())
        with pytest.raises(Refusal, match=r"already been claimed\.$"):
            self.send(desk.booking())

    def test_there_is_an_end_to_uploading(self, desk, monkeypatch):
        monkeypatch.setattr(self_service, "MAX_EXPENSE_CLAIMS", 1)
        self.send(booking := desk.booking())
        with pytest.raises(Refusal, match="Write to us"):
            self.send(booking, PNG + b"2")
