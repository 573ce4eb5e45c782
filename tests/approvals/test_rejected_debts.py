"""A rejection does not end what the law owes."""

import pytest
from django.db import transaction

from approvals import door
from approvals.accounting import audit
from approvals.models import RefundRequest
from rebooking.bookings.reports import ReportedSegment
from rebooking.config import periodic_jobs
from rebooking.core import alerts
from rebooking.core.errors import Invalid, NotAllowed, Refusal, Stale
from rebooking.core.money import Money
from rebooking.models import Offer
from rebooking.offers import money_offers, showing
from tests.approvals import finance
from tests.approvals.accounting.helpers import table
from tests.approvals.gateways.helpers import balances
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
    periodic_jobs.run_every_ten_seconds()
    assert desk.browser(desk.approver).get("/approvals/owed/").context["totals"]["overdue"] == 1
    assert "is overdue" in alerts.unread(desk.approver.staff).get(topic="NEARLY_OVERDUE").text


@pytest.mark.slow
def test_goodwill_and_what_cannot_be_paid_leave_no_debt(desk, refund):
    finance.reject(desk.goodwill(desk.booking(), "500.00"), desk.approver)
    flight = refund.offer.segments.get().flight
    desk.booking(flight, fare="900.00", locator=refund.booking.locator, charged_back=True)
    finance.reject(refund, desk.approver)
    assert owed(desk) == []


@pytest.mark.slow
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


@pytest.mark.slow
def test_asking_again_moves_the_debt_and_never_doubles_it(desk, refund):
    finance.reject(refund, desk.approver)
    second = desk.refund(booking=refund.booking)
    assert owed(desk) == [("awaiting_approval", "900.00")]
    finance.reject(second, desk.approver)
    assert owed(desk) == [("rejected", "900.00")]
    finance.reject_as_not_owed(desk.refund(booking=refund.booking), desk.approver)
    assert owed(desk) == []


@pytest.mark.slow
def test_taking_other_flights_ends_it(desk, refund):
    finance.reject(refund, desk.approver)
    desk.accept(*desk.show(refund.booking, flights=[desk.flight()]))
    assert owed(desk) == []


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_rest_is_not_offered_while_they_could_still_take_their_flights_back(desk, refund):
    lower = desk.accept(offer_less(desk, refund, "300.00")).refund_request
    with pytest.raises(Refusal, match=r"once their \$300.00 has been paid"):
        offer_again(desk, refund)
    finance.withdraw(lower)
    assert owed(desk) == [("rejected", "900.00")]


@pytest.mark.slow
def test_finance_may_find_that_only_the_lower_sum_is_owed(desk, refund):
    desk.accept(offer_less(desk, refund, "300.00", not_owed=True))
    assert owed(desk) == [("in_veto_window", "300.00")]


@pytest.fixture
def claim(desk):
    flight = desk.cancelled_flight(route="CDG-MAD", carrier="AF", cause="carrier")
    booking = desk.booking(flight, currency="EUR")
    desk.refund(booking=booking)
    with transaction.atomic():
        made = money_offers.offer_compensation(booking, actor=desk.reviewer)
        [offer] = showing.show(booking, made, actor=desk.reviewer)
    return desk.accept(offer).refund_request


@pytest.mark.slow
def test_compensation_stays_owed_too(desk, claim):
    finance.reject(claim, desk.approver)
    assert ("rejected", "250.00") in owed(desk)
    desk.accept(offer_again(desk, claim))
    assert sorted(owed(desk)) == [("awaiting_approval", "212.50"), ("awaiting_approval", "250.00")]


@pytest.mark.slow
def test_a_rejection_stored_without_its_debt_is_assessed(desk, refund):
    finance.reject(refund, desk.approver)
    RefundRequest.objects.update(debt_minor=None, still_owed_minor=0)
    periodic_jobs.run_every_ten_seconds()
    assert owed(desk) == [("rejected", "900.00")]


