"""When the airline's own systems, or a restore, contradict the ledger."""

from functools import partial

import pytest
from django.db import IntegrityError, transaction

from approvals import discrepancies, door, payouts
from approvals.accounting import audit, payment_runs
from approvals.models import Discrepancy, Payout, RefundRequest
from rebooking.core import alerts, history, triggers
from rebooking.core.errors import Invalid, NotAllowed, Refusal, Stale
from rebooking.core.models import Event
from rebooking.models import Booking
from tests.approvals import finance
from tests.approvals.accounting.helpers import table
from tests.approvals.finance import payout_states, segment_states, standing, unsettled
from tests.approvals.gateways.conftest import stripe  # noqa: F401
from tests.approvals.gateways.helpers import balances, differences
from tests.world import AIRLINE, fresh

pytestmark = pytest.mark.usefixtures("external")
PAID = {"fare": 212_50, "cash": -212_50}


@pytest.fixture
def audited(desk):
    yield
    assert list(audit.problems()) == []


@pytest.fixture
def cleared(desk):
    refund = desk.refund(payment_reference="ORDER-1")
    desk.wait(minutes=10)
    return refund


@pytest.fixture
def sent(desk, cleared):
    payment_runs.create(actor=desk.approver)
    return cleared


@pytest.fixture
def report(desk):
    airline = desk.api()

    def report(refund, result, *, attempt=0, **body):
        address = f"/api/v1/payouts/{refund.payouts.all()[attempt].key}/result/"
        return airline.post(address, {"result": result, **body}, "application/json")

    return report


def update(desk, refund, **fields):
    flights = [segment.flight for segment in refund.offer.segments.all()]
    fields = {"payment_reference": "ORDER-1", "fare": str(refund.amount.decimal), **fields}
    desk.booking(*flights, locator=refund.booking.locator, **fields)


def retry_and_collect(desk, refund):
    finance.retry(refund, desk.approver)
    payouts.collect(actor=AIRLINE)


