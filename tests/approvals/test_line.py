"""Which requests need Finance."""

import pytest

from approvals import rates, rules
from rebooking.core import policy_changes
from rebooking.core.errors import Invalid, NotAllowed
from rebooking.core.policy import KILL_SWITCH
from tests.approvals import finance
from tests.approvals.finance import payout_states, standing
from tests.world import fresh

OVER = "awaiting_approval over_the_line"


@pytest.fixture
def first(desk):
    return desk.refund("250.00")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fare", "party", "outcome"),
    [("400.00", 1, "paid"), ("400.01", 1, OVER), ("200.00", 2, "paid"), ("200.01", 2, OVER)],
)
def test_only_more_than_400_dollars_needs_finance(desk, fare, party, outcome):
    refund = desk.refund(fare, party=party)
    desk.wait(days=30)
    assert standing(refund) == outcome


@pytest.mark.slow
@pytest.mark.parametrize(("goodwill", "outcome"), [("150.00", "paid"), ("150.01", OVER)])
def test_the_request_that_takes_the_total_over_waits_and_the_one_before_does_not(
    desk, first, goodwill, outcome
):
    second = desk.goodwill(first.booking, goodwill)
    desk.wait(minutes=10)
    assert (standing(first), standing(second)) == ("paid", outcome)


def test_a_receipt_that_staff_have_read_needs_no_more_than_any_small_sum(desk):
    assert (
        standing(finance.staff_request(desk, desk.booking(), "expenses", "20.00"))
        == "in_veto_window"
    )


@pytest.mark.slow
def test_each_booking_has_a_total_of_its_own(desk):
    refunds = [desk.refund("400.00"), desk.refund("400.00")]
    desk.wait(minutes=10)
    assert [standing(refund) for refund in refunds] == ["paid", "paid"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first_is", "second_is"),
    [
        ("awaiting_approval", OVER),
        ("paid", OVER),
        ("failed", OVER),
        ("rejected", "in_veto_window"),
        ("withdrawn", "in_veto_window"),
    ],
)
def test_every_request_counts_unless_rejected_or_withdrawn(desk, first, bank, first_is, second_is):
    bank.declines = first_is == "failed"
    if first_is in ("awaiting_approval", "rejected"):
        finance.stop(first, desk.lead)
    if first_is == "rejected":
        finance.reject(first, desk.approver)
    if first_is == "withdrawn":
        finance.withdraw(first)
    desk.wait(minutes=10)

    assert fresh(first).state == first_is
    assert standing(desk.goodwill(first.booking, "250.00")) == second_is


@pytest.mark.slow
def test_a_request_that_failed_and_was_then_rejected_no_longer_counts(desk, bank):
    flight, bank.declines = desk.cancelled_flight(), True
    first = desk.refund(booking=desk.booking(flight, fare="300.00"))
    desk.wait(minutes=10)
    desk.booking(flight, locator=first.booking.locator, fare="300.00", flown=True)
    finance.retry(first, desk.approver)
    finance.reject(first, desk.approver)
    desk.wait(hours=24)  # Until then, the attempt counts against the customer's cap.

    second, bank.declines = desk.goodwill(first.booking, "150.00"), False
    desk.wait(minutes=10)
    assert standing(second) == "paid"


def test_a_lowered_line_catches_a_refund_that_is_already_counting_down(desk):
    refund = desk.refund("250.00")
    desk.policy(approval_line="249.99")
    desk.wait(minutes=10)
    assert (standing(refund), payout_states(refund)) == (OVER, [])


def test_a_lowered_line_recalls_a_payout_that_has_not_left(desk, external):
    refund = desk.refund("250.00")
    desk.wait(minutes=10)
    desk.policy(approval_line="100")

    assert not finance.let_go(refund.payouts.get())
    assert (standing(refund), payout_states(refund)) == (OVER, ["recalled"])
    assert finance.segment_states(refund) == ["frozen"]


