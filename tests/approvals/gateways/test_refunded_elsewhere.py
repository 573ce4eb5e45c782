"""A payment that Stripe has already given back, in whole or part, without the desk."""

import pytest

from approvals import door, payouts
from approvals.accounting import audit
from approvals.gateways import METADATA_KEY
from approvals.models import Discrepancy, Payout
from rebooking.accounts.roster import dismiss_by_command
from rebooking.bookings.reports import ReportedSegment
from rebooking.core import jobs
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.core.money import Money
from tests.approvals import finance
from tests.approvals.finance import payout_states, segment_states, standing, told, unsettled
from tests.approvals.gateways.fake import Fault
from tests.approvals.gateways.helpers import balances, deliver, differences, tries
from tests.world import fresh

HELD = "awaiting_approval discrepancy"


@pytest.fixture(autouse=True)
def audited(desk):
    yield
    assert list(audit.problems()) == []


def test_a_leg_refunded_in_the_dashboard_is_not_refunded_again(desk, stripe, payment, refund):
    stripe.refund(payment, 212_50)
    desk.settle()
    assert (stripe.paid(payment), tries(stripe), standing(refund)) == ([212_50], [], HELD)
    assert "still owed" not in told(desk, refund)
    page = desk.browser(desk.approver).get(refund.get_absolute_url()).text
    assert "a refund that the ledger does not: 212.50 USD succeeded" in page
    with pytest.raises(Refusal, match="on hold"):
        finance.approve(refund, desk.approver)

    finance.settle_elsewhere(refund, desk.approver)
    desk.wait(days=1)
    assert (fresh(refund).state, segment_states(refund)) == ("settled_elsewhere", ["given_up"])
    assert balances(refund) == {"fare": 212_50, "elsewhere": -212_50}
    assert (stripe.paid(payment), differences(desk)) == ([212_50], [])


@pytest.mark.slow
def test_after_a_partial_refund_only_the_rest_is_paid(desk, stripe, payment, refund):
    stripe.refund(payment, 100_00)
    desk.settle()
    finance.settle_elsewhere(refund, desk.approver, "100.00", explains=refund.discrepancies.all())
    assert "The other $100.00 was paid to you in another way" in told(desk, refund)
    with pytest.raises(Refusal, match=r"is for \$112.50"):
        finance.approve(refund, desk.approver, typed="212.50")
    finance.approve(refund, desk.approver)
    desk.settle()

    assert (fresh(refund).state, stripe.paid(payment)) == ("paid", [100_00, 112_50])
    assert balances(refund) == {"fare": 212_50, "elsewhere": -100_00, "cash": -112_50}
    assert told(desk, refund).startswith("We have paid $112.50.")
    assert differences(desk) == []


@pytest.mark.slow
def test_recording_one_of_two_refunds_leaves_the_other_in_doubt(desk, stripe, payment, refund):
    stripe.refund(payment, 100_00)
    stripe.refund(payment, 112_50)
    desk.settle()
    with pytest.raises(Invalid, match="Record each payment by itself"):
        finance.settle_elsewhere(refund, desk.approver, "100", explains=refund.discrepancies.all())
    ticked = refund.discrepancies.get(reference="re_1").pk
    form = {"action": "elsewhere", "amount": "100", "reason": "Dashboard.", "explains": ticked}
    page = desk.browser(desk.approver)
    page.post(refund.get_absolute_url(), form | {"seen": fresh(refund).version})
    assert unsettled(refund) == ["It has a refund that the ledger does not: 112.50 USD succeeded."]
    with pytest.raises(Refusal, match="on hold"):
        finance.approve(refund, desk.approver)

    finance.settle_elsewhere(refund, desk.approver)
    assert (fresh(refund).state, stripe.paid(payment)) == ("settled_elsewhere", [100_00, 112_50])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("in_stripe", "named", "held"),
    [(100_00, "re_1", 0), (100_00, "chq", 1), (60_00, "re_1", 1)],
)
def test_one_that_finance_has_recorded_is_not_raised(desk, stripe, payment, in_stripe, named, held):
    refund = desk.refund("900.00", payment_reference=payment)
    stripe.refund(payment, in_stripe)
    finance.settle_elsewhere(refund, desk.approver, "100.00", reference=named)
    finance.approve(refund, desk.approver)
    desk.settle()
    assert stripe.paid(payment) == ([in_stripe] if held else [in_stripe, 800_00])
    assert (len(differences(desk)), len(unsettled(refund))) == (held, held)


