"""Managing webhook endpoints and their delivery logs, and sounding alarms when they fail.

Changes are made by an admin, or by a command on the server.
"""

import secrets
from collections.abc import Iterable
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from django.db import transaction
from django.db.models import CharField, Exists, OuterRef, QuerySet, Value
from django.db.models.functions import Cast, Concat
from django.utils import timezone

from rebooking.core import alerts, bulk, chain, events
from rebooking.core.actors import Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Invalid, NotFound, Refusal, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import ActorKind, Alarm, Event, Role
from rebooking.core.models.integrations import TEST_WEBHOOK_TYPE, WebhookDelivery, WebhookEndpoint
from rebooking.integrations.webhooks import catalogue, dispatcher, transport

MAX_ENDPOINTS = 10
MAX_NAME_LENGTH = 60
OVERLAP = timedelta(hours=24)
_DELETED_AT_ONCE = 5_000

State = WebhookDelivery.State

KEPT_FOR = timedelta(days=30)
_BATCH = 2_000

_FAILING_FOR = timedelta(minutes=5)
_WAITING_FOR = timedelta(hours=1)
_ALARM_PREFIX = "webhook endpoint "


def has_subscribers(type_name: str) -> bool:
    """Return whether any endpoint subscribes to this type of webhook."""
    return any(
        type_name in types for types in WebhookEndpoint.objects.values_list("types", flat=True)
    )


