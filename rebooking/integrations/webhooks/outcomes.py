"""What an answer means, for its delivery and for the endpoint as a whole."""

import random
from collections.abc import Sequence
from datetime import timedelta
from http import HTTPStatus

from django.utils import timezone

from rebooking.core import bulk, events
from rebooking.core.actors import DESK
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.models.integrations import WebhookDelivery, WebhookEndpoint
from rebooking.integrations.webhooks import lanes
from rebooking.integrations.webhooks.transport import Answer

State = WebhookDelivery.State

GIVE_UP_AFTER = timedelta(days=3)
_WAITS = [timedelta(seconds=each) for each in (5, 30, 120, 600, 1_800, 3_600, 7_200, 14_400)]
_SHORT_REST, _LONGEST_REST = timedelta(seconds=2), timedelta(minutes=1)
_ATTEMPTS_KEPT = 50
# Those on which Standard Webhooks advises a sender to slow down.
_STRAINED = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT)
_BUSY = (*_STRAINED, HTTPStatus.SERVICE_UNAVAILABLE)
_PROGRESS = ("state", "due_at", "tries", "failing_since", "settled_at", "attempts")
_HEALTH = ("pause", "failures", "failing_since", "problem", "rests_until")


def record(endpoint: WebhookEndpoint, answers: dict[int, Answer]) -> None:
    """The answers are by delivery. The caller holds the endpoint's lock."""
    found = {each.pk: each for each in bulk.load(WebhookDelivery.objects.filter(pk__in=answers))}
    deliveries = [found[pk] for pk in answers if pk in found]
    was_down, health = endpoint.is_down, [getattr(endpoint, name) for name in _HEALTH]
    for delivery in deliveries:
        _judge_endpoint(endpoint, delivery, answers[delivery.pk])
        _judge_delivery(delivery, answers[delivery.pk])
    bulk.update(deliveries, _PROGRESS)
    lanes.line_up(endpoint, [each.booking_id for each in deliveries])
    if health != [getattr(endpoint, name) for name in _HEALTH]:
        endpoint.save(update_fields=_HEALTH)
    if was_down and not endpoint.is_down:
        hurry(endpoint)
    _report_given_up(endpoint, deliveries)


def hurry(endpoint: WebhookEndpoint) -> None:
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
        _rest(endpoint, min(_SHORT_REST * 2**doublings, _LONGEST_REST))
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
