"""The door for money: the only code that clears a payout or releases one to its gateway.

A payout is cleared by a named approver's decision (`approve`), or when a request within the
automatic limits reaches the end of its veto window (`AutomaticRefund`). The task `approvals.pay`
then runs `payouts.pay`, which calls `let_go` to check the same grounds again just before the money
is sent. Care that an approver approved in advance (`approve_budget`) gets its decision when its
veto window ends. Every other decision that Finance can make about a request is here too.

`seen` guards against a stale page. It is what the approver's page showed: the booking's `revision`
for approving or rejecting, the request's `version` for settling, and a row's `fingerprint` for
approving together.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import NamedTuple

from django.db import transaction
from django.db.models import prefetch_related_objects
from django.utils import timezone

from approvals import (
    batches,
    budgets,
    debts,
    discrepancies,
    evidence,
    journal,
    requests,
    results,
    rules,
)
from approvals.models import (
    AUTOMATIC_CARE,
    AUTOMATIC_REFUND,
    EXTERNAL,
    STRIPE,
    CareBudget,
    Decision,
    Discrepancy,
    Payout,
    Reason,
    RefundRequest,
)
from approvals.results import Outcome
from approvals.rules import Explainer, Mandate
from rebooking import door as booking_door
from rebooking.bookings import feed
from rebooking.core import events, jobs, policy, veto
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Invalid, NotAllowed, Refusal, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Countdown, Role
from rebooking.core.money import Money
from rebooking.core.policy import APPROVAL_LINE, CARE_VETO_WINDOW, REFUND_VETO_WINDOW
from rebooking.core.queries import one_or_none
from rebooking.models import Offer, Segment
from rebooking.offers import holds, lifecycle, money_offers, showing

State, Verdict, Finding = RefundRequest.State, Decision.Verdict, Discrepancy.Finding
_CLOSED = (State.PAID, State.SETTLED_ELSEWHERE, State.WRITTEN_OFF)
_CHANGED = "It changed while you were looking. Check it again."
_FROZEN = Segment.State.FROZEN


# Clearing and releasing a payout


@transaction.atomic
def approve(refund: RefundRequest, *, typed: str, seen: int, actor: Actor) -> Decision:
    """Approve a request, and clear its payout if no second approver is needed.

    `typed` is the amount that the approver typed, which must match. `seen` is the booking's
    revision.
    """
    refund = _lock_for_decision(refund.pk, seen=seen, actor=actor)
    _check_typed(typed, refund.payable, "the request is for")
    return _approve([refund], actor)[0]


class Approved(NamedTuple):
    """The result of approving together: the decisions, and why each other request got none."""

    decisions: list[Decision]
    left_out: list[str]


@transaction.atomic
@policy.read_once()
def approve_together(
    seen: Mapping[int, str], *, typed: Mapping[str, str], actor: Actor
) -> Approved:
    """Approve requests that the records show as owed in full, each with its own decision.

    `seen` maps each one's id to its row's fingerprint, and `typed` each currency to their total in
    it. A request that has changed since is left out, so that a storm cannot hold up the rest.
    """
    approver = actor.require(Role.APPROVER)
    if not 1 <= len(seen) <= batches.MAX_ROWS:
        raise Invalid(f"Choose between 1 and {batches.MAX_ROWS} requests.")
    requests.lock_all(seen)
    rows = batches.read(seen, approver)
    if missing := seen.keys() - {row.refund.pk for row in rows}:
        raise Invalid(f"There is no request {min(missing)}.")
    _check_totals(typed, batches.totals(rows), "these requests total")
    problems = {
        row.refund: row.barred or ("" if row.fingerprint == seen[row.refund.pk] else _CHANGED)
        for row in rows
    }
    left_out = [f"{one.booking.locator}: {why}" for one, why in problems.items() if why]
    if len(left_out) == len(rows):
        raise Stale(f"Nothing was approved. {left_out[0]}")
    return Approved(_approve([one for one, why in problems.items() if not why], actor), left_out)


@transaction.atomic
def approve_budget(budget: CareBudget, *, typed: Mapping[str, str], actor: Actor) -> None:
    """Approve care in advance. `typed` maps each of its currencies to its total."""
    approver = actor.require(Role.APPROVER)
    budget = budgets.get_locked(budget.pk)
    if budget.state != CareBudget.State.ASKED or budget.has_ended:
        state = "over" if budget.has_ended else budget.get_state_display().lower()
        raise Stale(f"This is already {state}. Nothing changed.")
    if budget.asked_by == approver:
        raise NotAllowed("You asked for this, so another approver must decide.")
    _check_totals(typed, budget.totals, "the total is")
    budget.state, budget.decided_by = CareBudget.State.APPROVED, approver
    budget.decided_at = timezone.now()
    budget.save(update_fields=["state", "decided_by", "decided_at"])
    events.record("care_budget.approved", budget, actor=actor, terms=budget.digest())
    raise_alert(Topic.BUDGET_DECIDED, f"{approver} approved: {budget}")


class AutomaticRefund(veto.VetoableAction):
    """The veto window of a request that is within the automatic limits.

    `requests.create_for_accepted_offer` starts it. When it ends, `go_ahead` checks the limits again
    and clears a payout. A veto refers the request to Finance.
    """

    name = AUTOMATIC_REFUND
    window = REFUND_VETO_WINDOW
    topic = Topic.AUTOMATIC_REFUND
    veto_means = "Finance decides it instead."

    def lock(self, countdown: Countdown) -> None:
        requests.lock_all([countdown.subject_id])

    def go_ahead(self, countdown: Countdown) -> None:
        refund = requests.get_locked(countdown.subject_id)
        _clear_or_refer({refund: _decide_by_budget(refund)}, DESK)

    def stop(self, countdown: Countdown, *, actor: Actor) -> None:
        refund = requests.get_locked(countdown.subject_id)
        requests.refer_to_finance(refund, [Reason.VETOED], actor=actor)
        if refund.requester and Role.REVIEWER in refund.requester.roles:
            whose = f"{refund.summary}, which {refund.requester} offered,"
            raise_alert(Topic.REFUND_VETOED, f"{whose} was vetoed. {self.veto_means}")


class AutomaticCare(AutomaticRefund):
    """The same for a meal or a hotel that is owed. It is needed now, so it has its own window."""

    name = AUTOMATIC_CARE
    window = CARE_VETO_WINDOW


@transaction.atomic
def retry(refund: RefundRequest, *, externally: bool = False, actor: Actor) -> None:
    """Clear a new payout for a failed request, on the same decision as the last, if any.

    With `externally`, a payout that Stripe refused goes to the airline's own system instead.
    """
    actor.require(Role.APPROVER)
    refund = requests.get_locked(refund.pk)
    if refund.state != State.FAILED:
        raise Stale(f"This request is now {refund.get_state_display().lower()}.")
    _check_not_on_hold(refund)
    last = refund.payouts.exclude(state=Payout.State.RECALLED).latest("id")
    if externally and last.gateway != STRIPE:
        raise Refusal("Only a payout that Stripe has refused can be moved.")
    _clear_or_refer({refund: last.decision}, actor, EXTERNAL if externally else "")


@transaction.atomic
@policy.read_once()
def let_go(payout: Payout, *, actor: Actor) -> bool:
    """Check a cleared payout one last time and mark it sent. After this it cannot be recalled.

    Return True, once only, if the caller may now give it to its gateway. If its grounds no longer
    hold, refer the request to Finance instead.
    """
    refund = requests.get_locked(payout.request_id)
    free = one_or_none(Payout.free_to_leave().filter(pk=payout.pk))
    if free is None or policy.payouts_are_paused():
        return False
    payout, free.request = free, refund
    if reasons := _objections({refund: payout.decision})[refund]:
        requests.refer_to_finance(refund, reasons, actor=DESK)
        return False
    now = timezone.now()
    payout.state, payout.sent_at = Payout.State.SENT, now
    payout.save(update_fields=["state", "sent_at"])
    if payout.decision is None:
        refund.is_reserved, refund.left_by_itself_at = False, now
        refund.save(update_fields=["is_reserved", "left_by_itself_at"])
    events.record("payout.sent", payout, actor=actor, **_grounds(payout))
    return True


@transaction.atomic
def may_send_again(payout: Payout) -> bool:
    """Whether a sent payout that never reached its gateway may be sent again.

    It can no longer be recalled, but whatever would stop a new payout also stops a resend.
    """
    refund = requests.get_locked(payout.request_id)
    payout = refund.payouts.get(pk=payout.pk)
    if payout.decision:
        is_stopped = rules.lost_its_authority(payout.decision)
    else:
        is_stopped = policy.kill_switch_is_on() or feed.holds_payouts()
    unsettled = refund.discrepancies.filter(settled_at=None)
    return not (
        is_stopped
        or policy.payouts_are_paused()
        or (payout.state, payout.payee) != (Payout.State.SENT, refund.current_payee)
        or unsettled.exclude(key__startswith=discrepancies.NO_ANSWER).exists()
        or refund.held_by
        or refund.overpaid_minor
        or evidence.why_unpayable(refund)
    )


# Stopping, closing and correcting a request


@transaction.atomic
def reject(
    refund: RefundRequest,
    *,
    reason: str,
    seen: int,
    offer_instead: str = "",
    not_owed: bool = False,
    actor: Actor,
) -> Decision:
    """Reject a request and give the passenger their flights back.

    What the law requires stays owed, unless the approver sets `not_owed`. An amount in
    `offer_instead` is not paid directly: it becomes a new offer, which the passenger may refuse.
    `seen` is the booking's revision.
    """
    refund = _lock_for_decision(refund.pk, Verdict.REJECTED, seen=seen, actor=actor)
    if refund.elsewhere_minor:
        raise Refusal("Part of this has been paid elsewhere. Pay the rest, or write it off.")
    if refund.is_owed and not evidence.why_unpayable(refund):
        raise Refusal("The passenger has given up their flights for this, so it stays owed.")
    reason, grounds = _require_reason(reason, "rejecting it"), _explain(refund, Explainer())
    if (debt := debts.owed_by_law(refund)).minor:
        if not_owed:
            _check_may_settle(refund, actor)
        finding = "found that it is not owed" if not_owed else "did not find otherwise"
        grounds += f" The records showed {debt} as owed by law, and the approver {finding}."
    if not_owed:
        debts.end(refund, actor=actor)
    refund.debt_minor = 0 if not_owed else debt.minor
    refund.save(update_fields=["debt_minor"])
    booking_door.restore(refund.offer, actor=actor)
    lower = None
    if offer_instead.strip():
        amount = Money.parse(offer_instead, refund.currency)
        lower = money_offers.offer_less(refund.offer, amount, actor=actor)
        showing.show(refund.booking, [lower], actor=actor)
    decision = _record_decision(
        refund, Verdict.REJECTED, actor, reason=reason, lower_offer=lower, grounds=grounds
    )
    requests.set_state(refund, State.REJECTED, "refund.rejected", actor=actor)
    return decision


@transaction.atomic
def recall(refund: RefundRequest, *, reason: str, actor: Actor) -> Decision:
    """Stop a payment that has not been sent, and void its approvals.

    Any approver may do so, whatever their limit.
    """
    actor.require(Role.APPROVER)
    refund = requests.get_locked(refund.pk)
    if not refund.can_be_recalled:
        raise Stale(f"This request is {_state_in_words(refund)}, so there is nothing to recall.")
    decision = _record_decision(
        refund, Verdict.RECALLED, actor, reason=_require_reason(reason, "recalling it")
    )
    requests.refer_to_finance(refund, [Reason.RECALLED], actor=actor)
    return decision


@transaction.atomic
def settle_elsewhere(
    refund: RefundRequest,
    *,
    typed: str,
    reference: str = "",
    reason: str,
    explains: Collection[int] = (),
    seen: int,
    actor: Actor,
) -> Decision:
    """Record that the passenger has received all or part of this money in another way.

    Only the discrepancies whose ids are in `explains` are closed. Any remainder needs a new
    approval or, after a rejection, a new offer. `seen` is the request's `version`.
    """
    refund = _lock_for_settling(refund.pk, seen=seen, actor=actor)
    if not refund.can_be_settled_elsewhere:
        raise Stale(f"This request is {_state_in_words(refund)}. Nothing changed.")
    if not typed.strip():
        raise Invalid("Type the amount that they have had.")
    if not 0 < (amount := Money.parse(typed, refund.currency)).minor <= refund.owed.minor:
        raise Invalid(f"The amount must be above nothing, and at most {refund.owed}.")
    if refund.kind == Offer.Kind.VOUCHER and amount != refund.owed:
        raise Invalid("A voucher is issued whole, so it can only be settled whole.")
    details = {"reason": _require_reason(reason, "settling it"), "reference": reference.strip()}
    decision = _record_decision(refund, Verdict.SETTLED_ELSEWHERE, actor, amount, **details)
    explained = list(refund.discrepancies.filter(settled_at=None, pk__in=explains))
    if amount != refund.owed:
        _check_partial_settlement(explained, amount)
    discrepancies.close(explained, Finding.ELSEWHERE, note=decision.reason, actor=actor)
    refund.elsewhere_minor += amount.minor
    refund.save(update_fields=["elsewhere_minor"])
    if refund.state == State.REJECTED:
        _take_flights_back(refund, actor)
    if not refund.payable.minor:
        _close(refund, State.SETTLED_ELSEWHERE, actor)
        return decision
    before = refund.state
    if before != State.REJECTED:
        requests.refer_to_finance(refund, [Reason.PARTLY_SETTLED], actor=actor)
    if refund.state == before:  # `requests.set_state` has not run, so do its other work here.
        journal.post_entries(refund)
        debts.update(refund.booking_id, actor=actor)
        requests.refund_changed.send(RefundRequest, refunds=[refund], actor=actor)
    return decision


@transaction.atomic
def write_off(
    refund: RefundRequest, *, reason: str, not_owed: bool = False, seen: int, actor: Actor
) -> Decision:
    """Close a request that can be neither paid nor rejected. `seen` is its `version`."""
    refund = _lock_for_settling(refund.pk, seen=seen, actor=actor)
    _check_not_on_hold(refund)
    if not refund.can_be_written_off:
        raise Stale(f"This request is {_state_in_words(refund)}, so it cannot be written off.")
    if (owed := debts.why_it_stays_owed(refund)) and not not_owed:
        raise Refusal(f"{owed} It can be written off only if you find that it is not owed.")
    grounds = f"{owed} The approver found that it is not owed." if owed else ""
    reason = _require_reason(reason, "writing it off")
    decision = _record_decision(refund, Verdict.WRITTEN_OFF, actor, reason=reason, grounds=grounds)
    _close(refund, State.WRITTEN_OFF, actor)
    return decision


@transaction.atomic
def find_not_owed(refund: RefundRequest, *, reason: str, seen: int, actor: Actor) -> Decision:
    """Cancel the legal debt that remains on a rejected request. `seen` is its `version`."""
    refund = _lock_rejected_debt(refund.pk, seen=seen, actor=actor)
    reason = _require_reason(reason, "finding that it is not owed")
    decision = _record_decision(refund, Verdict.NOT_OWED, actor, refund.owed, reason=reason)
    debts.end(refund, actor=actor)
    requests.refund_changed.send(RefundRequest, refunds=[refund], actor=actor)
    return decision


@transaction.atomic
def offer_again(refund: RefundRequest, *, seen: int, actor: Actor) -> Decision:
    """Offer the passenger the debt that remains on a rejected request. `seen` is its `version`.

    The amount comes from the records, so the offer is made in the desk's name and the same approver
    may later decide it.
    """
    refund = _lock_rejected_debt(refund.pk, seen=seen, actor=actor)
    same_flights = refund.booking.refund_requests.filter(
        offer__segments__in=refund.offer.segments.all()
    )
    if waiting := same_flights.filter(state__in=RefundRequest.UNPAID).first():
        # That request could still be withdrawn, leaving the passenger with both their flights and
        # the remainder.
        raise Refusal(f"The rest can be offered once their {waiting.amount} has been paid.")
    earlier = refund.booking.offers.filter(lowered_by__request=refund)
    lifecycle.withdraw(earlier, because=lifecycle.SUPERSEDED, actor=actor)
    flights = evidence.refundable(refund) or evidence.segments(refund)
    offer = money_offers.offer_again(refund.offer, refund.owed, flights, actor=DESK)
    showing.show(refund.booking, [offer], actor=DESK)
    decision = _record_decision(
        refund, Verdict.OFFERED_AGAIN, actor, refund.owed, lower_offer=offer
    )
    requests.refund_changed.send(RefundRequest, refunds=[refund], actor=actor)
    return decision


@transaction.atomic
def settle_discrepancy(
    discrepancy: Discrepancy, finding: str, *, note: str, seen: str = "", actor: Actor
) -> None:
    """Record Finance's finding on a discrepancy, and correct the ledger to match.

    `seen` is the state of its payout, as the approver's page showed it.
    """
    approver = actor.require(Role.APPROVER)
    refund = requests.get_locked(discrepancy.request_id) if discrepancy.request_id else None
    if refund is None:
        lock(Space.NAME, "reconciliation")
    elif problem := Mandate(approver, [refund]).why_cannot_settle(refund):
        raise NotAllowed(f"{refund.booking.locator}: {problem}")
    discrepancy = Discrepancy.objects.get(pk=discrepancy.pk)
    payout = discrepancy.payout
    if discrepancy.settled_at:
        raise Stale("This discrepancy has already been settled. Nothing changed.")
    if finding not in discrepancy.findings or seen != (payout.state if payout else ""):
        raise Stale("Its payout changed while you were looking. Check it again.")
    if finding != Finding.NO_CHANGE and payout and payout.is_with_a_worker:
        raise Stale("The desk is asking the gateway about it at this moment. Try again shortly.")
    note = _require_reason(note, "your finding")
    discrepancies.close([discrepancy], Finding(finding), note=note, actor=actor)
    if refund and payout and finding == Finding.PAID:
        _record_found_paid(refund, payout, discrepancy.reference, actor)
    elif refund and payout and finding == Finding.NOT_PAID:
        outcome = Outcome(paid=False, failure="Finance found that it was not paid.")
        results.record_failed(refund, payout, outcome, actor=actor)
    if refund and refund.state in _CLOSED and refund.offer.segments.filter(state=_FROZEN).exists():
        booking_door.give_up(refund.offer, actor=actor)


@transaction.atomic
def dismiss_discrepancies(seen: Mapping[int, str], *, note: str, actor: Actor) -> None:
    """Settle several discrepancies as "the ledger is right", all or none.

    `seen` maps each one's id to its payout's state, as the approver's page showed it.
    """
    chosen = list(Discrepancy.objects.filter(pk__in=seen))
    if not chosen:
        raise Invalid("Tick the discrepancies that you have checked.")
    lock(Space.NAME, "reconciliation")
    requests.lock_all(discrepancy.request_id for discrepancy in chosen if discrepancy.request_id)
    for discrepancy in chosen:
        settle_discrepancy(
            discrepancy, Finding.NO_CHANGE, note=note, seen=seen[discrepancy.pk], actor=actor
        )


# Shared steps


def _approve(refunds: Sequence[RefundRequest], actor: Actor) -> list[Decision]:
    explainer = Explainer()
    if problem := next(filter(None, map(evidence.why_unpayable, refunds)), ""):
        raise Refusal(f"{problem} This request cannot be paid.")
    decisions = [
        _new_decision(refund, Verdict.APPROVED, explainer, grounds=_explain(refund, explainer))
        for refund in refunds
    ]
    _record_decisions(decisions, actor)
    _clear_or_refer(dict(zip(refunds, decisions, strict=True)), actor)
    for refund in refunds:
        if refund.state == State.AWAITING_APPROVAL:
            raise_alert(Topic.NEEDS_FINANCE, f"{refund.summary} needs a second approver")
    return decisions


def _decide_by_budget(refund: RefundRequest) -> Decision | None:
    """Bind an approval that was given in advance to this request's terms, if one covers it."""
    if not refund.offer.is_care:
        return None
    budget = budgets.covering(refund, rules.reasons_for_finance(refund))
    if budget is None or budget.decided_by is None:
        return None
    grounds = f"Approved in advance: {budget}."
    decision = _new_decision(refund, Verdict.APPROVED, Explainer(), budget=budget, grounds=grounds)
    _record_decisions([decision], Actor.of(budget.decided_by))
    return decision


