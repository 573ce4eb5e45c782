"""The door for money. Nothing else clears a payout or lets one go.

It opens for a named Finance approver's decision, or for an amount within the automatic limits whose
veto window has passed. Either is checked once more at the moment the payout leaves.
"""

from collections.abc import Mapping
from dataclasses import asdict

from django.db import transaction
from django.utils import timezone

from approvals import authority, caps, evidence, gateways, limits, requests
from approvals.models import AUTOMATIC_REFUND, EXTERNAL, Decision, Payout, Reason, RefundRequest
from rebooking import door as booking_door
from rebooking import money_offers, showing
from rebooking.confirming import feed
from rebooking.core import events, veto, work
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Invalid, NotAllowed, Refusal, Stale
from rebooking.core.models import Countdown, Role
from rebooking.core.money import Money
from rebooking.core.policy import APPROVAL_LINE, REFUND_VETO_WINDOW, kill_switch

State, Verdict = RefundRequest.State, Decision.Verdict
MOST_TOGETHER = 50


@transaction.atomic
def approve(refund: RefundRequest, *, typed: str, seen: int, actor: Actor) -> Decision:
    """`seen` is the revision of the booking that the approver had in front of them."""
    refund = _open_to_decide(refund.pk, seen=seen, actor=actor)
    _check_typed(typed, refund.amount, "the request is for")
    return _approve(refund, actor)


@transaction.atomic
def approve_together(seen: Mapping[int, int], *, typed: str, actor: Actor) -> list[Decision]:
    """All or none of several requests, each with its booking's revision, by typing their total."""
    if not 1 <= len(seen) <= MOST_TOGETHER:
        raise Invalid(f"Choose between 1 and {MOST_TOGETHER} requests.")
    requests.lock_all(seen)
    refunds = [_open_to_decide(pk, seen=revision, actor=actor) for pk, revision in seen.items()]
    if doubtful := next((each for each in refunds if not evidence.is_owed_in_full(each)), None):
        raise Refusal(f"{doubtful.summary} is not confirmed as owed in full. Decide it by itself.")
    if len({refund.currency for refund in refunds}) > 1:
        raise Invalid("Approve one currency at a time.")
    total = Money(sum(refund.amount_minor for refund in refunds), refunds[0].currency)
    _check_typed(typed, total, "these requests total")
    return [_approve(refund, actor) for refund in refunds]


@transaction.atomic
def reject(
    refund: RefundRequest, *, reason: str, seen: int, offer_instead: str = "", actor: Actor
) -> Decision:
    """A lower amount is never simply paid: it is a new offer, which the passenger may refuse."""
    refund = _open_to_decide(refund.pk, seen=seen, actor=actor)
    if refund.is_owed and not evidence.why_unpayable(refund):
        raise Refusal("The passenger has given up their flights for this, so it stays owed.")
    if not reason.strip():
        raise Invalid("Give a reason for rejecting it.")
    booking_door.restore(refund.offer, actor=actor)
    lower = None
    if offer_instead.strip():
        amount = Money.parse(offer_instead, refund.currency)
        lower = money_offers.offer_less(refund.offer, amount, actor=actor)
        showing.show(refund.booking, [lower], actor=actor)
    decision = _decide(refund, Verdict.REJECTED, actor, reason=reason.strip(), lower_offer=lower)
    requests.move(refund, State.REJECTED, "refund.rejected", actor=actor)
    return decision