@pytest.mark.slow
def test_a_refund_of_a_rejected_debt_is_found_and_recorded(desk, stripe, payment, paid):
    other = stripe.payment(900_00)
    refund = desk.refund("900.00", payment_reference=other)
    finance.reject(refund, desk.approver)
    stripe.refund(other, 900_00)
    assert (len(differences(desk)), len(unsettled(refund))) == (1, 1)
    finance.settle_elsewhere(refund, desk.approver)
    assert (fresh(refund).state, differences(desk)) == ("settled_elsewhere", [])


@pytest.mark.slow
def test_one_that_was_for_something_else_is_asked_about_once(desk, stripe, payment, refund):
    stripe.refund(payment, 30_00)
    desk.settle()
    finance.find(refund, "no_change", desk.approver)
    finance.approve(refund, desk.approver)
    desk.settle()
    assert (fresh(refund).state, stripe.paid(payment)) == ("paid", [30_00, 212_50])


@pytest.mark.slow
@pytest.mark.parametrize(("status", "state"), [("pending", HELD), ("failed", "paid")])
def test_only_a_live_refund_counts(desk, stripe, payment, refund, status, state):
    stripe.refund(payment, 50_00, status=status)
    desk.settle()
    assert standing(refund) == state


@pytest.mark.slow
def test_the_desks_own_refund_of_another_booking_is_no_discrepancy(desk, stripe, payment, paid):
    second = desk.refund(payment_reference=payment)
    desk.settle()
    assert (standing(second), stripe.paid(payment)) == ("paid", [212_50, 212_50])


@pytest.mark.slow
@pytest.mark.parametrize(("in_stripe", "state"), [(80_00, "paid"), (80_01, HELD)])
def test_nor_is_one_that_the_airline_has_reported(desk, stripe, payment, in_stripe, state):
    first, second = desk.cancelled_flight(), desk.cancelled_flight(hours=90, route="FLL-EWR")
    booking = desk.booking(first, second, fare="80.00", payment_reference=payment)
    segments = [
        ReportedSegment(first, Money(80_00), state="refunded_elsewhere"),
        ReportedSegment(second, Money(80_00)),
    ]
    booking = desk.booking(
        first, locator=booking.locator, payment_reference=payment, segments=segments
    )
    stripe.refund(payment, in_stripe)
    refund = desk.refund(booking=booking)
    desk.wait(minutes=10)
    assert standing(refund) == state


@pytest.mark.slow
def test_a_dispute_holds_it_and_bars_the_airlines_own_system(desk, stripe, payment, refund):
    stripe.dispute(payment)
    desk.settle()
    assert standing(refund) == HELD
    assert "disputed" in unsettled(refund)[0]
    with pytest.raises(Stale):
        door.retry(refund, externally=True, actor=desk.approver)

    finance.find(refund, "no_change", desk.approver)  # The airline won the dispute.
    finance.approve(refund, desk.approver)
    desk.settle()
    door.retry(refund, externally=True, actor=desk.approver)
    desk.settle()
    assert Payout.ready_to_collect().get().request == refund


@pytest.mark.slow
def test_a_refund_that_slips_in_after_the_look_is_caught_by_stripes_refusal(
    desk, stripe, payment, refund, monkeypatch
):
    monkeypatch.setattr(stripe, "next_fault", lambda _: stripe.refund(payment, 1000_00) and None)
    desk.settle()
    assert (standing(refund), stripe.paid(payment)) == (HELD, [1000_00])


@pytest.mark.slow
def test_one_made_by_hand_after_a_failure_stops_the_handing_over(desk, stripe, payment, paid):
    stripe.change("re_1", "failed")
    deliver(stripe.events)
    stripe.refund(payment, 212_50)
    door.retry(paid, externally=True, actor=desk.approver)
    assert not Payout.ready_to_collect().exists()
    desk.settle()
    assert (Payout.ready_to_collect().exists(), len(unsettled(paid))) == (False, 1)