@transaction.atomic
def add(name: str, url: str, types: Iterable[str], *, actor: Actor) -> tuple[WebhookEndpoint, str]:
    """Add an endpoint, which gets events from now on.

    Return it with its secret, shown only once.
    """
    require_admin(actor)
    name, url = " ".join(name.split()), url.strip()
    if not (1 <= len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise Invalid(f"An endpoint's name has 1 to {MAX_NAME_LENGTH} printable characters.")
    transport.check_url(url)
    endpoint = WebhookEndpoint(name=name, url=url, types=_expand_types(types))
    lock(Space.NAME, "webhook endpoints")
    if WebhookEndpoint.objects.filter(name=name).exists():
        raise Refusal(f"There is already an endpoint called {name}.")
    if WebhookEndpoint.objects.count() >= MAX_ENDPOINTS:
        raise Refusal(f"A desk has {MAX_ENDPOINTS} endpoints at most. Remove one first.")
    endpoint.position = chain.last_position()
    secret = transport.renew_secret(endpoint)
    endpoint.save()
    _announce("added", endpoint, actor, f"added the endpoint {endpoint}, for {_listed(endpoint)}")
    return endpoint, secret


@transaction.atomic
def subscribe(endpoint: WebhookEndpoint, types: Iterable[str], *, actor: Actor) -> None:
    """Replace an endpoint's types. Webhooks that are already queued are still sent."""
    endpoint, wanted = locked(endpoint, actor), _expand_types(types)
    if wanted != endpoint.types:
        endpoint.types = wanted
        endpoint.save(update_fields=["types"])
        _announce("subscribed", endpoint, actor, f"set {endpoint} to get {_listed(endpoint)}")


@transaction.atomic
def rotate(endpoint: WebhookEndpoint, *, overlap: bool, seen: str, actor: Actor) -> str:
    """Return a new secret. With `overlap`, the old one also signs for `OVERLAP`.

    `seen` is the salt that the caller saw, so that a resent form cannot replace the secret that the
    receiver still has.
    """
    endpoint = locked(endpoint, actor)
    if seen != endpoint.salt:
        raise Stale("Its secret has already been replaced, so nothing changed.")
    endpoint.old_salt = endpoint.salt if overlap else ""
    endpoint.old_until = timezone.now() + OVERLAP if overlap else None
    secret = transport.renew_secret(endpoint)
    endpoint.save(update_fields=["salt", "seal", "old_salt", "old_until"])
    wake(endpoint)
    _announce("given_a_new_secret", endpoint, actor, f"gave {endpoint} a new secret")
    return secret


@transaction.atomic
def move(endpoint: WebhookEndpoint, url: str, *, actor: Actor) -> str:
    """Change an endpoint's address, keeping its log, its sequences and whatever waits.

    Return its new secret. The old one stops at once, so the old host cannot sign for the new.
    """
    endpoint, url = locked(endpoint, actor), url.strip()
    transport.check_url(url)
    if url == endpoint.url:
        raise Stale("It already has that address, so nothing changed.")
    was = endpoint.host
    endpoint.url, endpoint.old_salt, endpoint.old_until = url, "", None
    secret = transport.renew_secret(endpoint)
    endpoint.save(update_fields=["url", "salt", "seal", "old_salt", "old_until"])
    _announce("moved", endpoint, actor, f"moved {endpoint.name} from {was} to {endpoint.host}")
    if endpoint.pause != endpoint.Pause.ASKED:  # The old address's failures no longer count.
        resume(endpoint, actor=actor)
    return secret


@transaction.atomic
def pause(endpoint: WebhookEndpoint, *, actor: Actor) -> None:
    """Stop sending to an endpoint. Its webhooks are still queued."""
    endpoint = locked(endpoint, actor)
    if not endpoint.pause:
        endpoint.pause = endpoint.Pause.ASKED
        endpoint.save(update_fields=["pause"])
        _announce("paused", endpoint, actor, f"paused the endpoint {endpoint}")


@transaction.atomic
def resume(endpoint: WebhookEndpoint, *, actor: Actor) -> None:
    """End a pause or a backoff, and retry what is waiting at once."""
    endpoint = locked(endpoint, actor)
    if endpoint.pause:
        _announce("resumed", endpoint, actor, f"resumed the endpoint {endpoint}")
    endpoint.pause, endpoint.failures, endpoint.rests_until = "", 0, timezone.now()
    endpoint.save(update_fields=["pause", "failures", "rests_until"])
    dispatcher.retry_now(endpoint)
    wake(endpoint)


def remove(endpoint: WebhookEndpoint, *, actor: Actor) -> None:
    """Delete an endpoint, with its log and its waiting webhooks."""
    require_admin(actor)
    settled = endpoint.deliveries.exclude(settled_at=None).values("pk")[:_DELETED_AT_ONCE]
    while WebhookDelivery.objects.filter(pk__in=settled).delete()[0]:
        pass  # Delete in batches, since SQLite has one writer at a time.
    with transaction.atomic():
        endpoint = locked(endpoint, actor)
        _announce("removed", endpoint, actor, f"removed the endpoint {endpoint}")
        alerts.clear_alarm(alarm_key(endpoint))
        endpoint.delete()


def require_admin(actor: Actor) -> None:
    if actor.kind != ActorKind.COMMAND:
        actor.require(Role.ADMIN)


def locked(endpoint: WebhookEndpoint, actor: Actor) -> WebhookEndpoint:
    """Check that the actor is an admin, and return the endpoint locked and read again."""
    require_admin(actor)
    if found := WebhookEndpoint.objects.select_for_update().filter(pk=endpoint.pk).first():
        return found
    raise NotFound("That endpoint has been removed.")


def wake(endpoint: WebhookEndpoint) -> None:
    """Make the endpoint's job due, unless a dispatcher is already running for it."""
    WebhookEndpoint.objects.filter(pk=endpoint.pk, leased_until=None).update(wake_at=timezone.now())


@transaction.atomic
def send_test(endpoint: WebhookEndpoint, *, actor: Actor) -> WebhookDelivery:
    """Queue a test webhook. It goes ahead of any backlog, and is tried only once."""
    endpoint, now = locked(endpoint, actor), timezone.now()
    if endpoint.pause:
        raise Refusal("This endpoint is paused. Resume it first.")
    endpoint.rests_until = now
    endpoint.save(update_fields=["rests_until"])
    wake(endpoint)
    events.record("webhook_endpoint.tested", endpoint, actor=actor)
    return endpoint.deliveries.create(
        key=f"msg_{secrets.token_hex(16)}",
        type=TEST_WEBHOOK_TYPE,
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
    """Mark a waiting delivery as failed, so that its booking's later webhooks can be sent."""
    endpoint = locked(delivery.endpoint, actor)
    delivery.refresh_from_db()
    if delivery.state != State.WAITING:
        raise Stale("This webhook is no longer waiting, so nothing changed.")
    dispatcher.settle(delivery, State.FAILED)
    delivery.save(update_fields=["state", "due_at", "settled_at"])
    dispatcher.reschedule_queues(endpoint, [delivery.booking_id])
    wake(endpoint)
    events.record("webhook.given_up", endpoint, actor=actor, webhook=delivery.key)


def prune_deliveries() -> None:
    """Delete a batch of old settled deliveries. Waiting ones are never deleted."""
    old = WebhookDelivery.objects.filter(settled_at__lt=timezone.now() - KEPT_FOR)
    if ids := list(old.values_list("pk", flat=True)[:_BATCH]):
        old.filter(pk__in=ids).delete()


def update_alarms() -> None:
    """Sound an alarm for each endpoint that is not getting its webhooks, and clear the rest."""
    long_ago = timezone.now() - _WAITING_FOR
    unsent = WebhookDelivery.objects.filter(
        endpoint=OuterRef("pk"), state=WebhookDelivery.State.WAITING, queued_at__lt=long_ago
    )
    unread = Event.objects.filter(position=OuterRef("position") + 1, at__lt=long_ago)
    alarm = Alarm.objects.filter(
        key=Concat(Value(_ALARM_PREFIX), Cast(OuterRef("pk"), CharField()))
    )
    is_late = Exists(unsent) | Exists(unread)
    for endpoint in WebhookEndpoint.objects.annotate(is_late=is_late, has_alarm=Exists(alarm)):
        if trouble := _problem(endpoint, is_late=endpoint.is_late):
            alerts.sound_alarm(alarm_key(endpoint), f"Webhooks to {endpoint.name} {trouble}")
        elif endpoint.has_alarm:
            alerts.clear_alarm(alarm_key(endpoint))


def alarm_key(endpoint: WebhookEndpoint) -> str:
    return f"{_ALARM_PREFIX}{endpoint.pk}"


def _expand_types(patterns: Iterable[str]) -> list[str]:
    """Expand patterns into type names now, so that an upgrade never adds to a subscription."""
    names: set[str] = set()
    for pattern in patterns:
        if not (found := [name for name in catalogue.SUBSCRIBABLE if fnmatchcase(name, pattern)]):
            known = ", ".join(sorted(catalogue.SUBSCRIBABLE))
            raise Invalid(f"There is no type “{pattern[:60]}”. The types are {known}.")
        names.update(found)
    if not names:
        raise Invalid("Choose at least one type.")
    return sorted(names)


def _listed(endpoint: WebhookEndpoint) -> str:
    return ", ".join(endpoint.types)


def _announce(what: str, endpoint: WebhookEndpoint, actor: Actor, description: str) -> None:
    """Log a change to an endpoint, and alert admins and Finance."""
    facts = {"name": endpoint.name, "host": endpoint.host, "types": endpoint.types}
    events.record(f"webhook_endpoint.{what}", endpoint, actor=actor, **facts)
    raise_alert(Topic.ACCESS, f"{actor.name or 'A server command'} {description}.")


def _replay(endpoint: WebhookEndpoint, chosen: QuerySet[WebhookDelivery], actor: Actor) -> int:
    """Queue settled deliveries again with their old sequence numbers, and return how many.

    It works in batches, so that no lock is held for long.
    """
    require_admin(actor)
    settled = chosen.exclude(state=State.WAITING).exclude(type=TEST_WEBHOOK_TYPE)
    found, count = list(settled.order_by("id").values_list("pk", "booking_id")), 0
    for batch in bulk.batches(found, _BATCH):
        with transaction.atomic():
            locked(endpoint, actor)
            replayed = settled.filter(pk__in=[pk for pk, _ in batch]).update(
                state=State.WAITING,
                queued_at=timezone.now(),
                tries=0,
                failing_since=None,
                settled_at=None,
            )
            dispatcher.reschedule_queues(endpoint, [booking for _, booking in batch])
            wake(endpoint)
            events.record("webhooks.replayed", endpoint, actor=actor, count=replayed)
        count += replayed
    return count


def _problem(endpoint: WebhookEndpoint, *, is_late: bool) -> str:
    """Return the end of the alarm's sentence, or "" if the endpoint is healthy."""
    if not transport.can_sign(endpoint):
        return (
            "cannot be signed, so none is sent. Give the desk worker the DESK_TOKEN_KEY that its "
            "secret was made with, or check its address and give it a new secret."
        )
    if endpoint.pause == endpoint.Pause.GONE:
        return "are paused, because it answered 410 Gone. An admin can resume or remove it."
    if endpoint.failing_since and timezone.now() - endpoint.failing_since >= _FAILING_FOR:
        return f"are failing. The last attempt: {endpoint.problem}."
    if is_late:
        return f"have waited over an hour{', as it is paused' if endpoint.pause else ''}."
    return ""
