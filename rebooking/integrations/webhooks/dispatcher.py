"""Delivering an endpoint's webhooks.

One courier at a time holds an endpoint's lease. It runs in a thread of its own, outside the
worker's pool, so a slow endpoint holds up no payout, no deadline and no other endpoint.
"""

# MERGED: Turning the sealed event log into deliveries.

# MERGED: Order. Of a booking's waiting deliveries at an endpoint, only the first has a time it is
# MERGED: due. Callers hold the endpoint's lock.

# MERGED: What an answer means, for its delivery and for the endpoint as a whole.

import hashlib
import logging
import random
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from datetime import timedelta
from http import HTTPStatus
from typing import Any

from django.apps import apps
from django.db import connection, transaction
from django.db.models import Q, Subquery
from django.utils import timezone

from rebooking.core import bulk, chain, events, jobs
from rebooking.core.actors import DESK
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.models import Event
from rebooking.core.models.integrations import WebhookDelivery, WebhookEndpoint, WebhookLane
from rebooking.integrations.webhooks import catalogue, transport
from rebooking.integrations.webhooks.transport import Answer

logger = logging.getLogger(__name__)

TASK = "core.deliver_webhooks"
MAX_IN_FLIGHT = 8
_LEASE = timedelta(
    seconds=2 * transport.TIMEOUT_SECONDS
)  # So no call outlasts the lease that it began in.
_LOOK_AGAIN_AFTER = timedelta(minutes=1)
_TICK_SECONDS = 0.5
_GATHER_SECONDS = 0.02
_LINGER_SECONDS = 5


_MAX_EVENTS_READ = 20_000
_MAX_EVENTS_QUEUED = 500


State = WebhookDelivery.State

GIVE_UP_AFTER = timedelta(days=3)
_WAITS = [timedelta(seconds=each) for each in (5, 30, 120, 600, 1_800, 3_600, 7_200, 14_400)]
_SHORT_REST, _MAX_REST = timedelta(seconds=2), timedelta(minutes=1)
_ATTEMPTS_KEPT = 50
# Those on which Standard Webhooks advises a sender to slow down.
_STRAINED = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT)
_BUSY = (*_STRAINED, HTTPStatus.SERVICE_UNAVAILABLE)
_PROGRESS = ("state", "due_at", "tries", "failing_since", "settled_at", "attempts")
_HEALTH = ("pause", "failures", "failing_since", "problem", "rests_until")


def enqueue_due() -> None:
    now = timezone.now()
    free = Q(leased_until=None) | Q(leased_until__lte=now)
    has_work = Q(wake_at__lte=now) | Q(position__lt=Subquery(chain.last_position_query()))
    for endpoint_id in WebhookEndpoint.objects.filter(free, has_work).values_list("pk", flat=True):
        jobs.enqueue(TASK, endpoint_id)


def start_thread(endpoint_id: int) -> threading.Thread:
    def run() -> None:
        try:
            deliver(endpoint_id, linger=_LINGER_SECONDS)
        except Exception:
            logger.exception("The courier of endpoint %s stopped. Another will come.", endpoint_id)
        finally:
            connection.close()

    thread = threading.Thread(target=run, name=f"webhooks-{endpoint_id}", daemon=True)
    thread.start()
    return thread


def deliver(endpoint_id: int, *, linger: float = 0) -> None:
    """Read the log and send what is due, until there has been nothing for `linger` seconds."""
    if endpoint := jobs.lease(WebhookEndpoint, endpoint_id, length=_LEASE):
        with ThreadPoolExecutor(MAX_IN_FLIGHT) as pool:
            Dispatcher(endpoint, pool).run(linger)


