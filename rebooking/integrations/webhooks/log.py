"""What an admin does with the delivery log, and how long it is kept."""

import secrets
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from rebooking.core import bulk, events
from rebooking.core.actors import Actor
from rebooking.core.errors import Refusal, Stale
from rebooking.core.models.integrations import TEST, WebhookDelivery, WebhookEndpoint
from rebooking.integrations.webhooks import endpoints, lanes, outcomes

State = WebhookDelivery.State

KEPT_FOR = timedelta(days=30)
_BATCH = 2_000


@transaction.atomic
def send_test(endpoint: WebhookEndpoint, *, actor: Actor) -> WebhookDelivery:
    """It goes ahead of any backlog, and is tried once."""
    endpoint, now = endpoints.locked(endpoint, actor), timezone.now()
    if endpoint.pause:
        raise Refusal("This endpoint is paused. Resume it first.")
    endpoint.rests_until = now
    endpoint.save(update_fields=["rests_until"])
    endpoints.wake(endpoint)
    events.record("webhook_endpoint.tested", endpoint, actor=actor)
    return endpoint.deliveries.create(
        key=f"msg_{secrets.token_hex(16)}",
        type=TEST,
        happened_at=now,
        facts={"endpoint": endpoint.name},
        due_at=endpoint.added_at,
    )


def replay_one(delivery: WebhookDelivery, *, actor: Actor) -> None:
    if not _replay(delivery.endpoint, WebhookDelivery.objects.filter(pk=delivery.pk), actor):
        raise Stale("Only a webhook that was delivered or given up can be replayed.")


def replay_failed(endpoint: WebhookEndpoint, *, actor: Actor) -> int:
    return _replay(endpoint, endpoint.deliveries.filter(state=State.FAILED), actor)


def replay_since(endpoint: WebhookEndpoint, since: datetime, *, actor: Actor) -> int:
    return _replay(endpoint, endpoint.deliveries.filter(happened_at__gte=since), actor)


@transaction.atomic
def give_up(delivery: WebhookDelivery, *, actor: Actor) -> None:
    """So that the later webhooks of its booking can go."""
    endpoint = endpoints.locked(delivery.endpoint, actor)
    delivery.refresh_from_db()
    if delivery.state != State.WAITING:
        raise Stale("This webhook is no longer waiting, so nothing changed.")
    outcomes.settle(delivery, State.FAILED)
    delivery.save(update_fields=["state", "due_at", "settled_at"])
    lanes.line_up(endpoint, [delivery.booking_id])
    endpoints.wake(endpoint)
    events.record("webhook.given_up", endpoint, actor=actor, webhook=delivery.key)


def prune() -> None:
    """What still waits is never dropped."""
    old = WebhookDelivery.objects.filter(settled_at__lt=timezone.now() - KEPT_FOR)
    if ids := list(old.values_list("pk", flat=True)[:_BATCH]):
        old.filter(pk__in=ids).delete()


def _replay(endpoint: WebhookEndpoint, chosen: QuerySet[WebhookDelivery], actor: Actor) -> int:
    """Back into their lanes, as they were numbered. In batches, so no lock is held for long."""
    endpoints.require_admin(actor)
    settled = chosen.exclude(state=State.WAITING).exclude(type=TEST)
    found, count = list(settled.order_by("id").values_list("pk", "booking_id")), 0
    for batch in bulk.batches(found, _BATCH):
        with transaction.atomic():
            endpoints.locked(endpoint, actor)
            replayed = settled.filter(pk__in=[pk for pk, _ in batch]).update(
                state=State.WAITING,
                queued_at=timezone.now(),
                tries=0,
                failing_since=None,
                settled_at=None,
            )
            lanes.line_up(endpoint, [booking for _, booking in batch])
            endpoints.wake(endpoint)
            events.record("webhooks.replayed", endpoint, actor=actor, count=replayed)
        count += replayed
    return count