def _clear_or_refer(
    decisions: Mapping[RefundRequest, Decision | None], actor: Actor, gateway: str = ""
) -> None:
    """Create and enqueue each request's payout, or refer it to Finance if a rule objects.

    This is the only place where a payout is created.
    """
    payouts = {}
    for refund, reasons in _objections(decisions).items():
        if reasons:
            requests.refer_to_finance(refund, reasons, actor=actor)
            continue
        decision, payer = decisions[refund], gateway or rules.gateway_for(refund)
        payouts[refund] = Payout(request=refund, decision=decision, gateway=payer)
        refund.is_reserved = decision is None
    if not payouts:
        return
    booking_door.give_up(*(refund.offer for refund in payouts), actor=actor)
    Payout.objects.bulk_create(payouts.values())
    requests.set_states(payouts, State.PAYING, "refund.cleared_for_payment", actor=actor)
    for payout in payouts.values():
        jobs.enqueue("approvals.pay", payout.pk)


def _objections(
    decisions: Mapping[RefundRequest, Decision | None],
) -> dict[RefundRequest, list[Reason]]:
    """Return the reasons against paying each on its decision or, if that is None, automatically."""
    approvers = rules.approvers_in_office() if any(decisions.values()) else {}
    return {
        refund: rules.reasons_to_decide_again(decision, approvers) or budgets.objections(decision)
        if decision
        else rules.reasons_for_finance(refund)
        for refund, decision in decisions.items()
    }