@transaction.atomic
def retry(refund: RefundRequest, *, externally: bool = False, actor: Actor) -> None:
    """Make a new attempt at a failed payout, on the same grounds as the last.

    One that Stripe will never take can go to the airline's own system instead.
    """
    actor.require(Role.APPROVER)
    refund = requests.locked(refund.pk)
    if refund.state != State.FAILED:
        raise Stale(f"This request is now {refund.get_state_display().lower()}.")
    last = refund.payouts.latest("id")
    if externally and last.gateway != gateways.STRIPE:
        raise Refusal("Only a payout that Stripe has refused can be moved.")
    _clear_or_refer(refund, last.decision, actor, EXTERNAL if externally else "")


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
    free = Payout.free_to_leave().filter(pk=payout.pk).first()
    if free is None or kill_switch.payouts_are_paused():
        return False
    payout, free.request = free, refund
    if reasons := _objections(refund, payout.decision):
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
    """A payout that left but never arrived cannot be recalled, but it can still be held back."""
    is_stopped = payout.decision_id is None and (kill_switch.is_thrown() or feed.is_stale())
    if is_stopped or kill_switch.payouts_are_paused():
        return False
    return not evidence.why_unpayable(RefundRequest.objects.get(pk=payout.request_id))


def _open_to_decide(refund_id: int, *, seen: int, actor: Actor) -> RefundRequest:
    approver = actor.require(Role.APPROVER)
    refund = requests.locked(refund_id)
    which = refund.booking.locator
    if refund.state != State.AWAITING_APPROVAL:
        raise Stale(f"{which} is now {refund.get_state_display().lower()}. Nothing changed.")
    if refund.booking.revision != seen:
        raise Stale(f"{which}: The booking changed while you were looking. Check it again.")
    if problem := authority.why_not_theirs(refund, approver):
        raise NotAllowed(f"{which}: {problem}")
    return refund


def _check_typed(typed: str, amount: Money, but: str) -> None:
    if not typed.strip():
        raise Invalid("Type the amount to approve it.")
    if Money.parse(typed, amount.currency) != amount:
        raise Invalid(f"You typed {typed.strip()}, but {but} {amount}.")


def _approve(refund: RefundRequest, actor: Actor) -> Decision:
    if problem := evidence.why_unpayable(refund):
        raise Refusal(f"{problem} This request cannot be paid.")
    decision = _decide(refund, Verdict.APPROVED, actor)
    _clear_or_refer(refund, decision, actor)
    if refund.state == State.AWAITING_APPROVAL:
        raise_alert(Topic.NEEDS_FINANCE, f"{refund.summary} needs a second approver")
    return decision


def _decide(
    refund: RefundRequest, verdict: Decision.Verdict, actor: Actor, **details: object
) -> Decision:
    approver = actor.require(Role.APPROVER)
    total = authority.booking_total(refund.booking).minor
    decision = refund.decisions.create(
        approver=approver,
        verdict=verdict,
        amount_minor=refund.amount_minor,
        currency=refund.currency,
        request_digest=refund.digest(),
        booking_revision=refund.booking.revision,
        booking_total_cents=total,
        **details,
    )
    limit = authority.limit_of(approver).minor
    events.record(
        f"finance.{verdict}", decision, actor=actor, terms=refund.digest(), total=total, limit=limit
    )
    return decision


def _objections(refund: RefundRequest, decision: Decision | None) -> list[Reason]:
    if decision is None:
        return limits.reasons_for_finance(refund)
    return limits.reasons_to_decide_again(decision)


def _clear_or_refer(
    refund: RefundRequest, decision: Decision | None, actor: Actor, gateway: str = ""
) -> None:
    if reasons := _objections(refund, decision):
        requests.refer_to_finance(refund, reasons, actor=actor)
        return
    booking_door.give_up(refund.offer, actor=actor)
    payout = refund.payouts.create(decision=decision, gateway=gateway or gateways.route(refund))
    refund.is_reserved = decision is None
    requests.move(refund, State.PAYING, "refund.cleared_for_payment", actor=actor)
    work.ring("approvals.pay", payout.pk)


def _grounds(payout: Payout) -> dict[str, object]:
    """What it was judged against, for `verify_audit` to check once policy has moved on."""
    if payout.decision:
        needed = limits.approvers_needed(payout.decision.booking_total_cents)
        return {"decision": payout.decision_id, "approvers_needed": needed}
    return {
        "line": APPROVAL_LINE.stored(),
        "caps": asdict(caps.Totals.allowed()),
        "day_began": caps.day_began(payout.sent_at or timezone.now()).isoformat(),
    }
