"""Each forgery here is made with the triggers off, and they are put back before the audit."""

import io
import json
from contextlib import contextmanager, suppress
from datetime import date

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from approvals import door, journal, rules
from approvals.management.commands.verify_audit import Command
from approvals.models import Decision, JournalLine, Payout, RefundRequest, Voucher
from rebooking.core import chain, triggers
from rebooking.core.models import Event, Role
from rebooking.models import Offer
from tests.approvals import finance
from tests.approvals.accounting.helpers import approved, asked_for, report

pytestmark = pytest.mark.usefixtures("external")


def audit(*arguments):
    printed = io.StringIO()
    with suppress(CommandError):
        call_command("verify_audit", "--json", *arguments, stdout=printed)
    return json.loads(printed.getvalue())


def findings(*arguments):
    return " ".join(audit(*arguments)["problems"])


@contextmanager
def triggers_off():
    chain.seal()
    connection.check_constraints()
    triggers.drop()
    yield
    connection.check_constraints()
    triggers.install()


def copy(record, **changes):
    fields = type(record).objects.values().get(pk=record.pk)
    fields.pop("key", None)
    return type(record).objects.create(**{**fields, "id": None, **changes})


@pytest.fixture
def paid(desk, external):
    refund = approved(desk)
    report(refund, paid=True)
    return refund


@pytest.mark.slow
def test_a_busy_honest_history_passes(transactional_db, desk, colleague):
    finance.approve(approved(desk, "6000.00"), colleague)
    finance.reject(desk.refund("700.00"), desk.approver)
    lowered = door.reject(
        desk.refund("900.00"), reason="Less.", offer_instead="300", seen=1, actor=desk.approver
    )
    desk.accept(lowered.lower_offer)
    finance.withdraw(desk.refund())
    vetoed = desk.refund()
    finance.stop(vetoed, desk.lead)
    finance.approve(vetoed, colleague)
    finance.approve(desk.refund("50.00", currency="EUR"), colleague)
    asked_for(desk, Offer.Kind.VOUCHER, "400.00")
    retried = desk.refund("400.00")
    desk.wait(minutes=10)
    report(retried, paid=False)
    finance.retry(retried, desk.approver)
    report(retried, paid=True)
    recalled = desk.refund()
    desk.wait(minutes=10)
    desk.policy(kill_switch="on", approval_line="10", second_approver_above="450")
    desk.wait(days=25)
    journal.close_month(date(2027, 2, 1), actor=colleague)
    report(retried, paid=False)

    assert finance.payout_states(recalled) == ["recalled"]
    verdict = audit()
    assert verdict == {
        "ok": True,
        "events": Event.objects.count(),
        "payouts": 8,
        "head": str(chain.verify().head),
        "problems": [],
    }


@pytest.mark.slow
def test_money_that_failed_for_good_does_not_count_toward_the_line(desk):
    flight = desk.cancelled_flight()
    booking = desk.booking(flight, fare="300.00")
    refund = desk.refund(booking=booking)
    desk.wait(minutes=10)
    report(refund, paid=False)
    desk.booking(flight, fare="300.00", locator=booking.locator, flown=True)
    finance.retry(refund, desk.approver)
    finance.reject(refund, desk.approver)
    desk.wait(hours=25)
    goodwill = desk.goodwill(booking, "200.00")
    desk.wait(minutes=10)
    report(goodwill, paid=True)

    assert findings() == ""


class TestTheCommand:
    def run(self, *arguments):
        """As from a shell. Returns the exit code."""
        try:
            Command().run_from_argv(["rebooking-desk", "verify_audit", *arguments])
        except SystemExit as stop:
            return stop.code
        return 0

    @pytest.mark.slow
    def test_it_prints_a_head_that_holds_as_the_log_grows(self, transactional_db, desk, capsys):
        assert self.run() == 0
        head = capsys.readouterr().out.split()[-1]
        desk.refund()
        assert self.run("--head", head) == 0
        assert self.run("--head", "") == self.run("--head", "12:abc") == 1

    def test_it_fails_without_offering_a_head(self, transactional_db, desk, capsys):
        triggers.drop()
        assert self.run("--json") == 1
        verdict = json.loads(capsys.readouterr().out)
        assert (verdict["ok"], verdict["head"]) == (False, None)
        assert "The trigger core_event_no_delete is missing or changed." in verdict["problems"]


@pytest.mark.usefixtures("paid")
class TestTheLog:
    def at(self, position):
        chain.seal()
        return Event.objects.get(position=position)

    def test_the_first_altered_event_is_named(self):
        with triggers_off():
            Event.objects.filter(kind__in=["finance.approved", "payout.sent"]).update(data={})
        first = Event.objects.get(kind="finance.approved")
        assert findings() == (
            f"Event {first.pk} (finance.approved), at position {first.position}, was altered."
        )

    @pytest.mark.slow
    def test_a_new_digest_does_not_hide_it(self):
        event = self.at(5)
        with triggers_off():
            event.actor_name = "someone else"
            event.digest = event.compute_digest()
            event.save()
        assert "at position 5, was altered" in findings()

    @pytest.mark.slow
    def test_the_first_missing_event_is_named(self):
        with triggers_off():
            Event.objects.filter(position__in=[5, 9]).delete()
        assert findings().startswith("The event at position 5 is missing.")

    @pytest.mark.slow
    @pytest.mark.parametrize("swapped", [["position"], ["position", "link"]])
    def test_reordered_events_are_named(self, swapped):
        one, other = self.at(5), self.at(9)
        with triggers_off():
            Event.objects.filter(pk=other.pk).update(position=None)
            for event, like in ((one, other), (other, one)):
                place = {name: getattr(like, name) for name in swapped}
                Event.objects.filter(pk=event.pk).update(**place)
        assert f"at position 5, was reordered: event {one.pk} belongs there." in findings()

    @pytest.mark.slow
    def test_a_kept_head_shows_a_cut_tail_and_a_redone_one(self, desk):
        desk.flight()
        kept = audit()
        with triggers_off():
            Event.objects.filter(position=kept["events"]).delete()
        assert findings() == ""
        assert "The log was cut" in findings("--head", kept["head"])

        desk.flight()
        desk.flight()
        assert findings() == ""
        assert "The log was rewritten" in findings("--head", kept["head"])


