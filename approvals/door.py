"""The door for money. Nothing else clears a payout or lets one go.

It opens for a named Finance approver's decision, or for an amount within the automatic limits whose
veto window has passed. Either is checked once more at the moment the payout leaves.
"""

from django.conf import settings
from django.db import transaction

from approvals import limits, requests
from approvals.models import AUTOMATIC_REFUND, Decision, Payout, Reason, RefundRequest
from rebooking import door as booking_door
from rebooking.core import events, veto, work
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic
from rebooking.core.errors import Invalid, NotAllowed, Refusal, Stale
from rebooking.core.models import Countdown, Role, Staff
from rebooking.core.money import Money
from rebooking.core.policy import REFUND_VETO_WINDOW

State = RefundRequest.State


@transaction.atomic
def approve(refund: RefundRequest, *, typed: str, seen: int, actor: Actor) -> Decision:
    """`seen` is the revision of the booking that the approver had in front of them."""
    refund, approver = _open_to_decide(refund, seen=seen, actor=actor)
    if problem := limits.why_unpayable(refund):
        raise Refusal(f"{problem} This request cannot be paid.")
    if not typed.strip():
        raise Invalid("Type the amount to approve it.")
    if Money.parse(typed, refund.currency) != refund.amount:
        raise Invalid(f"You typed {typed.strip()}, but the request is for {refund.amount}.")
    decision = _decide(refund, Decision.Verdict.APPROVED, approver, actor)
    _clear(refund, decision, actor)
    return decision


@transaction.atomic
def reject(refund: RefundRequest, *, reason: str, seen: int, actor: Actor) -> Decision:
    refund, approver = _open_to_decide(refund, seen=seen, actor=actor)
    if refund.is_owed and not limits.why_unpayable(refund):
        raise Refusal("The passenger has given up their flights for this, so it stays owed.")
    if not reason.strip():
        raise Invalid("Give a reason for rejecting it.")
    decision = _decide(refund, Decision.Verdict.REJECTED, approver, actor, reason.strip())
    booking_door.restore(refund.offer, actor=actor)
    requests.move(refund, State.REJECTED, "refund.rejected", actor=actor)
    return decision


@transaction.atomic
def retry(refund: RefundRequest, *, actor: Actor) -> None:
    """Make a new attempt at a failed payout, on the same grounds as the last."""
    actor.require(Role.APPROVER)
    refund = requests.locked(refund.pk)
    if refund.state != State.FAILED:
        raise Stale(f"This request is now {refund.get_state_display().lower()}.")
    _clear_or_refer(refund, refund.payouts.latest("id").decision, actor)


class AutomaticRefund(veto.Use):
    name = AUTOMATIC_REFUND
    window = REFUND_VETO_WINDOW
    topic = Topic.AUTOMATIC_REFUND
    veto_means = "Finance decides it instead."

    def lock(self, countdown: Countdown) -> None:
        requests.locked(countdown.subject_id)

    def go_ahead(self, countdown: Countdown) -> None:
        _clear_or_refer(requests.locked(countdown.subject_id), None, DESK)

    def stop(self, countdown: Countdown, *, actor: Actor) -> None:
        refund = requests.locked(countdown.subject_id)
        requests.refer_to_finance(refund, [Reason.VETOED], actor=actor)


@transaction.atomic
def let_go(payout: Payout, *, actor: Actor) -> bool:
    """The point of no return. True, once only, if the payout may now be given to its gateway."""
    refund = requests.locked(payout.request_id)
    payout = refund.payouts.get(pk=payout.pk)
    if payout.state != Payout.State.CLEARED:
        return False
    if reasons := _objections(refund, payout.decision):
        requests.refer_to_finance(refund, reasons, actor=DESK)
        return False
    payout.state = Payout.State.SENT
    payout.save(update_fields=["state"])
    events.record("payout.sent", payout, actor=actor)
    return True


def _open_to_decide(
    refund: RefundRequest, *, seen: int, actor: Actor
) -> tuple[RefundRequest, Staff]:
    approver = actor.require(Role.APPROVER)
    refund = requests.locked(refund.pk)
    if refund.state != State.AWAITING_APPROVAL:
        raise Stale(f"This request is now {refund.get_state_display().lower()}. Nothing changed.")
    if refund.booking.revision != seen:
        raise Stale("The booking changed while you were looking. Check it again before deciding.")
    if problem := limits.why_not_theirs(refund, approver):
        raise NotAllowed(problem)
    return refund, approver


def _decide(
    refund: RefundRequest,
    verdict: Decision.Verdict,
    approver: Staff,
    actor: Actor,
    reason: str = "",
) -> Decision:
    decision = refund.decisions.create(
        approver=approver,
        verdict=verdict,
        reason=reason,
        amount_minor=refund.amount_minor,
        currency=refund.currency,
        request_digest=refund.digest(),
        booking_revision=refund.booking.revision,
    )
    events.record(f"finance.{verdict}", decision, actor=actor)
    return decision


def _objections(refund: RefundRequest, decision: Decision | None) -> list[Reason]:
    if decision is None:
        return limits.reasons_for_finance(refund)
    return limits.reasons_to_decide_again(decision)


def _clear_or_refer(refund: RefundRequest, decision: Decision | None, actor: Actor) -> None:
    if reasons := _objections(refund, decision):
        requests.refer_to_finance(refund, reasons, actor=actor)
    else:
        _clear(refund, decision, actor)


def _clear(refund: RefundRequest, decision: Decision | None, actor: Actor) -> None:
    booking_door.give_up(refund.offer, actor=actor)
    payout = refund.payouts.create(decision=decision, gateway=settings.DESK_PAYMENTS)
    requests.move(refund, State.PAYING, "refund.cleared_for_payment", actor=actor)
    work.ring("approvals.pay", payout.pk)
