"""Turning the sealed event log into deliveries."""

import hashlib
import logging
from collections.abc import Iterator
from typing import Any

from django.db import transaction

from rebooking.core import bulk, sealed
from rebooking.core.models import Event
from rebooking.core.models.integrations import WebhookDelivery, WebhookEndpoint
from rebooking.integrations.webhooks import catalogue, lanes

logger = logging.getLogger(__name__)

_MOST_READ = 20_000
_MOST_TAKEN = 500


def read_on(endpoint: WebhookEndpoint) -> bool:
    """Queue the next stretch of the log for the endpoint, and say whether there was any."""
    start = endpoint.position
    end = min(sealed.head(), start + _MOST_READ)
    if end <= start:
        return False
    types = [catalogue.TYPES[name] for name in endpoint.types if name in catalogue.TYPES]
    kinds = {kind for each in types for kind in each.kinds}
    stretch = sealed.after(start).filter(position__lte=end, kind__in=kinds)
    events = list(bulk.load(stretch.exclude(booking_id=None)[:_MOST_TAKEN]))
    if len(events) == _MOST_TAKEN:
        end = events[-1].position or 0
    told = [
        (event.position, _delivery(endpoint, kind, event, facts))
        for kind in types
        for event, facts in _describe(kind, [each for each in events if each.kind in kind.kinds])
    ]
    with transaction.atomic():
        if _move_on(endpoint, end) and told:
            lanes.join(endpoint, [each for _, each in sorted(told, key=lambda pair: pair[0] or 0)])
    return True


def _move_on(endpoint: WebhookEndpoint, end: int) -> bool:
    """False if someone else has read this stretch meanwhile."""
    unmoved = WebhookEndpoint.objects.filter(pk=endpoint.pk, position=endpoint.position)
    return bool(unmoved.update(position=end))


def _describe(kind: catalogue.Type, events: list[Event]) -> Iterator[tuple[Event, dict[str, Any]]]:
    """An event that cannot be described takes its place with no facts, and holds up no other."""
    try:
        yield from list(kind.describe(events))
    except Exception:
        if len(events) > 1:
            for event in events:
                yield from _describe(kind, [event])
        else:
            logger.exception("Event %s could not be described as %s.", events[0].pk, kind.name)
            yield events[0], {}


def _delivery(
    endpoint: WebhookEndpoint, kind: catalogue.Type, event: Event, facts: dict[str, Any]
) -> WebhookDelivery:
    # Not random, so that it is the same if a restored database reads the event again.
    unique = f"{endpoint.pk} {kind.name} {event.pk} {event.digest}"
    return bulk.new(
        WebhookDelivery,
        endpoint_id=endpoint.pk,
        key=f"msg_{hashlib.sha256(unique.encode()).hexdigest()[:32]}",
        type=kind.name,
        event_id=event.pk,
        happened_at=event.at,
        booking_id=event.booking_id,
        locator=facts.get("booking", ""),
        facts=facts,
    )