@pytest.mark.usefixtures("audited")
class TestPaidAfterFailed:
    @pytest.fixture
    def held(self, sent, report):
        report(sent, "failed", failure="Timed out")
        report(sent, "paid", reference="BANK-9")
        return sent

    def test_it_is_recorded_once_and_blocks_a_retry(self, desk, held, report):
        again = report(held, "paid", reference="BANK-9")
        assert (again.status_code, again.json()["state"], again.json()["on_hold"]) == (
            202,
            "failed",
            True,
        )
        [(opened, _)] = history.with_subjects(Event.objects.filter(kind="discrepancy.opened"))
        assert (opened.reference, "reference" in opened.data) == ("BANK-9", False)
        assert alerts.unread(desk.approver.staff).filter(topic="DISCREPANCY").count() == 1
        assert (
            "Try paying again" not in desk.browser(desk.approver).get(held.get_absolute_url()).text
        )
        for act in (finance.retry, finance.write_off):
            with pytest.raises(Refusal, match="on hold"):
                act(held, desk.approver)

    @pytest.mark.slow
    def test_finance_can_find_that_it_was_paid(self, desk, held):
        page, discrepancy = desk.browser(desk.approver), held.discrepancies.get()
        assert "Settle 1 discrepancy" in page.get("/approvals/").text
        fields = {"discrepancy": discrepancy.pk, "payout_state": "failed", "reason": "Statement 4"}
        page.post(held.get_absolute_url(), finance.form(held, "settle", finding="paid", **fields))
        assert (standing(held), held.payouts.get().reference, balances(held)) == (
            "paid",
            "BANK-9",
            PAID,
        )
        assert finance.told(desk, held).startswith("We have paid $212.50")
        assert differences(desk) == []

    @pytest.mark.slow
    def test_or_that_it_was_not_and_then_pay_it(self, desk, held, report):
        finance.find(held, "no_change", desk.approver)
        report(held, "paid", reference="BANK-9")  # The same news again.
        retry_and_collect(desk, held)
        assert payout_states(held) == ["failed", "sent"]

    @pytest.mark.slow
    def test_a_retry_that_has_not_left_is_held_and_then_recalled(self, desk, sent, report):
        report(sent, "failed")
        finance.retry(sent, desk.approver)
        report(sent, "paid")
        assert payouts.collect(actor=AIRLINE) == []
        finance.find(sent, "paid", desk.approver)
        assert (payout_states(sent), balances(sent)) == (["paid", "recalled"], PAID)
        assert differences(desk) == []

    @pytest.mark.slow
    def test_money_that_left_twice_is_booked_until_it_comes_back(self, desk, sent, report):
        report(sent, "failed")
        retry_and_collect(desk, sent)
        report(sent, "paid", attempt=1)
        report(sent, "paid")
        finance.find(sent, "paid", desk.approver)
        assert (standing(sent), payout_states(sent)) == ("paid", ["duplicate", "paid"])
        assert balances(sent) == {"fare": 212_50, "overpaid": 212_50, "cash": -425_00}
        assert differences(desk) == []

        report(sent, "failed")
        assert (standing(sent), balances(sent)) == ("paid", PAID)

    @pytest.mark.slow
    def test_a_part_paid_elsewhere_does_not_explain_it(self, desk, held):
        with pytest.raises(Invalid, match=r"\$12.50 does not explain"):
            finance.settle_elsewhere(
                held, desk.approver, "12.50", explains=held.discrepancies.all()
            )
        finance.settle_elsewhere(held, desk.approver, "12.50")
        with pytest.raises(Refusal, match="on hold"):
            finance.approve(held, desk.approver)
        finance.find(held, "paid", desk.approver)
        assert (fresh(held).state, fresh(held).overpaid_minor) == ("paid", 12_50)

    @pytest.mark.slow
    def test_a_retry_that_has_left_stays_on_hold_until_it_fails(self, desk, sent, report):
        report(sent, "failed")
        finance.retry(sent, desk.approver)
        payment_runs.create(actor=desk.approver)
        report(sent, "paid")
        finance.find(sent, "paid", desk.approver)
        [row] = table(desk.browser(desk.approver), "/approvals/runs/2.csv")
        assert (row["result"], row["payee"]) == ("on hold", "")
        assert fresh(sent).payouts.last().is_on_hold
        report(sent, "failed", attempt=1)
        assert (standing(sent), payout_states(sent), balances(sent)) == (
            "paid",
            ["paid", "failed"],
            PAID,
        )
        assert differences(desk) == []

    @pytest.mark.slow
    @pytest.mark.parametrize(
        ("close", "state", "booked"),
        [
            (lambda *args: finance.write_off(*args, not_owed=True), "paid", PAID),
            (
                finance.settle_elsewhere,
                "settled_elsewhere",
                PAID | {"elsewhere": -212_50, "overpaid": 212_50},
            ),
        ],
    )
    def test_after_it_was_closed(self, desk, sent, report, close, state, booked):
        report(sent, "failed")
        close(sent, desk.approver)
        report(sent, "paid")
        finance.find(sent, "paid", desk.approver)
        assert (standing(sent), balances(sent)) == (state, booked)

    @pytest.mark.slow
    def test_only_an_approver_with_the_limit_and_a_note_settles_it_once(self, desk, held):
        discrepancy = held.discrepancies.get()
        for actor in (desk.admin, AIRLINE, desk.staff("approver", "junior", limit="100")):
            with pytest.raises(NotAllowed):
                finance.find(held, "paid", actor)
        settle = partial(door.settle_discrepancy, discrepancy, actor=desk.approver)
        with pytest.raises(Invalid, match="Give a reason"):
            settle("paid", note=" ", seen="failed")
        for finding, seen in (("paid", "sent"), ("answered", "failed")):
            with pytest.raises(Stale, match="changed while"):
                settle(finding, note="Seen.", seen=seen)
        settle("no_change", note="Seen.", seen="failed")
        with pytest.raises(Stale, match="already been settled"):
            settle("paid", note="Seen.", seen="failed")