def _grounds(payout: Payout) -> dict[str, object]:
    """Return the limits that a payout was checked against, for its `payout.sent` event.

    `verify_audit` needs them, since policy may have changed by the time it runs.
    """
    if payout.decision:
        needed = rules.approvers_needed(payout.decision.booking_total_cents)
        return {"decision": payout.decision_id, "approvers_needed": needed}
    return {
        "line": APPROVAL_LINE.stored(),
        "caps": asdict(rules.CapTotals.allowed()),
        "day_began": rules.day_began(payout.sent_at or timezone.now()).isoformat(),
    }


def _record_decision(
    refund: RefundRequest,
    verdict: Decision.Verdict,
    actor: Actor,
    amount: Money | None = None,
    **details: object,
) -> Decision:
    decision = _new_decision(refund, verdict, Explainer(), amount, **details)
    _record_decisions([decision], actor)
    return decision


def _new_decision(
    refund: RefundRequest,
    verdict: Decision.Verdict,
    explainer: Explainer,
    amount: Money | None = None,
    **details: object,
) -> Decision:
    """Build a decision that is bound to the request's terms and the booking's revision."""
    amount = amount or refund.payable
    return Decision(
        request=refund,
        verdict=verdict,
        amount_minor=amount.minor,
        currency=amount.currency,
        payee="" if refund.current_payee == refund.payee else refund.current_payee,
        request_digest=refund.digest(),
        booking_revision=refund.booking.revision,
        booking_total_cents=explainer.total(refund).minor,
        **details,
    )


