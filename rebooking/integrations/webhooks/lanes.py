"""Order. Of a booking's waiting deliveries at an endpoint, only the first has a time it is due.

Callers hold the endpoint's lock.
"""

from collections.abc import Collection, Sequence

from django.apps import apps

from rebooking.core import bulk
from rebooking.core.models.integrations import WebhookDelivery, WebhookEndpoint, WebhookLane


def join(endpoint: WebhookEndpoint, deliveries: Sequence[WebhookDelivery]) -> None:
    """Number new deliveries, and save each at the back of its booking's lane."""
    bookings = {each.booking_id for each in deliveries if each.booking_id}
    known = list(bulk.load_among(endpoint.lanes.all(), "booking_id", bookings))
    locators = {delivery.booking_id: delivery.locator for delivery in deliveries}
    unknown = {pk: locators[pk] for pk in bookings - {lane.booking_id for lane in known}}
    used = _used_before(endpoint, set(unknown.values()))
    new = [
        bulk.new(WebhookLane, endpoint_id=endpoint.pk, booking_id=pk, sequence=used.get(locator, 0))
        for pk, locator in unknown.items()
    ]
    lanes = {lane.booking_id: lane for lane in (*known, *new)}
    busy = {each.booking_id for each in _waiting(endpoint, bookings)}
    for delivery in deliveries:
        lane = lanes[delivery.booking_id or 0]
        delivery.sequence = lane.sequence = lane.sequence + 1
        delivery.due_at = None if lane.booking_id in busy else delivery.queued_at
        busy.add(lane.booking_id)
    bulk.update(known, ["sequence"])
    bulk.insert(new)
    bulk.insert(deliveries)


def line_up(endpoint: WebhookEndpoint, bookings: Collection[int | None]) -> None:
    """Put these bookings' lanes right, after deliveries have left them or come back."""
    moved, seen = [], set()
    for delivery in _waiting(endpoint, {each for each in bookings if each}):
        is_first = delivery.booking_id not in seen
        seen.add(delivery.booking_id)
        if is_first != (delivery.due_at is not None):
            delivery.due_at = delivery.queued_at if is_first else None
            moved.append(delivery)
    bulk.update(moved, ["due_at"])


def _used_before(endpoint: WebhookEndpoint, references: Collection[str]) -> dict[str, int]:
    """By reference, the last number of the bookings that had it before.

    A receiver knows only the reference, and would take a number that it has seen for a repeat.
    """
    rows = apps.get_model("rebooking.Booking").objects.values_list("pk", "recycled_reference")
    earlier = dict(bulk.among(rows, "recycled_reference", filter(None, references)))
    lanes = bulk.load_among(endpoint.lanes.order_by("sequence"), "booking_id", earlier)
    return {earlier[lane.booking_id]: lane.sequence for lane in lanes}


def _waiting(endpoint: WebhookEndpoint, bookings: Collection[int]) -> list[WebhookDelivery]:
    # With the state in the query, a planner may choose to read the endpoint's whole backlog.
    theirs = endpoint.deliveries.filter(booking_id__in=bookings).order_by("booking_id", "sequence")
    rows = bulk.load(theirs, "id", "booking_id", "state", "queued_at", "due_at")
    return [each for each in rows if each.state == WebhookDelivery.State.WAITING]