class TestForgedRecords:
    @pytest.mark.slow
    @pytest.mark.parametrize(
        ("model", "change", "finding"),
        [
            (RefundRequest, {"payee": "a thief"}, "does not have the terms"),
            (RefundRequest, {"state": "awaiting_approval"}, "but has a paid payout"),
            (Payout, {"state": "failed"}, "is failed, but the log has it as paid"),
            (Payout, {"decision": None}, "does not rest on the decision"),
            (Decision, {"verdict": "rejected"}, "has another verdict"),
            (Decision, {"amount_minor": 1}, "not for the terms"),
            (Decision, {"booking_total_cents": 1}, "not for the terms"),
            (Decision, {"request_digest": ""}, "rests on no approval"),
            (JournalLine, {"debit_minor": 1}, "does not balance"),
            (JournalLine, {"account": "tax"}, "the journal says otherwise"),
            (JournalLine, {"currency": "EUR"}, "wrong currency or month"),
            (JournalLine, {"month": date(2027, 3, 1)}, "wrong currency or month"),
        ],
    )
    def test_edits(self, paid, model, change, finding):
        with triggers_off():
            model.objects.update(**change)
        assert finding in findings()

    @pytest.mark.slow
    def test_a_decision_put_in_another_name(self, paid, colleague):
        with triggers_off():
            Decision.objects.update(approver=colleague.staff)
        assert "was made by someone else" in findings()

    @pytest.mark.slow
    def test_deletions(self, paid):
        with triggers_off():
            for model in (JournalLine, Payout, Decision, RefundRequest):
                model.objects.all().delete()
        problems = audit()["problems"]
        assert [problem.split()[0] for problem in problems] == ["Request", "Decision", "Payout"]
        assert all("in the log but not in the records" in problem for problem in problems)

    @pytest.mark.slow
    def test_a_second_payout(self, paid):
        copy(paid.payouts.get(), state="failed")
        assert "is failed, but the log has it as cleared" in findings()

    def test_a_payout_that_has_yet_to_leave(self, desk):
        desk.refund().payouts.create(gateway="external")
        assert "did not wait out a veto window" in findings()

    def test_a_second_approval(self, desk, colleague):
        copy(approved(desk, "6000.00").decisions.get(), approver_id=colleague.staff.pk)
        assert "is not in the log" in findings()

    @pytest.mark.slow
    def test_a_voucher(self, paid):
        Voucher.objects.create(request=paid, code="AAAA-BBBB", expires_on=date(2030, 1, 1))
        assert "voucher ending BBBB that no payout issued" in findings()

    @pytest.mark.slow
    def test_a_closed_month(self, desk, paid):
        desk.wait(days=25)
        journal.close_month(date(2027, 2, 1), actor=desk.approver)
        with triggers_off():
            JournalLine.objects.update(memo="Nothing to see")
        assert findings() == "February 2027 has changed since it was closed."


class TestADoorThatLetTooMuchThrough:
    """The log is honest here. It is the code that has gone wrong."""

    @pytest.mark.slow
    @pytest.mark.parametrize(
        ("limit", "finding"),
        [
            ("approval_line", "takes its booking to $300.00"),
            ("customer_cap", "this customer's 24-hour cap"),
            ("daily_cap", "the desk's daily cap"),
        ],
    )
    def test_automatic_money_over_a_limit(self, desk, monkeypatch, limit, finding):
        monkeypatch.setattr(rules, "reasons_for_finance", lambda refund: [])
        desk.policy(**{limit: "200"})
        booking = desk.booking()
        for _ in range(2):
            refund = desk.goodwill(booking, "150.00")
            desk.wait(minutes=10)
            report(refund, paid=True)
        [problem] = audit()["problems"]
        assert finding in problem

    @pytest.mark.slow
    def test_a_split_request_whose_later_half_left_first(self, desk, monkeypatch):
        monkeypatch.setattr(rules, "reasons_for_finance", lambda refund: [])
        booking = desk.booking()
        halves = [desk.goodwill(booking, "250.00") for _ in range(2)]
        with triggers_off():
            desk.wait(minutes=10)
        for half in reversed(halves):
            finance.let_go(half.payouts.get())
        assert "takes its booking to $500.00" in findings()

    def test_an_approver_over_their_limit(self, desk, monkeypatch):
        monkeypatch.setattr(rules.Mandate, "why_cannot_approve", lambda mandate, refund: "")
        finance.approve(desk.refund("500.00"), desk.staff(Role.APPROVER, "junior", limit="499"))
        assert "above its approver's limit" in findings()

    def test_one_approver_where_two_were_needed(self, desk, monkeypatch):
        monkeypatch.setattr(rules, "reasons_to_decide_again", lambda decision, approvers: [])
        report(approved(desk, "6000.00"), paid=True)
        assert "needed two approvers" in findings()