def _record_decisions(decisions: Sequence[Decision], actor: Actor) -> None:
    """Store and log decisions with one verdict, in the approver's name."""
    approver = actor.require(Role.APPROVER)
    limit = rules.approval_limit(approver).minor
    for decision in decisions:
        decision.approver = approver
    Decision.objects.bulk_create(decisions)
    logged = [
        {
            "terms": decision.request_digest,
            "decided": decision.digest(),
            "total": decision.booking_total_cents,
            "limit": limit,
            "amount": decision.amount,
            **({"together": decisions[0].pk} if len(decisions) > 1 else {}),
            **({"budget": decision.budget_id} if decision.budget_id else {}),
        }
        for decision in decisions
    ]
    kind = f"finance.{decisions[0].verdict}"
    events.record_many(kind, zip(decisions, logged, strict=True), actor=actor)
    # The checks that follow must see these decisions among each request's own.
    refunds = [decision.request for decision in decisions]
    for refund in refunds:
        refund.refresh_from_db(fields=["decisions"])
    prefetch_related_objects(refunds, "decisions")


def _explain(refund: RefundRequest, explainer: Explainer) -> str:
    """Say why a request is with Finance and how it is valued, to store with the decision."""
    return ". ".join([*explainer.reasons(refund), explainer.valuation(refund)]) + "."


