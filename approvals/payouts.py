"""Carrying cleared payouts to whatever pays them, and writing down what happened."""

import logging
from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from approvals import door, requests
from approvals.gateways import GATEWAYS
from approvals.gateways.base import Outcome, Pending, Unknown
from approvals.models import EXTERNAL, GatewayEvent, Payout, Reason, RefundRequest
from rebooking import holds
from rebooking.core import events, work
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Stale

logger = logging.getLogger(__name__)

LEASE = timedelta(minutes=2)
LONGEST_WAIT = timedelta(hours=1)
MOST_COLLECTED = 100
_SHORTEST_WAIT = timedelta(seconds=2)
_WHILE_HELD = timedelta(seconds=10)


def pay(payout_id: int) -> None:
    """Send a cleared payout or, if it has been sent before, find out first what became of it."""
    payout = work.lease(Payout, payout_id, length=LEASE)
    if payout is None:
        return
    if payout.gateway == EXTERNAL:
        work.finish(payout)
        return
    try:
        answer = _send_or_look_up(payout)
    except Unknown as doubt:
        logger.warning("The outcome of payout %s is unknown: %s", payout.pk, doubt)
        work.postpone(payout, _backoff(payout))
        return
    take_note(payout, answer)
    work.postpone(payout, _backoff(payout) if answer else _WHILE_HELD)  # Unless it is settled.


def hear(event_id: int) -> None:
    """Webhooks repeat and arrive out of order, so one is only a reason to look."""
    event = work.lease(GatewayEvent, event_id, length=LEASE)
    if event is None:
        return
    try:
        take_note(event.payout, GATEWAYS[event.payout.gateway].look_up(event.payout))
    except Unknown:
        work.postpone(event, work.backoff(event))
    else:
        work.finish(event)


def take_note(payout: Payout, answer: Outcome | Pending | None) -> None:
    if isinstance(answer, Pending):
        Payout.objects.filter(pk=payout.pk, reference="").update(reference=answer.reference)
    elif answer:
        with suppress(Stale):  # A later answer got here first.
            settle(payout, answer, actor=DESK)


@transaction.atomic
def collect(*, most: int = MOST_COLLECTED, actor: Actor) -> list[Payout]:
    """Hand cleared payouts to the airline's own system, each of them once."""
    batch = list(Payout.ready_to_collect()[:most])
    requests.lock_all(payout.request_id for payout in batch)
    sent = [payout.pk for payout in batch if door.let_go(payout, actor=actor)]
    return list(Payout.objects.filter(pk__in=sent).select_related("request__booking"))


@transaction.atomic
def settle(payout: Payout, outcome: Outcome, *, actor: Actor) -> Payout:
    """Record a result. Hearing the same one again changes nothing; a paid one may still fail."""
    refund = requests.locked(payout.request_id)
    payout = refund.payouts.get(pk=payout.pk)
    state = Payout.State.PAID if outcome.paid else Payout.State.FAILED
    if payout.state == state:
        return payout
    if payout.state not in (Payout.State.SENT, Payout.State.PAID):
        raise Stale(f"This payout is {payout.state}, so it cannot become {state}.")
    payout.state, payout.wake_at, payout.settled_at = state, None, timezone.now()
    payout.reference, payout.failure = outcome.reference or payout.reference, outcome.failure
    payout.save(update_fields=["state", "wake_at", "settled_at", "reference", "failure"])
    events.record(f"payout.{state}", payout, actor=actor)
    holds.give_back(refund.offer.segments.all())
    if outcome.paid:
        requests.move(refund, RefundRequest.State.PAID, "refund.paid", actor=actor)
    else:
        requests.move(refund, RefundRequest.State.FAILED, "refund.still_owed", actor=actor)
        raise_alert(Topic.FAILED_PAYOUT, refund.summary)
    return payout


def ring_forgotten() -> None:
    work.ring_forgotten(Payout, "approvals.pay")
    work.ring_forgotten(GatewayEvent, "approvals.hear")


def _send_or_look_up(payout: Payout) -> Outcome | Pending | None:
    """None if the door held it back."""
    gateway = GATEWAYS[payout.gateway]
    if payout.state == Payout.State.CLEARED:
        if not door.let_go(payout, actor=DESK):
            return None
        # It may have left once already, longer ago than the gateway remembers its key.
        earlier = gateway.look_up(payout) if Reason.RESTORED in payout.request.reasons else None
        return earlier or gateway.pay(payout)
    if earlier := gateway.look_up(payout):
        return earlier
    return gateway.pay(payout) if door.may_send_again(payout) else None


def _backoff(payout: Payout) -> timedelta:
    """As long again as it has been out. Counting tries would count those during a pause too."""
    out_for = timezone.now() - payout.sent_at if payout.sent_at else timedelta()
    return min(max(out_for, _SHORTEST_WAIT), LONGEST_WAIT)
