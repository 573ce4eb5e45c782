"""A request's life short of the door: opened, referred to Finance, or withdrawn."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction

from approvals import limits, rates, signals
from approvals.models import AUTOMATIC_REFUND, Payout, Reason, RefundRequest
from rebooking import door as booking_door
from rebooking.core import events, veto, work
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Stale
from rebooking.core.money import USD
from rebooking.core.policy import KILL_SWITCH
from rebooking.models import Booking, Offer

State = RefundRequest.State


def locked(refund_id: int) -> RefundRequest:
    """Take the booking's lock, then read the request as it now is."""
    booking_id = RefundRequest.objects.values_list("booking", flat=True).get(pk=refund_id)
    return Booking.lock(booking_id).refund_requests.get(pk=refund_id)


def open_for_accepted_offer(*, offer: Offer, actor: Actor, **_: Any) -> None:
    if offer.kind == Offer.Kind.ITINERARY:
        return
    booking, amount = offer.booking, offer.amount
    rate = rates.fresh(amount.currency)
    converted = rates.in_dollars(amount, rate.dollars_per_unit).minor if rate else None
    refund = booking.refund_requests.create(
        offer=offer,
        payee=booking.payment_reference or f"booking {booking.locator}",
        amount_minor=amount.minor,
        currency=amount.currency,
        usd_cents=amount.minor if amount.currency == USD else converted,
        rate=rate,
        booking_revision=booking.revision,
        state=State.IN_VETO_WINDOW,
    )
    events.record("refund.requested", refund, actor=actor, usd_cents=refund.usd_cents)
    if reasons := limits.reasons_for_finance(refund):
        refer_to_finance(refund, reasons, actor=DESK)
    else:
        summary = f"{refund} on {booking.locator}"
        veto.start(AUTOMATIC_REFUND, refund.pk, summary=summary, booking_id=booking.pk, actor=DESK)
        signals.refund_changed.send(RefundRequest, refund=refund, actor=actor)


def refer_to_finance(refund: RefundRequest, reasons: Iterable[Reason], *, actor: Actor) -> None:
    """From here only a decision pays it. The caller holds the lock, and no money is in flight."""
    veto.cancel(AUTOMATIC_REFUND, refund.pk, actor=actor)
    for payout in refund.payouts.filter(state=Payout.State.CLEARED):
        payout.state, payout.wake_at = Payout.State.RECALLED, None
        payout.save(update_fields=["state", "wake_at"])
        events.record("payout.recalled", payout, actor=actor)
        if not refund.is_owed:
            booking_door.refreeze(refund.offer, actor=actor)
    refund.reasons = list(dict.fromkeys([*refund.reasons, *reasons]))
    refund.save(update_fields=["reasons"])
    if refund.state != State.AWAITING_APPROVAL:
        move(refund, State.AWAITING_APPROVAL, "refund.sent_to_finance", actor=actor)
        raise_alert(Topic.NEEDS_FINANCE, f"{refund} on {refund.booking.locator}")


@transaction.atomic
def withdraw(refund: RefundRequest, *, actor: Actor) -> RefundRequest:
    refund = locked(refund.pk)
    if refund.state == State.WITHDRAWN:
        return refund
    if not refund.can_be_withdrawn:
        raise Stale("This request has gone too far to be withdrawn.")
    veto.cancel(AUTOMATIC_REFUND, refund.pk, actor=actor)
    booking_door.restore(refund.offer, actor=actor)
    move(refund, State.WITHDRAWN, "refund.withdrawn", actor=actor)
    return refund


def refer_after_booking_change(*, booking: Booking, **_: Any) -> None:
    for refund in booking.refund_requests.all():
        if refund.state in RefundRequest.WAITING or _is_only_cleared(refund):
            refer_to_finance(refund, [Reason.BOOKING_CHANGED], actor=DESK)


def divert_if_killed() -> None:
    """The door would stop these anyway. This puts them before Finance now rather than then."""
    if KILL_SWITCH.get():
        waiting = RefundRequest.objects.filter(state=State.IN_VETO_WINDOW)
        cleared = Payout.objects.filter(state=Payout.State.CLEARED, decision=None)
        work.each(waiting.values_list("pk", flat=True)[: work.BATCH], _divert)
        work.each(cleared.values_list("request", flat=True)[: work.BATCH], _divert)


def move(refund: RefundRequest, state: RefundRequest.State, event: str, *, actor: Actor) -> None:
    refund.state = state
    refund.save(update_fields=["state"])
    events.record(event, refund, actor=actor, reasons=refund.reasons)
    signals.refund_changed.send(RefundRequest, refund=refund, actor=actor)


@transaction.atomic
def _divert(refund_id: int) -> None:
    refund = locked(refund_id)
    undecided = refund.payouts.filter(state=Payout.State.CLEARED, decision=None)
    if refund.state == State.IN_VETO_WINDOW or undecided.exists():
        refer_to_finance(refund, [Reason.KILL_SWITCH], actor=DESK)


def _is_only_cleared(refund: RefundRequest) -> bool:
    return refund.payouts.filter(state=Payout.State.CLEARED).exists()