def _close(refund: RefundRequest, state: RefundRequest.State, actor: Actor) -> None:
    """End a request that the desk will not pay.

    Its flights are given up, as they are on payment.
    """
    requests.recall_payout(refund, actor=actor)
    booking_door.give_up(refund.offer, actor=actor)
    holds.give_back(refund.offer.segments.all())
    requests.set_state(refund, state, f"refund.{state}", actor=actor)


def _record_found_paid(refund: RefundRequest, payout: Payout, reference: str, actor: Actor) -> None:
    """Record that a payout was paid after all.

    If its request was rejected or withdrawn, the payment still counts against the same debt.
    """
    had_ended = refund.state in RefundRequest.UNCOUNTED
    was_owed = had_ended and debts.is_standing(refund)
    results.record_paid(refund, payout, Outcome(paid=True, reference=reference), actor=actor)
    if had_ended:
        discrepancies.stop_what_is_paid_already(refund, actor=actor)
    if was_owed:
        _take_flights_back(refund, actor)


def _take_flights_back(refund: RefundRequest, actor: Actor) -> None:
    """Give up the flights that a rejection restored, since the passenger was paid for them."""
    booking_door.undo_restore(refund.offer, actor=actor)
    booking_door.give_up(refund.offer, actor=actor)
    holds.give_back(refund.offer.segments.all())


