"""Finance recalling, writing off and settling elsewhere, and approvals that lapse."""

import pytest

from approvals import payouts
from approvals.accounting import audit
from approvals.models import RefundRequest
from rebooking.accounts import roster
from rebooking.bookings.reports import ReportedSegment
from rebooking.core import policy_changes
from rebooking.core.approvers import ApproverLimit
from rebooking.core.errors import Invalid, NotAllowed, Refusal, Stale
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.door import confirmations
from tests.approvals import finance
from tests.approvals.finance import payout_states, segment_states, standing, told
from tests.approvals.gateways.helpers import balances
from tests.world import AIRLINE, fresh


@pytest.fixture(autouse=True)
def audited(desk):
    yield
    assert list(audit.problems()) == []


@pytest.fixture
def paused(desk):
    """$4,000, approved while payouts are paused."""
    desk.policy(payouts_paused="on")
    refund = desk.refund("4000.00")
    finance.approve(refund, desk.approver)
    return refund


def post(desk, refund, action, **fields):
    form = {"action": action, "seen": fresh(refund).version, **fields}
    return desk.browser(desk.approver).post(refund.get_absolute_url(), form, follow=True)


def resume(desk):
    desk.policy(payouts_paused="off")
    desk.wait(minutes=1)


class TestRecall:
    @pytest.mark.slow
    def test_an_approved_payout_comes_back_with_its_flights(self, desk, paused):
        assert "You recalled $4,000.00" in post(desk, paused, "recall", reason="Wrong card").text
        resume(desk)
        assert standing(paused) == "awaiting_approval over_the_line recalled"
        assert (payout_states(paused), segment_states(paused)) == (["recalled"], ["frozen"])
        assert balances(paused) == {}

        finance.reject(paused, desk.approver)
        assert segment_states(paused) == ["active"]

    @pytest.mark.slow
    def test_it_can_be_approved_again_and_pays_once(self, desk, paused, bank):
        finance.recall(paused, desk.staff("approver", "junior", limit="10"))
        finance.approve(paused, desk.approver)
        resume(desk)
        assert (payout_states(paused), len(bank.paid)) == (["recalled", "paid"], 1)

    @pytest.mark.slow
    @pytest.mark.parametrize("minutes", [0, 10])
    def test_so_does_automatic_money_which_stops_counting_against_caps(
        self, desk, external, minutes
    ):
        refund = desk.refund()
        desk.wait(minutes=minutes)
        finance.recall(refund, desk.approver)
        desk.wait(minutes=10)
        assert (standing(refund), fresh(refund).is_reserved) == (
            "awaiting_approval recalled",
            False,
        )

    @pytest.mark.slow
    @pytest.mark.parametrize("signatures", [1, 2])
    def test_it_voids_every_signature(self, desk, external, signatures):
        refund, colleague = desk.refund("6000.00"), desk.staff("approver", "colleague")
        for approver in (desk.approver, colleague)[:signatures]:
            finance.approve(refund, approver)
        finance.recall(refund, colleague)
        finance.approve(refund, colleague)
        assert fresh(refund).state == "awaiting_approval"

    @pytest.mark.slow
    def test_money_that_has_left_cannot_be_recalled_or_settled_elsewhere(self, desk, external):
        refund = desk.refund()
        desk.wait(minutes=10)
        payouts.collect(actor=AIRLINE)
        for act in (finance.recall, finance.settle_elsewhere, finance.write_off):
            with pytest.raises(Stale, match="with its payer"):
                act(refund, desk.approver)

    @pytest.mark.slow
    @pytest.mark.parametrize("act", [finance.recall, finance.settle_elsewhere, finance.write_off])
    def test_nobody_but_an_approver_does_any_of_it(self, desk, paused, act):
        for actor in (desk.lead, desk.admin, desk.auditor, AIRLINE):
            with pytest.raises(NotAllowed):
                act(paused, actor)


LOSSES = {
    "deactivated": lambda desk, staff: roster.dismiss(staff, None, actor=desk.admin),
    "role taken": lambda desk, staff: roster.dismiss(staff, Role.APPROVER, actor=desk.admin),
    "limit cut": lambda desk, staff: policy_changes.set_by_command(ApproverLimit.of(staff), "3999"),
    "reset": lambda desk, staff: roster.start_over(staff, email="", actor=desk.admin),
}


