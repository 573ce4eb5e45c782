"""Checking the money against the event log, which the hash chain has vouched for."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

from django.db.models import Count, Sum

from approvals import caps
from approvals.books import journal, months
from approvals.models import AUTOMATIC_REFUND, Decision, JournalLine, Payout, RefundRequest
from approvals.replay import Spend, Tally
from rebooking.core.models import ActorKind, Countdown, Event
from rebooking.core.money import Money
from rebooking.core.policy import HIGHEST_LINE_CENTS


def problems() -> Iterator[str]:
    yield from _Payouts().problems()
    yield from _ledger_problems()


def _logged(kind: str) -> dict[int, Event]:
    return {int(event.subject_id): event for event in Event.objects.filter(kind=kind).iterator()}


class _Payouts:
    def __init__(self) -> None:
        self.requested = _logged("refund.requested")
        self.approved = _logged("finance.approved")
        self.sent = _logged("payout.sent")
        self.paid = _logged("payout.paid")
        self.failed = _logged("payout.failed")
        elapsed = _logged("countdown.elapsed")
        windows = Countdown.objects.filter(use=AUTOMATIC_REFUND).values_list("pk", "subject_id")
        self.waited_out = {request for pk, request in windows.iterator() if pk in elapsed}
        self.undecided: dict[int, dict[int, int]] = defaultdict(dict)
        self.tally = Tally()

    def problems(self) -> Iterator[str]:
        present, live = set(), Counter[int]()
        rows = Payout.objects.select_related("request", "decision").order_by("sent_at", "id")
        for payout in rows.iterator():
            present.add(payout.pk)
            live[payout.request_id] += payout.state not in (
                Payout.State.FAILED,
                Payout.State.RECALLED,
            )
            for fault in self._faults(payout):
                yield f"Payout {payout.pk}, for request {payout.request_id}, {fault}."
        for pk in sorted(self.sent.keys() - present):
            yield f"Payout {pk} is in the log but not in the records."
        for request, count in live.items():
            if count > 1:
                yield f"Request {request} has {count} payouts that have not failed."

    def _faults(self, payout: Payout) -> Iterator[str]:
        refund, requested = payout.request, self.requested.get(payout.request_id)
        as_logged = {"terms": refund.digest(), "usd_cents": refund.usd_cents}
        if requested is None or requested.data != as_logged:
            yield "is not for the terms that were requested"
        if payout.state != self._logged_state(payout):
            yield f"is {payout.state}, but the log has it as {self._logged_state(payout)}"
        if sent := self.sent.get(payout.pk):
            if sent.data.get("decision") != payout.decision_id:
                yield "does not rest on the decision that it left on"
            elif payout.decision:
                yield from self._decision_faults(payout.decision, refund, sent.data)
            else:
                yield from self._limit_faults(payout, sent.data)

    def _logged_state(self, payout: Payout) -> str:
        logs = {"failed": self.failed, "paid": self.paid, "sent": self.sent}
        unsent = payout.state if payout.state == Payout.State.RECALLED else Payout.State.CLEARED
        return next((state for state, log in logs.items() if payout.pk in log), unsent)

    def _decision_faults(
        self, decision: Decision, refund: RefundRequest, grounds: dict[str, Any]
    ) -> Iterator[str]:
        same_facts = refund.decisions.filter(booking_revision=decision.booking_revision)
        sound = {
            each.pk: each.approver_id
            for each in same_facts.select_related("approver")
            if self._is_sound(each, refund)
        }
        if decision.pk not in sound:
            yield "rests on a decision that the log does not bear out"
        elif len(set(sound.values())) < grounds["approvers_needed"]:
            yield "needed two approvers"

    def _is_sound(self, decision: Decision, refund: RefundRequest) -> bool:
        event = self.approved.get(decision.pk)
        return (
            event is not None
            and decision.verdict == Decision.Verdict.APPROVED
            and (event.actor_kind, event.actor_name)
            == (ActorKind.STAFF, decision.approver.username)
            and event.data["terms"] == decision.request_digest == refund.digest()
            and (refund.usd_cents or 0) <= event.data["total"] <= event.data["limit"]
        )

    def _limit_faults(self, payout: Payout, grounds: dict[str, Any]) -> Iterator[str]:
        refund = payout.request
        if refund.pk not in self.waited_out:
            yield "has no decision, and did not wait out a veto window"
        if refund.usd_cents is None or payout.sent_at is None:
            yield "has no decision and no value in dollars"
            return
        on_booking = self.undecided[refund.booking_id]
        on_booking[refund.pk] = refund.usd_cents
        so_far = sum(cents for pk, cents in on_booking.items() if pk <= refund.pk)
        if so_far > grounds["line"] or sum(on_booking.values()) > HIGHEST_LINE_CENTS:
            yield f"has no decision, and takes its booking to {Money(sum(on_booking.values()))}"
        day = datetime.fromisoformat(grounds["day_began"])
        spend = Spend(
            refund.pk, payout.sent_at, day, refund.customer, refund.release, refund.usd_cents
        )
        for reason in self.tally.used_with(spend).over(caps.Totals(**grounds["caps"])):
            yield f"has no decision, and broke a cap: {reason.label.lower()}"
        self.tally.add(spend)


def _ledger_problems() -> Iterator[str]:
    lines = JournalLine.objects.order_by()
    entries = lines.values_list("request", "entry").annotate(
        net=Sum("debit_minor"), lines=Count("id")
    )
    for request, entry, _, _ in entries.exclude(net=0):
        yield f"Journal entry R{request}.{entry} does not balance."

    posted: dict[int, dict[str, int]] = defaultdict(dict)
    for request, account, net in lines.values_list("request", "account").annotate(
        Sum("debit_minor")
    ):
        if net:
            posted[request][account] = net
    for refund in RefundRequest.objects.iterator():
        if posted[refund.pk] != {
            name: net for name, net in journal.position(refund).items() if net
        }:
            yield f"Request {refund.pk} is {refund.state}, but the journal says otherwise."

    for event in Event.objects.filter(kind="month.closed"):
        month = date.fromisoformat(event.data["month"])
        if months.fingerprint(month) != event.data["sha256"]:
            yield f"{month:%B %Y} has changed since it was closed."