# Locks and checks


def _lock_for_decision(
    refund_id: int, verdict: Decision.Verdict = Verdict.APPROVED, *, seen: int, actor: Actor
) -> RefundRequest:
    """Lock and return a request, if this approver may approve or reject it as they saw it."""
    approver = actor.require(Role.APPROVER)
    refund = requests.get_locked(refund_id)
    which = refund.booking.locator
    if refund.state != State.AWAITING_APPROVAL:
        raise Stale(f"{which} is now {refund.get_state_display().lower()}. Nothing changed.")
    if refund.booking.revision != seen:
        raise Stale(f"{which}: The booking changed while you were looking. Check it again.")
    is_rejection, mandate = verdict == Verdict.REJECTED, Mandate(approver, [refund])
    why_not = mandate.why_cannot_reject if is_rejection else mandate.why_cannot_approve
    if problem := why_not(refund):
        raise NotAllowed(f"{which}: {problem}")
    _check_not_on_hold(refund)
    return refund


def _lock_for_settling(refund_id: int, *, seen: int, actor: Actor) -> RefundRequest:
    """Lock and return a request, if this approver may settle it as they saw it."""
    actor.require(Role.APPROVER)
    refund = requests.get_locked(refund_id)
    if refund.version != seen:
        raise Stale("This request changed while you were looking. Check it again.")
    _check_may_settle(refund, actor)
    return refund