class TestAnApproverWhoLosesTheAuthority:
    @pytest.mark.parametrize("loss", LOSSES)
    def test_their_unsent_payouts_are_decided_again(self, desk, paused, bank, loss):
        LOSSES[loss](desk, desk.approver.staff)
        desk.settle()
        assert standing(paused) == "awaiting_approval over_the_line approver_left"
        resume(desk)
        assert bank.asked == []

        finance.approve(paused, desk.staff("approver", "colleague"))
        desk.settle()
        assert fresh(paused).state == "paid"

    @pytest.mark.slow
    @pytest.mark.parametrize("loss", LOSSES)
    def test_the_door_stops_them_before_any_periodic_job(self, desk, external, loss):
        refund = desk.refund("4000.00")
        finance.approve(refund, desk.approver)
        LOSSES[loss](desk, desk.approver.staff)
        assert payouts.collect(actor=AIRLINE) == []

    @pytest.mark.slow
    def test_a_limit_that_still_covers_it_changes_nothing(self, desk, paused):
        policy_changes.set_by_command(ApproverLimit.of(desk.approver.staff), "4000")
        resume(desk)
        assert fresh(paused).state == "paid"

    @pytest.mark.slow
    def test_a_retry_does_not_rest_on_their_decision(self, desk, paused, bank):
        bank.declines = True
        resume(desk)
        LOSSES["deactivated"](desk, desk.approver.staff)
        finance.retry(paused, desk.staff("approver", "colleague"))
        assert standing(paused) == "awaiting_approval over_the_line approver_left"


class TestWritingOff:
    @pytest.fixture
    def failed(self, desk, bank):
        bank.declines = True
        refund = desk.goodwill(desk.booking(), "250.00")
        desk.wait(minutes=10)
        return refund

    @pytest.mark.slow
    def test_failed_goodwill_is_closed(self, desk, failed, receiver):
        receiver.subscribe("refund.written_off")
        post(desk, failed, "write_off", reason="No account to pay.")
        assert balances(failed) == {"compensation": 250_00, "written_off": -250_00}
        assert not RefundRequest.objects.filter(RefundRequest.OWED).exists()
        assert "decided not to pay $250.00" in told(desk, failed)
        assert (
            "Closed without payment"
            in desk.passenger_browser(failed.booking)
            .get(f"/trip/{failed.booking.conversation.pk}/")
            .text
        )
        [listed] = desk.api().get("/api/v1/refunds/").json()["results"]
        assert (listed["state"], listed["owed"], len(receiver.catch_up())) == (
            "written_off",
            "0.00",
            1,
        )

    @pytest.mark.slow
    def test_it_still_counts_toward_the_line_since_it_may_yet_prove_paid(self, desk, failed):
        finance.write_off(failed, desk.approver)
        assert "over_the_line" in standing(desk.goodwill(failed.booking, "150.01"))

    @pytest.mark.slow
    def test_what_the_law_owes_needs_a_finding_and_its_flights_stay_given_up(self, desk, bank):
        bank.declines = True
        refund = desk.refund()
        desk.wait(minutes=10)
        with pytest.raises(Refusal, match=r"the law owes the passenger \$212.50"):
            finance.write_off(refund, desk.approver)
        decision = finance.write_off(refund, desk.approver, not_owed=True)
        assert "found that it is not owed" in decision.grounds
        assert (standing(refund), segment_states(refund)) == ("written_off", ["given_up"])

    def test_what_can_be_rejected_is_not_written_off(self, desk):
        with pytest.raises(Stale, match="cannot be written off"):
            finance.write_off(desk.refund("500.00"), desk.approver, not_owed=True)

    @pytest.mark.slow
    def test_it_needs_the_limit(self, desk, failed):
        with pytest.raises(NotAllowed, match="above your limit"):
            finance.write_off(failed, desk.staff("approver", "junior", limit="249"))