@pytest.mark.slow
def test_it_follows_the_flight(desk, refund):
    flight = refund.offer.segments.get().flight
    finance.reject(refund, desk.approver)
    for status, debts in (("scheduled", []), ("cancelled", [("rejected", "900.00")])):
        periodic_jobs.run_every_ten_seconds()
        desk.wait(minutes=1)
        desk.change_flight(flight, status=status)
        periodic_jobs.run_every_ten_seconds()
        assert owed(desk) == debts


@pytest.mark.slow
def test_it_is_assessed_hourly_for_what_no_flight_shows(desk, refund):
    finance.reject(refund, desk.approver)
    desk.wait(minutes=1)
    periodic_jobs.run_every_ten_seconds()
    refund.offer.segments.update(flown=True)
    for minutes, still_owed in ((59, 900_00), (1, 0)):
        desk.wait(minutes=minutes)
        periodic_jobs.run_every_ten_seconds()
        assert fresh(refund).still_owed_minor == still_owed


class TestRejectingNeedsNoLimit:
    @pytest.mark.slow
    def test_so_a_mistyped_card_does_not_block_the_real_refund(self, desk):
        booking = desk.booking()
        confirmed = {"confirmed_sum": "$99,999,999.00"}
        mistake = finance.staff_request(desk, booking, "goodwill", "99999999", **confirmed)
        real = desk.refund(booking=booking)
        form = finance.form(mistake, "reject", reason="A typo.")
        desk.browser(desk.approver).post(mistake.get_absolute_url(), form)
        finance.approve(real, desk.approver)
        assert (fresh(mistake).state, fresh(real).state) == ("rejected", "paying")

    def test_but_ending_a_debt_does(self, desk, refund):
        junior = desk.staff("approver", "junior", limit="500")
        with pytest.raises(NotAllowed, match="above your limit"):
            finance.reject_as_not_owed(refund, junior)
        finance.reject(refund, junior)
        assert owed(desk) == [("rejected", "900.00")]


@pytest.mark.slow
class TestTheRestOfALowerOffer:
    @pytest.fixture
    def refund(self, desk):
        refund = desk.refund("300.00")
        finance.stop(refund, desk.approver)
        desk.accept(offer_less(desk, refund, "100.00"))
        desk.wait(minutes=10)
        return refund

    def report(self, desk, refund, **news):
        flight = refund.offer.segments.get().flight
        segments = [ReportedSegment(flight, Money(300_00), **news)]
        desk.booking(flight, locator=refund.booking.locator, segments=segments)

    def test_finance_decides_it_with_its_flights_in_view(self, desk, refund):
        self.report(desk, refund, state="refunded_elsewhere")  # It may mean the desk's own 100.
        rest = desk.accept(offer_again(desk, refund)).refund_request
        desk.wait(minutes=10)
        assert finance.standing(rest) == "awaiting_approval rest_of_a_refund"
        page = desk.browser(desk.approver).get(rest.get_absolute_url())
        assert [segment.state for segment in page.context["segments"]] == ["refunded_elsewhere"]
        assert not page.context["owed_in_full"]

    def test_it_is_not_owed_for_a_flight_that_was_flown(self, desk, refund):
        self.report(desk, refund, flown=True)
        assert owed(desk) == []

    def test_nor_can_it_then_be_approved(self, desk, refund):
        rest = desk.accept(offer_again(desk, refund)).refund_request
        self.report(desk, refund, flown=True)
        lower = refund.booking.refund_requests.get(state="paid")
        finance.find(lower, "no_change", desk.staff("approver", "colleague"))
        with pytest.raises(Refusal, match=r"Only \$0.00 is left of this debt"):
            finance.approve(rest, desk.approver)