class TestKillSwitch:
    DIVERTED = "awaiting_approval kill_switch"

    def test_a_new_request_goes_to_finance(self, desk):
        desk.policy(kill_switch="on")
        assert standing(desk.refund()) == self.DIVERTED

    def test_a_waiting_refund_goes_to_finance_and_stays_there_when_it_is_lifted(self, desk):
        refund = desk.refund()
        policy_changes.turn_on_stop(KILL_SWITCH, reason="", actor=desk.lead)
        desk.settle()
        policy_changes.lift_stop(KILL_SWITCH, reason="False alarm.", actor=desk.admin)
        desk.wait(hours=1)
        assert (standing(refund), refund.countdown.state) == (self.DIVERTED, "cancelled")

    @pytest.mark.slow
    @pytest.mark.parametrize("noticed_by", ["the sweeper", "the door"])
    def test_a_cleared_automatic_payout_is_recalled(self, desk, external, noticed_by):
        refund = desk.refund()
        desk.wait(minutes=10)
        desk.policy(kill_switch="on")
        if noticed_by == "the door":
            finance.let_go(refund.payouts.get())
        else:
            desk.settle()
        assert (standing(refund), payout_states(refund)) == (self.DIVERTED, ["recalled"])

    @pytest.mark.slow
    def test_what_a_person_approves_is_still_paid(self, desk):
        desk.policy(kill_switch="on")
        refund = desk.refund()
        finance.approve(refund, desk.approver)
        desk.settle()
        assert payout_states(refund) == ["paid"]


class TestOtherCurrencies:
    @pytest.mark.slow
    @pytest.mark.parametrize(
        ("fare", "currency", "rate", "cents", "outcome"),
        [
            ("320.00", "EUR", "1.25", 400_00, "paid"),
            ("320.01", "EUR", "1.25", 400_02, OVER),
            ("400.00", "EUR", "1.000000001", 400_01, OVER),
            ("50000", "JPY", "0.008", 400_00, "paid"),
            ("125.001", "KWD", "3.2", 400_01, OVER),
        ],
    )
    def test_the_line_applies_to_the_dollar_value_rounded_up(
        self, desk, fare, currency, rate, cents, outcome
    ):
        finance.enter_rate(currency, rate, desk.approver)
        refund = desk.refund(fare, currency=currency)
        desk.wait(minutes=10)
        assert (refund.usd_cents, standing(refund)) == (cents, outcome)

    def test_the_latest_rate_is_used_and_the_value_is_then_kept(self, desk):
        finance.enter_rate("EUR", "1.00", desk.approver)
        latest = finance.enter_rate("EUR", "1.04", desk.approver)
        refund = desk.refund("100.00", currency="EUR")
        finance.enter_rate("EUR", "1.02", desk.approver)
        assert (refund.rate, rules.booking_total(refund.booking).minor) == (latest, 104_00)

    @pytest.mark.slow
    @pytest.mark.parametrize(("rate_for", "hours_ago"), [("GBP", 0), ("EUR", 24)])
    def test_with_no_fresh_rate_finance_decides(self, desk, rate_for, hours_ago):
        finance.enter_rate(rate_for, "1.10", desk.approver)
        desk.wait(hours=hours_ago)
        assert standing(desk.refund("1.00", currency="EUR")) == "awaiting_approval no_rate"

    def test_an_earlier_request_with_no_value_sends_later_ones_to_finance(self, desk):
        unpriced = desk.refund("390.00", currency="EUR")
        finance.enter_rate("EUR", "1.10", desk.approver)
        assert standing(desk.goodwill(unpriced.booking, "5")) == "awaiting_approval no_rate"

    def test_with_no_rate_a_personal_limit_assumes_the_worst(self, desk):
        junior = desk.staff("approver", "junior", limit="500")
        refund = desk.refund("200.00", currency="EUR")
        with pytest.raises(NotAllowed, match="Enter a rate for EUR"):
            finance.approve(refund, junior)

        rates.check(finance.enter_rate("EUR", "1.10", desk.approver), confirmed=True, actor=junior)
        finance.approve(refund, junior)
        assert fresh(refund).state == "paying"

    @pytest.mark.parametrize("role", ["reviewer", "lead", "admin", "auditor"])
    def test_only_finance_enters_a_rate(self, desk, role):
        with pytest.raises(NotAllowed):
            finance.enter_rate("EUR", "1.10", getattr(desk, role))

    @pytest.mark.parametrize(
        ("currency", "rate"),
        [("USD", "0.5"), ("ZZZ", "1"), ("EUR", "0"), ("EUR", "-1"), ("JPY", "150")],
    )
    def test_an_impossible_rate_is_refused(self, desk, currency, rate):
        with pytest.raises(Invalid):
            finance.enter_rate(currency, rate, desk.approver)
