"""Send cleared payouts to their gateways, and record the answers.

Each payout passes `door.let_go` first. No transaction is open during a call to a gateway.
"""

import logging
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from approvals import discrepancies, door, requests, results
from approvals.gateways import GATEWAYS, OutcomeUnknown, Pending, Stripe
from approvals.models import EXTERNAL, STRIPE, GatewayEvent, Payout
from approvals.results import Effect, Outcome
from approvals.rules import is_stripe_payment
from rebooking.core import jobs
from rebooking.core.actors import DESK, Actor
from rebooking.core.errors import Stale

logger = logging.getLogger(__name__)

LEASE = timedelta(minutes=2)
MAX_BACKOFF = timedelta(hours=1)
MAX_COLLECTED = 100
_MIN_BACKOFF = timedelta(seconds=2)
_RETRY_WHILE_HELD = timedelta(seconds=10)


def pay(payout_id: int) -> None:
    """Send a cleared payout or, if it was sent before, look up its result. Safe to run twice.

    An `external` payout is not sent from here: it waits for `collect`.
    """
    payout = jobs.lease(Payout, payout_id, length=LEASE)
    if payout is None:
        return
    try:
        if payout.gateway == EXTERNAL:
            _check_before_handing_over(payout)
            jobs.finish(payout)
            return
        answer = _send_or_look_up(payout)
    except OutcomeUnknown as error:
        logger.warning("The outcome of payout %s is unknown: %s", payout.pk, error)
        jobs.postpone(payout, _backoff(payout))
        return
    record_answer(payout, answer)
    # This does nothing if the payout has been settled.
    jobs.postpone(payout, _backoff(payout) if answer else _RETRY_WHILE_HELD)


def process_gateway_event(event_id: int) -> None:
    """Look up the payout that a webhook was about, and record its result.

    The webhook's own content is not used, since webhooks repeat and arrive out of order.
    """
    event = jobs.lease(GatewayEvent, event_id, length=LEASE)
    if event is None:
        return
    try:
        record_answer(event.payout, GATEWAYS[event.payout.gateway].look_up(event.payout))
    except OutcomeUnknown:
        jobs.postpone(event, jobs.backoff(event))
    else:
        jobs.finish(event)


def record_answer(payout: Payout, answer: Outcome | Pending | None) -> None:
    """Record a gateway's answer. `payout` is the row as it was before the gateway was asked."""
    if answer is None:
        return
    with transaction.atomic():
        current = _get_locked(payout)
        has_failed = current.state == Payout.State.FAILED
        if has_failed and payout.state != current.state and answer.reference == current.reference:
            return  # A newer answer about the same refund was recorded first.
        if isinstance(answer, Outcome):
            _settle(current, answer, actor=DESK)
        elif has_failed:  # Pending after all, so the money is on its way.
            _settle(current, Outcome(paid=True, reference=answer.reference), actor=DESK)
        elif not current.reference:
            current.reference = answer.reference
            current.save(update_fields=["reference"])
            discrepancies.close_answered(current)


@transaction.atomic
def collect(*, most: int = MAX_COLLECTED, actor: Actor) -> list[Payout]:
    """Hand cleared payouts over to the airline's own system, each only once."""
    batch = list(Payout.ready_to_collect()[:most])
    requests.lock_all(payout.request_id for payout in batch)
    sent = [payout.pk for payout in batch if door.let_go(payout, actor=actor)]
    return list(Payout.in_full().filter(pk__in=sent))


@transaction.atomic
def settle(payout: Payout, outcome: Outcome, *, actor: Actor) -> Payout:
    """Record a payout's reported result. One that contradicts the ledger opens a discrepancy.

    A paid payout can still fail, since banks return money. The desk cannot tell the airline's
    report of a return from an old report sent late, so Finance must confirm it before any retry.
    """
    return _settle(_get_locked(payout), outcome, actor=actor)


def _get_locked(payout: Payout) -> Payout:
    """Take the booking's lock, then read the payout and its request afresh."""
    return requests.get_locked(payout.request_id).payouts.get(pk=payout.pk)


def _settle(payout: Payout, outcome: Outcome, *, actor: Actor) -> Payout:
    refund = payout.request
    if payout.state in (Payout.State.CLEARED, Payout.State.RECALLED) and not outcome.paid:
        raise Stale(f"This payout is {payout.state}, so it cannot become failed.")
    effect = results.effect_of(payout, outcome)
    if effect == Effect.CONTRADICTS or (effect == Effect.RETURNED and payout.gateway == EXTERNAL):
        discrepancies.record_result(
            refund, payout, paid=outcome.paid, reference=outcome.reference, actor=actor
        )
    if effect == Effect.PAID:
        results.record_paid(refund, payout, outcome, actor=actor)
    elif effect in (Effect.FAILED, Effect.RETURNED):
        results.record_failed(refund, payout, outcome, actor=actor)
    elif effect == Effect.NEW_REFERENCE:
        results.record_reference(payout, outcome.reference, actor=actor)
    return payout


def requeue_overdue() -> None:
    """Enqueue payouts and gateway events that are due again, or whose message was lost."""
    jobs.requeue_overdue(Payout, "approvals.pay")
    jobs.requeue_overdue(GatewayEvent, "approvals.hear")


def _send_or_look_up(payout: Payout) -> Outcome | Pending | None:
    """Return the gateway's answer, or None if the door held the payout back."""
    gateway = GATEWAYS[payout.gateway]
    if payout.state == Payout.State.CLEARED:
        return gateway.pay(payout) if door.let_go(payout, actor=DESK) else None
    answer = gateway.look_up(payout)
    try:
        if answer is None and door.may_send_again(payout):
            answer = gateway.pay(payout)
    finally:
        if answer is None and payout.gateway == STRIPE:
            discrepancies.record_no_answer(payout)
    return answer


def _check_before_handing_over(payout: Payout) -> None:
    """Before an external payout is collected, check for an unexplained refund at Stripe.

    If Stripe refused an earlier attempt, someone may have made the refund in its dashboard.
    """
    was_stripes = payout.request.payouts.filter(gateway=STRIPE).exists()
    if (
        was_stripes
        and is_stripe_payment(payout.payee)
        and (conflicts := Stripe().conflicts(payout))
    ):
        with transaction.atomic():
            discrepancies.record_conflicts(requests.get_locked(payout.request_id), conflicts)


def _backoff(payout: Payout) -> timedelta:
    """Back off for as long as the payout has been pending, from 2 s to 1 h.

    Counting attempts instead would also count those made while payouts were paused.
    """
    pending_for = timezone.now() - payout.sent_at if payout.sent_at else timedelta()
    return min(max(pending_for, _MIN_BACKOFF), MAX_BACKOFF)
