"""What a delivery says. Every attempt has the same bytes, unless words have since been erased."""

import json
import logging
from collections.abc import Sequence
from datetime import UTC
from typing import Any

from rebooking.core.models.integrations import WebhookDelivery
from rebooking.integrations.webhooks import catalogue

logger = logging.getLogger(__name__)


def write(deliveries: Sequence[WebhookDelivery]) -> dict[int, str]:
    """By delivery. One whose facts still cannot be read has none."""
    personal: dict[tuple[str, int | None], dict[str, Any]] = {}
    for name in {each.type for each in deliveries} & catalogue.TYPES.keys():
        events = [each.event for each in deliveries if each.type == name and each.event]
        for event_id, values in catalogue.TYPES[name].read_personal(events).items():
            personal[name, event_id] = values
    return {
        each.pk: json.dumps(
            as_kept(each, **personal.get((each.type, each.event_id), {})),
            sort_keys=True,
            separators=(",", ":"),
        )
        for each in deliveries
        if each.facts or _describe_again(each)
    }


def as_kept(delivery: WebhookDelivery, **more: Any) -> dict[str, Any]:
    sequence = {"sequence": delivery.sequence} if delivery.sequence else {}
    return {
        "type": delivery.type,
        "timestamp": delivery.happened_at.astimezone(UTC).isoformat().replace("+00:00", "Z"),
        "data": {**delivery.facts, **sequence, **more},
    }


def _describe_again(delivery: WebhookDelivery) -> bool:
    try:
        [(_, facts)] = catalogue.TYPES[delivery.type].describe(filter(None, [delivery.event]))
    except Exception:
        logger.exception("%s still cannot be described.", delivery)
        return False
    delivery.facts, delivery.locator = facts, facts["booking"]
    WebhookDelivery.objects.filter(pk=delivery.pk).update(facts=facts, locator=delivery.locator)
    return True