@pytest.mark.usefixtures("audited")
class TestOtherResults:
    @pytest.mark.slow
    def test_a_return_is_owed_again_but_not_paid_until_finance_confirms_it(
        self, desk, sent, report
    ):
        report(sent, "paid")
        assert report(sent, "failed").json()["state"] == "failed"
        with pytest.raises(Refusal, match="on hold"):
            finance.retry(sent, desk.approver)
        finance.find(sent, "paid", desk.approver)  # It was an old report, sent late.
        assert (standing(sent), balances(sent)) == ("paid", PAID)

    @pytest.mark.slow
    def test_a_later_reference_is_kept(self, sent, report):
        for reference in ("", "TEMP-1", "BANK-2", ""):
            report(sent, "paid", reference=reference)
        assert sent.payouts.get().reference == "BANK-2"
        changes = Event.objects.filter(kind="payout.reference_changed").order_by("id")
        assert [event.data["reference"] for event in changes] == ["TEMP-1", "BANK-2"]

    @pytest.mark.slow
    def test_a_payout_that_was_paid_without_being_collected_is_not_handed_over(
        self, desk, cleared, report
    ):
        assert report(cleared, "paid").status_code == 202
        assert payouts.collect(actor=AIRLINE) == []
        finance.settle_elsewhere(cleared, desk.approver)
        assert (standing(cleared), payout_states(cleared)) == ("settled_elsewhere", ["recalled"])


@pytest.mark.usefixtures("audited")
class TestThePayee:
    @pytest.mark.parametrize("minutes", [0, 10])
    def test_finance_sees_the_change_and_the_new_one_is_paid(self, desk, minutes):
        refund = desk.refund(payment_reference="ORDER-1")
        desk.wait(minutes=minutes)
        update(desk, refund, payment_reference="ORDER-2")
        finance.approve(refund, desk.approver)

        [payout] = (
            desk.api().post("/api/v1/payouts/collect/", {}, "application/json").json()["results"]
        )
        assert payout["payee"] == "ORDER-2"
        page = desk.browser(desk.approver).get(refund.get_absolute_url())
        assert page.context["changes"] == [("Payee", "ORDER-1", "ORDER-2")]
        assert "Its payee changed after it was requested" in page.text

    @pytest.mark.slow
    def test_stripe_refunds_the_new_payment(self, desk, stripe, settings):  # noqa: F811
        settings.DESK_PAYMENTS = "stripe"
        old, new = stripe.payment(500_00), stripe.payment(500_00)
        refund = desk.refund(payment_reference=old)
        update(desk, refund, payment_reference=new)
        finance.approve(refund, desk.approver)
        desk.settle()
        assert (stripe.paid(old), stripe.paid(new), differences(desk)) == ([], [212_50], [])

    @pytest.mark.slow
    def test_a_retry_is_decided_again(self, desk, sent, report):
        report(sent, "failed")
        update(desk, sent, payment_reference="ORDER-2")
        finance.retry(sent, desk.approver)
        assert standing(sent) == "awaiting_approval booking_changed"

    @pytest.mark.slow
    def test_other_changes_are_named_too(self, desk):
        refund = desk.refund(payment_reference="ORDER-1")
        party = [("Adah", "Okafor")]
        update(desk, refund, passengers=party, payment_method="debit_card", fare="250.00")
        changes = desk.browser(desk.approver).get(refund.get_absolute_url()).context["changes"]
        assert [(change.before, change.now) for change in changes] == [
            ("others", "Adah Okafor"),
            ("$212.50", "$250.00"),
            ("not given", "Debit Card"),
            ("booked, economy, $212.50", "booked, economy, $250.00"),
        ]
        assert "Ada" not in str(fresh(refund).booking_facts)

    @pytest.mark.slow
    def test_a_payout_already_in_a_run_is_stopped_there(self, desk, sent, receiver):
        receiver.subscribe("payout.held")
        update(desk, sent, payment_reference="ORDER-2")
        page = desk.browser(desk.approver)
        [row] = table(page, "/approvals/runs/1.csv")
        assert (row["result"], row["payee"], len(receiver.catch_up())) == ("on hold", "", 1)
        assert unsettled(sent) == [
            "The payout left for ORDER-1, but the booking's payee is now ORDER-2."
        ]

        finance.find(sent, "not_paid", desk.approver)
        finance.retry(sent, desk.approver)
        finance.approve(sent, desk.approver)
        payment_runs.create(actor=desk.approver)
        assert [row["payee"] for row in table(page, "/approvals/runs/2.csv")] == ["ORDER-2"]

    @pytest.mark.slow
    @pytest.mark.parametrize(
        ("news", "held"),
        [
            ({"payment_reference": "ORDER-2"}, 1),
            ({"charged_back": True}, 1),
            ({"flown": True}, 1),
            ({"payment_reference": ""}, 0),
            ({"payment_method": "other"}, 0),
        ],
    )
    def test_news_of_the_booking_after_payment(self, desk, sent, report, news, held):
        report(sent, "paid")
        update(desk, sent, **news)
        update(desk, sent, fare_family="Blue", **news)
        assert len(unsettled(sent)) == held