class Dispatcher:
    def __init__(self, endpoint: WebhookEndpoint, pool: ThreadPoolExecutor) -> None:
        self.endpoint, self.pool = endpoint, pool
        self.calls: dict[Future[Answer], WebhookDelivery] = {}

    def run(self, linger: float) -> None:
        busy_at = time.monotonic()
        while True:
            has_read = queue_new_events(self.endpoint)
            with transaction.atomic():
                if not self._keep_lease():
                    return
                self._take_answers()
                due = _due(self.endpoint, self.calls.values())
                if has_read or due or self.calls:
                    busy_at = time.monotonic()
                elif time.monotonic() - busy_at >= linger:
                    jobs.postpone(self.endpoint, _time_to_next(self.endpoint))
                    return
            self._call(due)
            if self.calls:
                wait(self.calls, 0 if has_read else _TICK_SECONDS, FIRST_COMPLETED)
                wait(self.calls, _GATHER_SECONDS)  # Answers cost less to record together.
            elif linger and not has_read:
                time.sleep(_TICK_SECONDS)

    def _keep_lease(self) -> bool:
        """Renewing it also locks the endpoint's row, which is then read again."""
        if not jobs.renew(self.endpoint, _LEASE):
            return False
        self.endpoint.refresh_from_db()
        return True

    def _take_answers(self) -> None:
        if ended := [call for call in self.calls if call.done()]:
            record_answers(
                self.endpoint, {self.calls.pop(each).pk: each.result() for each in ended}
            )

    def _call(self, due: list[WebhookDelivery]) -> None:
        written = catalogue.render_bodies(due)
        for delivery in due:
            if body := written.get(delivery.pk):
                headers = transport.signature_headers(self.endpoint, delivery.key, body)
                call = self.pool.submit(transport.post, self.endpoint.url, headers, body)
            else:
                call = Future()
                call.set_result(Answer("The desk could not describe it. Its log says why"))
            self.calls[call] = delivery


def _due(endpoint: WebhookEndpoint, calls: Collection[WebhookDelivery]) -> list[WebhookDelivery]:
    now = timezone.now()
    room = (1 if endpoint.is_down else MAX_IN_FLIGHT) - len(calls)
    if room <= 0 or endpoint.rests_until > now or not _is_open(endpoint):
        return []
    due = endpoint.deliveries.filter(due_at__lte=now).exclude(pk__in=[each.pk for each in calls])
    # A replay can put an earlier delivery in front of one that is already on its way.
    due = due.exclude(booking_id__in=[each.booking_id for each in calls if each.booking_id])
    # What has failed already is a poor test of whether an endpoint is back.
    order = ("tries", "-id") if endpoint.is_down else ("due_at", "id")
    return list(due.select_related("event").order_by(*order)[:room])


def _time_to_next(endpoint: WebhookEndpoint) -> timedelta:
    waiting = endpoint.deliveries.filter(due_at__isnull=False).order_by("due_at")
    due_at = waiting.values_list("due_at", flat=True).first()
    if due_at is None or not _is_open(endpoint):
        return _LOOK_AGAIN_AFTER
    return max(due_at, endpoint.rests_until) - timezone.now()


def _is_open(endpoint: WebhookEndpoint) -> bool:
    return not endpoint.pause and transport.can_sign(endpoint)


def queue_new_events(endpoint: WebhookEndpoint) -> bool:
    """Queue the next stretch of the log for the endpoint, and say whether there was any."""
    start = endpoint.position
    end = min(chain.last_position(), start + _MAX_EVENTS_READ)
    if end <= start:
        return False
    types = [catalogue.TYPES[name] for name in endpoint.types if name in catalogue.TYPES]
    kinds = {kind for each in types for kind in each.kinds}
    stretch = chain.events_after(start).filter(position__lte=end, kind__in=kinds)
    events = list(bulk.load(stretch.exclude(booking_id=None)[:_MAX_EVENTS_QUEUED]))
    if len(events) == _MAX_EVENTS_QUEUED:
        end = events[-1].position or 0
    told = [
        (event.position, _delivery(endpoint, kind, event, facts))
        for kind in types
        for event, facts in _describe(kind, [each for each in events if each.kind in kind.kinds])
    ]
    with transaction.atomic():
        if _move_on(endpoint, end) and told:
            _append_to_queues(
                endpoint, [each for _, each in sorted(told, key=lambda pair: pair[0] or 0)]
            )
    return True


def _move_on(endpoint: WebhookEndpoint, end: int) -> bool:
    """False if someone else has read this stretch meanwhile."""
    unmoved = WebhookEndpoint.objects.filter(pk=endpoint.pk, position=endpoint.position)
    return bool(unmoved.update(position=end))


def _describe(
    kind: catalogue.WebhookType, events: list[Event]
) -> Iterator[tuple[Event, dict[str, Any]]]:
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
    endpoint: WebhookEndpoint, kind: catalogue.WebhookType, event: Event, facts: dict[str, Any]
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