@pytest.mark.slow
def test_a_refund_that_a_restored_desk_has_forgotten_is_not_made_again(
    desk, stripe, payment, refund
):
    stripe.refund(payment, 212_50, metadata={METADATA_KEY: "6f1c2d3e-4a5b-4c6d-8e7f-901a2b3c4d5e"})
    desk.settle()
    assert (standing(refund), stripe.paid(payment)) == (HELD, [212_50])


class TestReconciliation:
    def test_a_refund_made_elsewhere_holds_the_request_on_its_payment(self, desk, stripe, payment):
        refund = desk.refund("500.00", payment_reference=payment)
        stripe.refund(payment, 500_00)
        for _ in range(2):
            assert differences(desk) == [("No such payout", "500.00 USD succeeded")]
        assert len(unsettled(refund)) == 1

    @pytest.mark.slow
    def test_what_finance_has_settled_is_not_listed_again(self, desk, stripe, paid):
        stripe.refunds["re_1"]["amount"] = 212_00
        stripe.refund(stripe.payment(50_00), 50_00)
        assert len(differences(desk)) == 2

        finance_page = desk.browser(desk.approver)
        seen = {
            f"seen-{one.pk}": one.payout.state if one.payout else ""
            for one in Discrepancy.unsettled()
        }
        finance_page.post("/approvals/discrepancies/", seen | {"everything": "on", "note": "Ours."})
        assert differences(desk) == []
        stripe.refund(stripe.payment(9_00), 9_00)
        assert differences(desk) == [("No such payout", "9.00 USD succeeded")]


@pytest.mark.slow
class TestARepeated500:
    @pytest.fixture
    def stuck(self, desk, stripe, refund):
        stripe.faults = [Fault.ERROR_BEFORE]
        desk.settle()
        desk.wait(minutes=59)
        assert unsettled(refund) == []
        desk.wait(minutes=1)
        return refund

    def test_after_an_hour_finance_can_have_it_paid(self, desk, stripe, payment, stuck):
        finance.find(stuck, "not_paid", desk.approver)
        finance.retry(stuck, desk.approver)
        desk.settle()
        assert (payout_states(stuck), stripe.paid(payment)) == (["failed", "paid"], [212_50])

    def test_left_alone_it_settles_itself(self, desk, stripe, payment, stuck):
        stripe.prune_keys()
        desk.wait(hours=1)
        assert (standing(stuck), stuck.discrepancies.get().finding) == ("paid", "answered")

    @pytest.mark.parametrize("status", ["succeeded", "pending"])
    def test_if_stripe_completes_the_first_after_all_the_second_is_stopped(
        self, desk, stripe, payment, stuck, status
    ):
        finance.find(stuck, "not_paid", desk.approver)
        finance.retry(stuck, desk.approver)
        first = {METADATA_KEY: str(stuck.payouts.first().key)}
        stripe.refund(payment, 212_50, status=status, metadata=first)
        desk.settle()
        deliver(stripe.events)
        assert (stripe.paid(payment), len(unsettled(stuck))) == ([212_50], 1)

        finance.find(stuck, "paid", desk.approver)
        assert (fresh(stuck).state, payout_states(stuck)) == ("paid", ["paid", "failed"])

    def test_it_is_not_declared_unpaid_while_a_worker_is_sending_it(self, desk, stuck):
        jobs.lease(Payout, stuck.payouts.get().pk, length=payouts.LEASE)
        with pytest.raises(Stale, match="at this moment"):
            finance.find(stuck, "not_paid", desk.approver)


@pytest.mark.slow
@pytest.mark.parametrize("change", ["payee", "approver"])
def test_a_lost_payout_is_not_sent_again_once_its_grounds_have_gone(desk, stripe, payment, change):
    flight = desk.cancelled_flight()
    booking = desk.booking(flight, fare="500.00", payment_reference=payment)
    refund = desk.refund(booking=booking)
    finance.approve(refund, desk.approver)
    stripe.faults = [Fault.TIMEOUT_BEFORE]
    desk.settle()
    if change == "payee":
        desk.booking(flight, fare="500.00", locator=booking.locator, payment_reference="pi_9")
        finance.find(refund, "no_change", desk.approver)
    else:
        dismiss_by_command("approver", None)
    desk.wait(hours=1)
    assert (stripe.paid(payment), len(unsettled(refund))) == ([], 1)
