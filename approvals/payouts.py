"""Carrying cleared payouts to whatever pays them, and writing down what happened."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from approvals import door, requests
from approvals.gateways import EXTERNAL, GATEWAYS, Outcome
from approvals.models import Payout, RefundRequest
from rebooking import holds
from rebooking.core import events, work
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Stale

LEASE = timedelta(minutes=2)
MOST_COLLECTED = 100


def pay(payout_id: int) -> None:
    """If the gateway raises, the lease runs out and the same key is sent again."""
    payout = work.lease(Payout, payout_id, length=LEASE)
    if payout is None:
        return
    if payout.gateway == EXTERNAL:
        work.still_leased(payout).update(wake_at=None)
    elif payout.state == Payout.State.SENT or door.let_go(payout, actor=DESK):
        settle(payout, GATEWAYS[payout.gateway].pay(payout), actor=DESK)


def collect(*, actor: Actor) -> list[Payout]:
    """Hand cleared payouts to the airline's own system, each of them once."""
    cleared = Payout.objects.filter(state=Payout.State.CLEARED, gateway=EXTERNAL)
    # In the order of their locks, for when the caller has a transaction open.
    batch = sorted(cleared[:MOST_COLLECTED], key=lambda payout: payout.booking_id)
    sent = [payout.pk for payout in batch if door.let_go(payout, actor=actor)]
    return list(Payout.objects.filter(pk__in=sent))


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
        raise_alert(Topic.FAILED_PAYOUT, f"{refund} on {refund.booking.locator}")
    return payout


def ring_forgotten() -> None:
    work.ring_forgotten(Payout, "approvals.pay")
