"""Carrying cleared payouts to whatever pays them, and writing down what happened."""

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
_SHORTEST_WAIT = timedelta(seconds=2)
_WHILE_HELD = timedelta(seconds=10)


def pay(payout_id: int) -> None:
    """Send a cleared payout or, if it has been sent before, find out first what became of it."""
    payout = jobs.lease(Payout, payout_id, length=LEASE)
    if payout is None:
        return
    try:
        if payout.gateway == EXTERNAL:
            _check_before_handing_over(payout)
            jobs.finish(payout)
            return
        answer = _send_or_look_up(payout)
    except OutcomeUnknown as doubt:
        logger.warning("The outcome of payout %s is unknown: %s", payout.pk, doubt)
        jobs.postpone(payout, _backoff(payout))
        return
    record_answer(payout, answer)
    jobs.postpone(payout, _backoff(payout) if answer else _WHILE_HELD)  # Unless it is settled.


def process_gateway_event(event_id: int) -> None:
    """Webhooks repeat and arrive out of order, so one is only a reason to look."""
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
    """Record a gateway's answer. `payout` is as it was before the gateway was asked."""
    if answer is None:
        return
    with transaction.atomic():
        now = requests.get_locked(payout.request_id).payouts.get(pk=payout.pk)
        has_failed = now.state == Payout.State.FAILED
        if has_failed and payout.state != now.state and answer.reference == now.reference:
            return  # A later answer about the same refund got here first.
        if isinstance(answer, Outcome):
            settle(now, answer, actor=DESK)
        elif has_failed:  # Yet the money is on its way.
            settle(now, Outcome(paid=True, reference=answer.reference), actor=DESK)
        elif not now.reference:
            now.reference = answer.reference
            now.save(update_fields=["reference"])
            discrepancies.close_answered(now)


@transaction.atomic
def collect(*, most: int = MAX_COLLECTED, actor: Actor) -> list[Payout]:
    """Hand cleared payouts to the airline's own system, each of them once."""
    batch = list(Payout.ready_to_collect()[:most])
    requests.lock_all(payout.request_id for payout in batch)
    sent = [payout.pk for payout in batch if door.let_go(payout, actor=actor)]
    return list(Payout.in_full().filter(pk__in=sent))


@transaction.atomic
def settle(payout: Payout, outcome: Outcome, *, actor: Actor) -> Payout:
    """Record a reported result. One that contradicts the ledger is held for Finance to settle.

    A paid payout may still fail, since banks return money. But the desk cannot tell the airline's
    report of a return from an old report sent late, so Finance confirms it before any retry.
    """
    refund = requests.get_locked(payout.request_id)
    payout = refund.payouts.get(pk=payout.pk)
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
    jobs.requeue_overdue(Payout, "approvals.pay")
    jobs.requeue_overdue(GatewayEvent, "approvals.hear")


def _send_or_look_up(payout: Payout) -> Outcome | Pending | None:
    """None if the door held it back."""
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
    """After Stripe has refused a refund, someone may well have made it in Stripe's dashboard."""
    was_stripes = payout.request.payouts.filter(gateway=STRIPE).exists()
    if (
        was_stripes
        and is_stripe_payment(payout.payee)
        and (conflicts := Stripe().conflicts(payout))
    ):
        with transaction.atomic():
            discrepancies.record_conflicts(requests.get_locked(payout.request_id), conflicts)


def _backoff(payout: Payout) -> timedelta:
    """As long again as it has been out. Counting tries would count those during a pause too."""
    out_for = timezone.now() - payout.sent_at if payout.sent_at else timedelta()
    return min(max(out_for, _SHORTEST_WAIT), MAX_BACKOFF)