def _lock_rejected_debt(refund_id: int, *, seen: int, actor: Actor) -> RefundRequest:
    """Lock and return a rejected request that still carries a debt."""
    refund = _lock_for_settling(refund_id, seen=seen, actor=actor)
    _check_not_on_hold(refund)
    if not refund.still_owed_minor:
        raise Stale("No debt is left from a rejection of this request. Nothing changed.")
    return refund


def _check_may_settle(refund: RefundRequest, actor: Actor) -> None:
    if problem := Mandate(actor.require(Role.APPROVER), [refund]).why_cannot_settle(refund):
        raise NotAllowed(problem)


def _check_partial_settlement(explained: list[Discrepancy], amount: Money) -> None:
    """Refuse to let a partial settlement close discrepancies about more money than it covers.

    Closing them lifts the hold, and the remainder would then be paid.
    """
    if len(explained) > 1:
        raise Invalid("Part of a request explains one discrepancy. Record each payment by itself.")
    for discrepancy in explained:
        payout = discrepancy.payout
        if payout and discrepancy.is_from_a_payer and amount.minor < payout.amount.minor:
            raise Invalid(f"{amount} does not explain a report about a payout of {payout.amount}.")


def _check_not_on_hold(refund: RefundRequest) -> None:
    if refund.is_on_hold:
        raise Refusal(f"{refund.summary} is on hold. Settle the discrepancy first.", code="on_hold")


def _check_typed(typed: str, amount: Money, but: str) -> None:
    if not typed.strip():
        raise Invalid("Type the amount to approve it.")
    if Money.parse(typed, amount.currency) != amount:
        raise Invalid(f"You typed {typed.strip()}, but {but} {amount}.")


def _check_totals(typed: Mapping[str, str], totals: Iterable[Money], but: str) -> None:
    for total in totals:
        _check_typed(typed.get(total.currency, ""), total, but)


def _require_reason(reason: str, what_for: str) -> str:
    if not reason.strip():
        raise Invalid(f"Give a reason for {what_for}.")
    return reason.strip()


def _state_in_words(refund: RefundRequest) -> str:
    has_left = refund.payouts.filter(state=Payout.State.SENT).exists()
    return "with its payer" if has_left else refund.get_state_display().lower()