@pytest.mark.usefixtures("audited")
class TestARestore:
    def test_a_cleared_payout_is_held_and_keeps_its_key(self, desk, cleared):
        for _ in range(2):
            discrepancies.hold_unpaid_after_restore()
        assert (payouts.collect(actor=AIRLINE), len(unsettled(cleared))) == ([], 1)
        finance.find(cleared, "no_change", desk.approver)
        assert payouts.collect(actor=AIRLINE) == [cleared.payouts.get()]

    def test_what_was_paid_since_is_closed_and_booked(self, desk):
        refund = desk.refund()
        discrepancies.hold_unpaid_after_restore()
        with pytest.raises(Stale):
            finance.withdraw(refund)
        finance.settle_elsewhere(refund, desk.approver)
        assert (segment_states(refund), unsettled(refund)) == (["given_up"], [])
        assert balances(refund) == {"fare": 212_50, "elsewhere": -212_50}

    @pytest.mark.slow
    def test_a_failed_payout_is_not_retried_unchecked(self, desk, sent, report):
        report(sent, "failed")
        discrepancies.hold_unpaid_after_restore()
        with pytest.raises(Refusal, match="on hold"):
            finance.retry(sent, desk.approver)

    @pytest.mark.slow
    def test_a_result_that_is_sent_again_ends_the_doubt(self, sent, report):
        discrepancies.hold_unpaid_after_restore()
        report(sent, "paid")
        assert sent.discrepancies.get().finding == "answered"


class TestWithTheCodeBypassed:
    def send(self, refund):
        with transaction.atomic():
            refund.payouts.update(state="sent")

    def test_nothing_leaves_on_hold(self, cleared):
        discrepancies.hold_unpaid_after_restore()
        with pytest.raises(IntegrityError, match="not settled"):
            self.send(cleared)

    def test_nothing_leaves_for_a_payee_that_the_booking_lacks(self, cleared):
        Booking.objects.update(payment_reference="ORDER-2")
        with pytest.raises(IntegrityError, match="not for its payee"):
            self.send(cleared)
        assert payouts.collect(actor=AIRLINE) == []  # Nor would the door let it, with no signal.

    def test_an_approval_that_names_no_payee_is_for_the_requests_own(self, desk):
        """Version 0.1.0 stored such approvals even after the payment reference had changed."""
        refund = desk.refund("500.00", payment_reference="ORDER-1")
        finance.approve(refund, desk.approver)
        Booking.objects.update(payment_reference="ORDER-2")
        assert payouts.collect(actor=AIRLINE) == []
        assert standing(refund) == "awaiting_approval over_the_line booking_changed"

    def test_no_more_leaves_than_is_left_to_pay(self, cleared):
        RefundRequest.objects.update(elsewhere_minor=1)
        with pytest.raises(IntegrityError, match="not what the booking is owed"):
            self.send(cleared)

    def test_a_finding_is_final(self, desk, cleared):
        discrepancies.hold_unpaid_after_restore()
        finance.find(cleared, "no_change", desk.approver)
        with pytest.raises(IntegrityError, match="settled once"), transaction.atomic():
            Discrepancy.objects.update(settled_at=None)

    @pytest.mark.slow
    @pytest.mark.parametrize(
        ("model", "change", "complaint"),
        [
            (Discrepancy, {"finding": "no_change"}, "is not as the log has it"),
            (RefundRequest, {"elsewhere_minor": 5}, "another sum than was decided"),
            (RefundRequest, {"overpaid_minor": 5}, "overpaid by another sum"),
            (RefundRequest, {"state": "written_off"}, "nobody decided that"),
        ],
    )
    def test_the_audit_notices(self, cleared, model, change, complaint):
        discrepancies.hold_unpaid_after_restore()
        model.objects.update(**change)
        assert complaint in " ".join(audit.problems())

    @pytest.mark.slow
    def test_the_audit_notices_a_payout_that_left_on_hold(self, cleared, monkeypatch):
        discrepancies.hold_unpaid_after_restore()
        triggers.drop()
        monkeypatch.setattr(Payout, "free_to_leave", Payout.objects.all)
        finance.let_go(cleared.payouts.get())
        assert "left while on hold" in " ".join(audit.problems())
