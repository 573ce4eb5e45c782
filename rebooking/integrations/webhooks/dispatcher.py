"""Delivering an endpoint's webhooks.

One courier at a time holds an endpoint's lease. It runs in a thread of its own, outside the
worker's pool, so a slow endpoint holds up no payout, no deadline and no other endpoint.
"""

import logging
import threading
import time
from collections.abc import Collection
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from datetime import timedelta

from django.db import connection, transaction
from django.db.models import Q, Subquery
from django.utils import timezone

from rebooking.core import jobs, sealed
from rebooking.core.models.integrations import WebhookDelivery, WebhookEndpoint
from rebooking.integrations.webhooks import bodies, following, outcomes, signing, transport
from rebooking.integrations.webhooks.transport import Answer

logger = logging.getLogger(__name__)

TASK = "core.deliver_webhooks"
MOST_IN_FLIGHT = 8
_LEASE = timedelta(seconds=2 * transport.SECONDS)  # So no call outlasts the lease that it began in.
_LOOK_AGAIN_AFTER = timedelta(minutes=1)
_TICK_SECONDS = 0.5
_GATHER_SECONDS = 0.02
_LINGER_SECONDS = 5


def ring_those_with_work() -> None:
    now = timezone.now()
    free = Q(leased_until=None) | Q(leased_until__lte=now)
    has_work = Q(wake_at__lte=now) | Q(position__lt=Subquery(sealed.last_position()))
    for endpoint_id in WebhookEndpoint.objects.filter(free, has_work).values_list("pk", flat=True):
        jobs.ring(TASK, endpoint_id)


def set_off(endpoint_id: int) -> threading.Thread:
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
        with ThreadPoolExecutor(MOST_IN_FLIGHT) as pool:
            Courier(endpoint, pool).run(linger)


class Courier:
    def __init__(self, endpoint: WebhookEndpoint, pool: ThreadPoolExecutor) -> None:
        self.endpoint, self.pool = endpoint, pool
        self.calls: dict[Future[Answer], WebhookDelivery] = {}

    def run(self, linger: float) -> None:
        busy_at = time.monotonic()
        while True:
            has_read = following.read_on(self.endpoint)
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
            outcomes.record(
                self.endpoint, {self.calls.pop(each).pk: each.result() for each in ended}
            )

    def _call(self, due: list[WebhookDelivery]) -> None:
        written = bodies.write(due)
        for delivery in due:
            if body := written.get(delivery.pk):
                headers = signing.headers(self.endpoint, delivery.key, body)
                call = self.pool.submit(transport.post, self.endpoint.url, headers, body)
            else:
                call = Future()
                call.set_result(Answer("The desk could not describe it. Its log says why"))
            self.calls[call] = delivery


def _due(endpoint: WebhookEndpoint, calls: Collection[WebhookDelivery]) -> list[WebhookDelivery]:
    now = timezone.now()
    room = (1 if endpoint.is_down else MOST_IN_FLIGHT) - len(calls)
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
    return not endpoint.pause and signing.can_sign(endpoint)