def _append_to_queues(endpoint: WebhookEndpoint, deliveries: Sequence[WebhookDelivery]) -> None:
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


def reschedule_queues(endpoint: WebhookEndpoint, bookings: Collection[int | None]) -> None:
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


def record_answers(endpoint: WebhookEndpoint, answers: dict[int, Answer]) -> None:
    """The answers are by delivery. The caller holds the endpoint's lock."""
    found = {each.pk: each for each in bulk.load(WebhookDelivery.objects.filter(pk__in=answers))}
    deliveries = [found[pk] for pk in answers if pk in found]
    was_down, health = endpoint.is_down, [getattr(endpoint, name) for name in _HEALTH]
    for delivery in deliveries:
        _judge_endpoint(endpoint, delivery, answers[delivery.pk])
        _judge_delivery(delivery, answers[delivery.pk])
    bulk.update(deliveries, _PROGRESS)
    reschedule_queues(endpoint, [each.booking_id for each in deliveries])
    if health != [getattr(endpoint, name) for name in _HEALTH]:
        endpoint.save(update_fields=_HEALTH)
    if was_down and not endpoint.is_down:
        retry_now(endpoint)
    _report_given_up(endpoint, deliveries)


def retry_now(endpoint: WebhookEndpoint) -> None:
    """The endpoint is back, so what failed meanwhile need not sit out its wait."""
    now = timezone.now()
    endpoint.deliveries.filter(due_at__gt=now).update(due_at=now)


def settle(delivery: WebhookDelivery, state: WebhookDelivery.State) -> None:
    delivery.state, delivery.due_at, delivery.settled_at = state, None, timezone.now()


def _judge_delivery(delivery: WebhookDelivery, answer: Answer) -> None:
    now = timezone.now()
    attempt = {"at": now.isoformat(), "outcome": answer.outcome, "ms": answer.milliseconds}
    delivery.attempts = [*delivery.attempts, attempt][-_ATTEMPTS_KEPT:]
    delivery.tries += 1
    if answer.is_taken:
        settle(delivery, State.DELIVERED)
    elif delivery.state == State.WAITING:  # Unless an admin gave it up during the call.
        delivery.failing_since = delivery.failing_since or now
        if delivery.is_a_test or now - delivery.failing_since >= GIVE_UP_AFTER:
            settle(delivery, State.FAILED)
        else:
            wait = _WAITS[min(delivery.tries, len(_WAITS)) - 1] * random.uniform(1, 1.2)
            delivery.due_at = now + max(wait, answer.retry_after)


def _judge_endpoint(endpoint: WebhookEndpoint, delivery: WebhookDelivery, answer: Answer) -> None:
    now = timezone.now()
    if answer.is_taken:
        endpoint.failures, endpoint.failing_since, endpoint.problem = 0, None, ""
        return
    if delivery.is_a_test:
        return
    endpoint.failing_since, endpoint.problem = endpoint.failing_since or now, answer.outcome
    if endpoint.is_down or not delivery.tries:  # One booking's retries say nothing of the rest.
        endpoint.failures += 1
    if endpoint.is_down:
        doublings = min(endpoint.failures - endpoint.DOWN_AFTER, 10)
        _rest(endpoint, min(_SHORT_REST * 2**doublings, _MAX_REST))
    if answer.status in _STRAINED:
        _rest(endpoint, _SHORT_REST)
    if answer.status in _BUSY:
        _rest(endpoint, answer.retry_after)
    if answer.status == HTTPStatus.GONE and not endpoint.pause:
        endpoint.pause = endpoint.Pause.GONE
        events.record("webhook_endpoint.gone", endpoint, actor=DESK)


def _rest(endpoint: WebhookEndpoint, length: timedelta) -> None:
    endpoint.rests_until = max(endpoint.rests_until, timezone.now() + length)


def _report_given_up(endpoint: WebhookEndpoint, deliveries: Sequence[WebhookDelivery]) -> None:
    for each in deliveries:
        if each.state == State.FAILED and not each.is_a_test:
            what = f"{each.type} for {each.locator}"
            raise_alert(Topic.ACCESS, f"{endpoint.name} never took {what}. It can be replayed.")