class TestSettledElsewhere:
    @pytest.mark.slow
    def test_all_of_it(self, desk, refund):
        finance.reject(refund, desk.approver)
        card = offer_again(desk, refund)
        page = desk.browser(desk.approver).get(refund.get_absolute_url())
        assert "Record as settled elsewhere" in page.text
        finance.settle_elsewhere(refund, desk.approver)
        assert (fresh(refund).state, owed(desk)) == ("settled_elsewhere", [])
        assert (finance.segment_states(refund), fresh(card).state) == (["given_up"], "withdrawn")
        assert balances(refund) == {"fare": 900_00, "elsewhere": -900_00}

    @pytest.mark.slow
    def test_part_of_it_and_then_the_rest_is_paid(self, desk, refund):
        finance.reject(refund, desk.approver)
        finance.settle_elsewhere(refund, desk.approver, "600.00")
        assert owed(desk) == [("rejected", "300.00")]
        assert finance.segment_states(refund) == ["given_up"]
        assert balances(refund) == {"fare": 600_00, "elsewhere": -600_00}
        assert "your $600.00 was paid to you in another way" in finance.told(desk, refund)

        rest = desk.accept(offer_again(desk, refund)).refund_request
        assert finance.approve(rest, desk.approver).booking_total_cents == 900_00
        desk.settle()
        assert (balances(rest), owed(desk)) == ({"fare": 300_00, "cash": -300_00}, [])

    @pytest.mark.slow
    def test_no_more_than_is_still_owed(self, desk, refund):
        desk.accept(offer_less(desk, refund, "300.00"))
        desk.wait(minutes=10)
        with pytest.raises(Invalid, match=r"at most \$600.00"):
            finance.settle_elsewhere(refund, desk.approver, "600.01")
        finance.settle_elsewhere(refund, desk.approver)
        assert owed(desk) == []
        with pytest.raises(Stale, match="is rejected"):
            finance.settle_elsewhere(refund, desk.approver, "1.00")

    @pytest.mark.slow
    def test_compensation_is_not_offered_again(self, desk, claim):
        finance.reject(claim, desk.approver)
        finance.settle_elsewhere(claim, desk.approver)
        with pytest.raises(Refusal, match="no compensation is owed"):
            money_offers.offer_compensation(claim.booking, actor=desk.reviewer)

    @pytest.mark.slow
    def test_nor_paid_in_full_after_a_part(self, desk, claim):
        finance.reject(claim, desk.approver)
        finance.settle_elsewhere(claim, desk.approver, "100.00")
        with transaction.atomic():
            made = money_offers.offer_compensation(claim.booking, actor=desk.reviewer)
            [offer] = showing.show(claim.booking, made, actor=desk.reviewer)
        with pytest.raises(Refusal, match=r"Only €150.00 is left"):
            finance.approve(desk.accept(offer).refund_request, desk.approver)


class TestARefundAsGoodwill:
    def test_it_cannot_be_less_than_the_refund_that_is_owed(self, desk):
        booking = desk.booking(fare="900.00")
        page = finance.staff_offer(desk, booking, "refund", "90.00")
        assert "A refund of $900.00 is owed for these flights" in page.text
        assert not Offer.objects.exists()

    @pytest.mark.slow
    def test_finance_decides_one_whose_flight_was_cancelled_since(self, desk):
        flight = desk.flight()
        booking = desk.booking(flight, fare="900.00")
        refund = finance.staff_request(desk, booking, "refund", "90.00")
        desk.change_flight(flight, status="cancelled")
        desk.wait(minutes=10)
        assert finance.standing(refund) == "awaiting_approval less_than_owed"

    @pytest.mark.slow
    def test_rejecting_one_leaves_the_debt_with_the_laws_deadline(self, desk, refund):
        goodwill = finance.staff_request(desk, desk.booking(fare="900.00"), "refund", "900.00")
        finance.reject(goodwill, desk.approver)
        assert ("rejected", "900.00") in owed(desk)
        assert goodwill.due_rule == refund.due_rule