class TestSettlingElsewhere:
    @pytest.mark.slow
    def test_a_waiting_refund_gives_up_its_flights_and_still_counts(self, desk, bank):
        refund = desk.refund("300.00")
        post(desk, refund, "elsewhere", amount="300", reference="CHQ-7", reason="At the counter")
        desk.wait(minutes=10)
        assert (standing(refund), segment_states(refund), bank.asked) == (
            "settled_elsewhere",
            ["given_up"],
            [],
        )
        assert not fresh(refund).is_reserved
        assert "$300.00 was paid to you in another way" in told(desk, refund)
        assert "over_the_line" in standing(desk.goodwill(refund.booking, "100.01"))

    @pytest.mark.slow
    def test_a_form_sent_twice_counts_once(self, desk, paused):
        seen = fresh(paused).version
        finance.settle_elsewhere(paused, desk.approver, "1000", seen=seen)
        with pytest.raises(Stale):
            finance.settle_elsewhere(paused, desk.approver, "1000", seen=seen)
        resume(desk)
        assert (fresh(paused).owed, payout_states(paused)) == (Money(3000_00), ["recalled"])
        assert balances(paused) == {"fare": 4000_00, "elsewhere": -1000_00, "payable": -3000_00}

    def test_the_rest_can_be_neither_rejected_nor_withdrawn(self, desk):
        refund = desk.refund()
        finance.settle_elsewhere(refund, desk.approver, "12.50")
        with pytest.raises(Refusal, match="Pay the rest"):
            finance.reject(refund, desk.approver)
        with pytest.raises(Stale):
            finance.withdraw(refund)

    @pytest.mark.slow
    @pytest.mark.parametrize("typed", ["", "0", "4000.01", "-5", "lots"])
    def test_a_bad_amount_changes_nothing(self, desk, paused, typed):
        with pytest.raises(Invalid):
            finance.settle_elsewhere(paused, desk.approver, typed)
        assert payout_states(paused) == ["cleared"]

    @pytest.mark.slow
    def test_a_leg_that_the_airline_refunded_is_taken_off_and_the_other_is_paid(self, desk):
        out, back = desk.cancelled_flight(), desk.cancelled_flight(hours=90, route="FLL-EWR")
        refund = desk.refund(booking=desk.booking(out, back, fare="100.00"))
        segments = [
            ReportedSegment(out, Money(100_00), state="refunded_elsewhere"),
            ReportedSegment(back, Money(100_00)),
        ]
        desk.booking(out, locator=refund.booking.locator, segments=segments)
        finance.settle_elsewhere(refund, desk.approver, "99.99")
        with pytest.raises(Refusal, match="was refunded elsewhere"):
            finance.approve(refund, desk.approver)
        finance.settle_elsewhere(refund, desk.approver, "0.01")
        finance.approve(refund, desk.approver)
        desk.settle()
        assert balances(refund) == {"fare": 200_00, "elsewhere": -100_00, "cash": -100_00}

    def test_a_reservation_system_that_keeps_the_flights_is_asked_again(self, desk):
        desk.policy(confirm_changes="on")
        refund = desk.refund()
        finance.settle_elsewhere(refund, desk.approver)
        confirmations.answer(
            refund.offer.confirmations.get(), "refused", reason="No.", actor=AIRLINE
        )
        finance.find(refund, "no_change", desk.approver)
        assert [change.state for change in refund.offer.confirmations.order_by("id")] == [
            "refused",
            "confirming",
        ]


@pytest.mark.slow
class TestReasonsAreCurrent:
    def why(self, desk, refund):
        browser = desk.browser(desk.approver)
        [(_, _, listed)] = [
            row for row in browser.get("/approvals/").context["table"] if row[0] == refund
        ]
        assert browser.get(refund.get_absolute_url()).context["reasons"] == listed
        return listed

    def test_a_rate_entered_later_changes_them_and_each_decision_keeps_its_own(self, desk):
        refund = desk.refund("2000.00", currency="EUR")
        first = finance.approve(refund, desk.approver)
        page = desk.browser(desk.approver)
        finance.enter_rate("EUR", "1.10", desk.approver)
        assert (
            "Needs a second approver"
            not in page.get(refund.get_absolute_url()).text.split("Decisions and")[0]
        )
        assert self.why(desk, refund) == [
            "Over the $400.00 line for this booking",
            "It had no exchange rate when it was requested",
        ]

        second = finance.approve(refund, desk.approver)
        assert "with no rate" in first.grounds
        assert first.grounds.endswith("it needs two approvers.")
        assert second.grounds.endswith("$2,200.00, at 1 EUR = 1.1 USD: it needs one approver.")
        assert second.grounds in page.get(refund.get_absolute_url()).text

    def test_the_line_is_no_reason_once_the_earlier_request_is_withdrawn(self, desk):
        first = desk.refund("300.00")
        second = desk.goodwill(first.booking, "150.00")
        finance.withdraw(first)
        assert self.why(desk, second) == [
            "What brought it here has passed, but only a decision can pay it"
        ]

    def test_nor_is_a_reinstated_flight_once_it_is_cancelled_again(self, desk):
        refund = desk.refund()
        flight = refund.offer.segments.get().flight
        desk.change_flight(flight, status="scheduled")
        desk.wait(minutes=10)
        assert "Its flights are no longer disrupted" in self.why(desk, refund)
        desk.change_flight(flight, status="cancelled")
        assert "Its flights are no longer disrupted" not in self.why(desk, refund)
