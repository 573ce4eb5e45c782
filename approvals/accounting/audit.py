"""Check requests, decisions, payouts and the journal against the event log.

The log is trusted here, since `verify_audit` checks its hash chain first. A record that disagrees
with it has been changed behind the desk's back.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

from django.db.models import F, Min, Sum
from django.db.models.functions import TruncMonth

from approvals import budgets, journal, rules
from approvals.accounting.replay import Spend, Tally
from approvals.models import (
    VETO_WINDOWS,
    CareBudget,
    Decision,
    Discrepancy,
    JournalLine,
    Payout,
    RefundRequest,
    Voucher,
)
from rebooking.core.models import ActorKind, Countdown, Event
from rebooking.core.money import Money
from rebooking.core.policy import HIGHEST_LINE_CENTS
from rebooking.models import Acceptance, Offer

State = RefundRequest.State

_NEED_NO_LIMIT = (Decision.Verdict.RECALLED, Decision.Verdict.REJECTED)

_LIVE_PAYOUTS: dict[str, list[list[str]]] = {
    State.PAYING: [[Payout.State.CLEARED], [Payout.State.SENT]],
    State.PAID: [[Payout.State.PAID]],
}
"""The payouts that a request may have, by state, besides failed, recalled and duplicate ones.

A request in any other state may have none.
"""


def problems() -> Iterator[str]:
    """Yield one sentence for each inconsistency."""
    yield from _request_problems()
    decisions = _Decisions()
    yield from decisions.problems()
    yield from _Payouts(decisions).problems()
    yield from _budget_problems()
    yield from _settlement_problems()
    yield from _discrepancy_problems()
    yield from _voucher_problems()
    yield from _rights_problems()
    yield from _journal_problems()


def _logged(kind: str) -> dict[int, Event]:
    """Return the events of one kind, by the id of the record that each is about."""
    return {int(event.subject_id): event for event in Event.objects.filter(kind=kind).iterator()}


def _missing_records(what: str, logged_ids: set[int]) -> Iterator[str]:
    return (f"{what} {pk} is in the log but not in the records." for pk in sorted(logged_ids))


def _request_problems() -> Iterator[str]:
    requested, live = _logged("refund.requested"), defaultdict(list)
    ended = (Payout.State.FAILED, Payout.State.RECALLED, Payout.State.DUPLICATE)
    payouts = Payout.objects.exclude(state__in=ended)
    for request, state in payouts.values_list("request", "state").iterator():
        live[request].append(state)
    for refund in RefundRequest.objects.iterator():
        event, states = requested.pop(refund.pk, None), live[refund.pk]
        if event is None or event.data != {"terms": refund.digest(), "usd_cents": refund.usd_cents}:
            yield f"Request {refund.pk} does not have the terms that were requested."
        if states not in _LIVE_PAYOUTS.get(refund.state, [[]]):
            found = " and ".join(f"a {state} payout" for state in states) or "no payout"
            yield f"Request {refund.pk} is {refund.state}, but has {found}."
    yield from _missing_records("Request", set(requested))


class _Decisions:
    """Checks each decision against its event, and collects the sound approvals for `_Payouts`."""

    def __init__(self) -> None:
        self.logged = {
            pk: event
            for verdict in Decision.Verdict
            for pk, event in _logged(f"finance.{verdict}").items()
        }
        self.approvals: dict[int, list[Decision]] = defaultdict(list)
        """By request, those that `problems` has found sound."""

    def problems(self) -> Iterator[str]:
        for decision in Decision.objects.select_related("request", "approver").iterator():
            if fault := self._fault(decision, self.logged.pop(decision.pk, None)):
                yield f"Decision {decision.pk}, on request {decision.request_id}, {fault}."
            elif decision.verdict == Decision.Verdict.APPROVED:
                self.approvals[decision.request_id].append(decision)
        yield from _missing_records("Decision", set(self.logged))

    def _fault(self, decision: Decision, event: Event | None) -> str:
        refund = decision.request
        if event is None:
            return "is not in the log"
        if event.kind != f"finance.{decision.verdict}":
            return "has another verdict in the log"
        if (event.actor_kind, event.actor_name) != (ActorKind.STAFF, decision.approver.username):
            return "was made by someone else in the log"
        if "decided" in event.data:
            is_as_decided = event.data["decided"] == decision.digest()
        else:  # An event with no `decided` digest implies the request's own payee and amount.
            is_as_decided = (decision.payee, decision.amount) == ("", refund.amount)
        if not (
            event.data["terms"] == decision.request_digest == refund.digest()
            and event.data["total"] == decision.booking_total_cents
            and event.data.get("budget") == decision.budget_id
            and is_as_decided
        ):
            return "is not for the terms that were decided"
        is_within = max(refund.usd_cents or 0, event.data["total"]) <= event.data["limit"]
        if not is_within and decision.verdict not in _NEED_NO_LIMIT:
            return "is above its approver's limit"
        return ""


class _Payouts:
    """Checks that each payout had a sound approval, or was within the limits of its day."""

    def __init__(self, decisions: _Decisions) -> None:
        self.approvals = decisions.approvals
        self.logs = {state: _logged(f"payout.{state}") for state in Payout.State.values}
        elapsed = _logged("countdown.elapsed")
        windows = Countdown.objects.filter(use__in=VETO_WINDOWS).values_list("pk", "subject_id")
        self.waited_out = {request for pk, request in windows.iterator() if pk in elapsed}
        self.undecided: dict[int, dict[int, int]] = defaultdict(dict)
        self.tally = Tally()

    def problems(self) -> Iterator[str]:
        unseen = {pk for log in self.logs.values() for pk in log}
        for payout in Payout.objects.select_related("request").order_by("sent_at", "id").iterator():
            unseen.discard(payout.pk)
            for fault in self._faults(payout):
                yield f"Payout {payout.pk}, for request {payout.request_id}, {fault}."
        yield from _missing_records("Payout", unseen)

    def _faults(self, payout: Payout) -> Iterator[str]:
        steps = [(log[payout.pk].pk, state) for state, log in self.logs.items() if payout.pk in log]
        _, logged = max(steps, default=(0, "cleared"))
        if payout.state != logged:
            yield f"is {payout.state}, but the log has it as {logged}"
        sent = self.logs["sent"].get(payout.pk)
        if sent and sent.data.get("decision") != payout.decision_id:
            yield "does not rest on the decision that it left on"
        elif payout.decision_id:
            yield from self._decision_faults(payout, sent.data["approvers_needed"] if sent else 1)
        else:
            if payout.request_id not in self.waited_out:
                yield "has no decision, and did not wait out a veto window"
            if sent:
                yield from self._limit_faults(payout, sent.data)

    def _decision_faults(self, payout: Payout, approvers_needed: int) -> Iterator[str]:
        approvals = self.approvals[payout.request_id]
        decision = next(
            (approval for approval in approvals if approval.pk == payout.decision_id), None
        )
        if decision is None:
            yield "rests on no approval that the log bears out"
            return
        alike = (
            approval
            for approval in approvals
            if approval.booking_revision == decision.booking_revision
        )
        if len({approval.approver_id for approval in alike}) < approvers_needed:
            yield "needed two approvers"

    def _limit_faults(self, payout: Payout, grounds: dict[str, Any]) -> Iterator[str]:
        """Check an automatic payout against the line and caps logged in its `payout.sent` event."""
        refund = payout.request
        if refund.usd_cents is None or payout.sent_at is None:
            yield "has no decision and no value in dollars"
            return
        on_booking = self.undecided[refund.booking_id]
        on_booking[refund.pk] = refund.usd_cents
        so_far = sum(cents for pk, cents in on_booking.items() if pk <= refund.pk)
        if so_far > grounds["line"] or sum(on_booking.values()) > HIGHEST_LINE_CENTS:
            yield f"has no decision, and takes its booking to {Money(sum(on_booking.values()))}"
        # It was never paid, so it does not count toward the line.
        if refund.state == State.REJECTED:
            del on_booking[refund.pk]
        day = datetime.fromisoformat(grounds["day_began"])
        spend = Spend(
            refund.pk, payout.sent_at, day, refund.customer, refund.release, refund.usd_cents
        )
        for reason in self.tally.used_with(spend).over(rules.CapTotals(**grounds["caps"])):
            yield f"has no decision, and broke a cap: {reason.label.lower()}"
        self.tally.add(spend)


def _budget_problems() -> Iterator[str]:
    """Check that care approved in advance has the logged terms, and that no more was drawn."""
    approved = _logged("care_budget.approved")
    for budget in CareBudget.objects.filter(decisions__isnull=False).distinct():
        event = approved.get(budget.pk)
        if event is None or event.data["terms"] != budget.digest():
            yield f"Care budget {budget.pk} does not have the terms that were approved."
        elif budget.decisions.exclude(
            approver__username=event.actor_name, request__offer__ground__in=Offer.CARE
        ).exists():
            yield f"Care budget {budget.pk} has a decision that its approval does not cover."
        if min(budgets.left(budget).values()) < 0:
            yield f"Care budget {budget.pk} is overdrawn."


def _settlement_problems() -> Iterator[str]:
    """Check the sums settled elsewhere, written off or overpaid against decisions and payouts."""
    Verdict, decisions = Decision.Verdict, Decision.objects.order_by()  # noqa: N806
    settled = decisions.filter(verdict=Verdict.SETTLED_ELSEWHERE).values_list("request")
    elsewhere = dict(settled.annotate(Sum("amount_minor")))
    written_off = set(
        decisions.filter(verdict=Verdict.WRITTEN_OFF).values_list("request", flat=True)
    )
    left = Payout.objects.filter(state__in=(Payout.State.PAID, Payout.State.DUPLICATE)).order_by()
    cash = dict(left.values_list("request").annotate(minor=Sum(Payout.AMOUNT_MINOR)))
    for refund in RefundRequest.objects.iterator():
        is_all_settled = refund.elsewhere_minor == refund.amount_minor
        if refund.elsewhere_minor != elsewhere.get(refund.pk, 0) or (
            refund.state == State.SETTLED_ELSEWHERE and not is_all_settled
        ):
            yield f"Request {refund.pk} is settled elsewhere for another sum than was decided."
        if refund.state == State.WRITTEN_OFF and refund.pk not in written_off:
            yield f"Request {refund.pk} is written off, but nobody decided that."
        owed = refund.payable.minor if refund.state == State.PAID else 0
        if refund.overpaid_minor != max(cash.get(refund.pk, 0) - owed, 0):
            yield f"Request {refund.pk} is overpaid by another sum than its payouts show."


def _discrepancy_problems() -> Iterator[str]:
    """Check each discrepancy against the log, and that no payout was sent while it was open."""
    opened, settled = _logged("discrepancy.opened"), _logged("discrepancy.settled")
    sent = _logged("payout.sent")
    in_full = Discrepancy.objects.prefetch_related(
        "request__offer",
        "request__booking__refund_requests__offer",
        "request__booking__refund_requests__payouts",
    )
    for discrepancy in in_full.iterator(500):
        began, ended = opened.pop(discrepancy.pk, None), settled.get(discrepancy.pk)
        if began is None or discrepancy.finding != (ended.data["finding"] if ended else ""):
            yield f"Discrepancy {discrepancy.pk} is not as the log has it."
            continue
        for payout in _held_with(discrepancy.request) if discrepancy.request else ():
            left = sent.get(payout.pk)
            if left and began.pk < left.pk and (ended is None or left.pk < ended.pk):
                yield f"Payout {payout.pk}, for request {payout.request_id}, left while on hold."
    yield from _missing_records("Discrepancy", set(opened))


def _held_with(refund: RefundRequest) -> Iterator[Payout]:
    """Yield the payouts that a discrepancy on this request puts on hold."""
    for other in refund.booking.refund_requests.all():
        if other.debt_kind == refund.debt_kind:
            yield from other.payouts.all()


def _voucher_problems() -> Iterator[str]:
    sent = Payout.objects.filter(request__kind=Offer.Kind.VOUCHER).exclude(sent_at=None)
    for voucher in Voucher.objects.exclude(request__in=sent.values("request")):
        yield f"Request {voucher.request_id} has a {voucher} that no payout issued."


def _rights_problems() -> Iterator[str]:
    """Check the refunds raised without consent, and that no unread receipt was repaid."""
    by_law = RefundRequest.objects.filter(offer__acceptance__channel=Acceptance.Channel.LAW)
    logged = _logged("offer.accepted_by_law")
    told = Event.objects.filter(kind="trip.passenger_told").values_list("booking_id")
    first_told = dict(told.order_by().annotate(Min("id")))
    for refund in by_law.select_related("offer__acceptance").iterator():
        raised = logged.get(refund.offer.acceptance.pk)
        if refund.kind != Offer.Kind.REFUND or refund.offer.ground != Offer.Ground.DISRUPTION:
            yield f"Request {refund.pk} has no consent, and is not a refund that the law requires."
        elif raised is None or first_told.get(refund.booking_id, raised.pk) >= raised.pk:
            yield f"Request {refund.pk} was raised by law, but the log has no notice before it."
    unread = Payout.objects.filter(
        decision=None, request__offer__ground=Offer.Ground.EXPENSES, request__offer__made_by=None
    )
    for payout in unread:
        yield f"Payout {payout.pk}, for request {payout.request_id}, repays an unread receipt."


def _journal_problems() -> Iterator[str]:
    """Check that entries balance and match their requests, and that closed months are unchanged."""
    lines = JournalLine.objects.order_by()
    entries = lines.values_list("request", "entry", "day").annotate(net=Sum("debit_minor"))
    for request, entry in sorted({row[:2] for row in entries.exclude(net=0)}):
        yield f"Journal entry R{request}.{entry} does not balance."
    for line in lines.exclude(currency=F("request__currency"), month=TruncMonth("day")):
        yield f"Journal entry R{line.request_id}.{line.entry} is in the wrong currency or month."

    posted: dict[int, dict[str, int]] = defaultdict(dict)
    balances = lines.values_list("request", "account").annotate(net=Sum("debit_minor"))
    for request, account, net in balances.exclude(net=0):
        posted[request][account] = net
    for refund in RefundRequest.objects.iterator():
        expected = {
            account: net for account, net in journal.expected_balances(refund).items() if net
        }
        if posted[refund.pk] != expected:
            yield f"Request {refund.pk} is {refund.state}, but the journal says otherwise."

    for event in Event.objects.filter(kind="month.closed"):
        month = date.fromisoformat(event.data["month"])
        if journal.month_sha256(month) != event.data["sha256"]:
            yield f"{month:%B %Y} has changed since it was closed."
