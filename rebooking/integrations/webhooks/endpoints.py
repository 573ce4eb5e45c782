"""Adding, changing and removing endpoints. It is for an admin, or a command on the server."""

from collections.abc import Iterable
from datetime import timedelta
from fnmatch import fnmatchcase

from django.db import transaction
from django.utils import timezone

from rebooking.core import alerts, events, sealed
from rebooking.core.actors import Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Invalid, NotFound, Refusal, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import ActorKind, Role
from rebooking.core.models.integrations import WebhookDelivery, WebhookEndpoint
from rebooking.integrations.webhooks import addresses, catalogue, outcomes, signing, watch

MOST_ENDPOINTS = 10
LONGEST_NAME = 60
OVERLAP = timedelta(hours=24)
_DELETED_AT_ONCE = 5_000


def anyone_takes(type_name: str) -> bool:
    return any(
        type_name in each for each in WebhookEndpoint.objects.values_list("types", flat=True)
    )


@transaction.atomic
def add(name: str, url: str, types: Iterable[str], *, actor: Actor) -> tuple[WebhookEndpoint, str]:
    """Return it with its secret, which is never shown again. It hears what happens from now."""
    require_admin(actor)
    name, url = " ".join(name.split()), url.strip()
    if not (1 <= len(name) <= LONGEST_NAME and name.isprintable()):
        raise Invalid(f"An endpoint's name has 1 to {LONGEST_NAME} printable characters.")
    addresses.check_url(url)
    endpoint = WebhookEndpoint(name=name, url=url, types=_spelled_out(types))
    lock(Space.NAME, "webhook endpoints")
    if WebhookEndpoint.objects.filter(name=name).exists():
        raise Refusal(f"There is already an endpoint called {name}.")
    if WebhookEndpoint.objects.count() >= MOST_ENDPOINTS:
        raise Refusal(f"A desk has {MOST_ENDPOINTS} endpoints at most. Remove one first.")
    endpoint.position = sealed.head()
    secret = signing.renew(endpoint)
    endpoint.save()
    _announce("added", endpoint, actor, f"added the endpoint {endpoint}, for {_listed(endpoint)}")
    return endpoint, secret


@transaction.atomic
def subscribe(endpoint: WebhookEndpoint, types: Iterable[str], *, actor: Actor) -> None:
    """What is already queued still goes."""
    endpoint, wanted = locked(endpoint, actor), _spelled_out(types)
    if wanted != endpoint.types:
        endpoint.types = wanted
        endpoint.save(update_fields=["types"])
        _announce("subscribed", endpoint, actor, f"set {endpoint} to get {_listed(endpoint)}")


@transaction.atomic
def rotate(endpoint: WebhookEndpoint, *, overlap: bool, seen: str, actor: Actor) -> str:
    """Return a new secret. With an overlap, the last one signs too for a while.

    `seen` is the salt that the caller saw, so that a resent form cannot push out the secret that
    the receiver still has.
    """
    endpoint = locked(endpoint, actor)
    if seen != endpoint.salt:
        raise Stale("Its secret has already been replaced, so nothing changed.")
    endpoint.old_salt = endpoint.salt if overlap else ""
    endpoint.old_until = timezone.now() + OVERLAP if overlap else None
    secret = signing.renew(endpoint)
    endpoint.save(update_fields=["salt", "seal", "old_salt", "old_until"])
    wake(endpoint)
    _announce("given_a_new_secret", endpoint, actor, f"gave {endpoint} a new secret")
    return secret


@transaction.atomic
def pause(endpoint: WebhookEndpoint, *, actor: Actor) -> None:
    """Its webhooks go on being queued."""
    endpoint = locked(endpoint, actor)
    if not endpoint.pause:
        endpoint.pause = endpoint.Pause.ASKED
        endpoint.save(update_fields=["pause"])
        _announce("paused", endpoint, actor, f"paused the endpoint {endpoint}")


@transaction.atomic
def resume(endpoint: WebhookEndpoint, *, actor: Actor) -> None:
    """End a pause or a rest, and try what waits now."""
    endpoint = locked(endpoint, actor)
    if endpoint.pause:
        _announce("resumed", endpoint, actor, f"resumed the endpoint {endpoint}")
    endpoint.pause, endpoint.failures, endpoint.rests_until = "", 0, timezone.now()
    endpoint.save(update_fields=["pause", "failures", "rests_until"])
    outcomes.hurry(endpoint)
    wake(endpoint)


def remove(endpoint: WebhookEndpoint, *, actor: Actor) -> None:
    """With its log, and whatever still waits."""
    require_admin(actor)
    settled = endpoint.deliveries.exclude(settled_at=None).values("pk")[:_DELETED_AT_ONCE]
    while WebhookDelivery.objects.filter(pk__in=settled).delete()[0]:
        pass  # A little at a time, as SQLite has one writer.
    with transaction.atomic():
        endpoint = locked(endpoint, actor)
        _announce("removed", endpoint, actor, f"removed the endpoint {endpoint}")
        alerts.clear_alarm(watch.alarm_key(endpoint))
        endpoint.delete()


def require_admin(actor: Actor) -> None:
    if actor.kind != ActorKind.COMMAND:
        actor.require(Role.ADMIN)


def locked(endpoint: WebhookEndpoint, actor: Actor) -> WebhookEndpoint:
    """Check the actor, take the endpoint's lock, and read it afresh."""
    require_admin(actor)
    if found := WebhookEndpoint.objects.select_for_update().filter(pk=endpoint.pk).first():
        return found
    raise NotFound("That endpoint has been removed.")


def wake(endpoint: WebhookEndpoint) -> None:
    """A courier that is already at work needs no waking."""
    WebhookEndpoint.objects.filter(pk=endpoint.pk, leased_until=None).update(wake_at=timezone.now())


def _spelled_out(patterns: Iterable[str]) -> list[str]:
    """A star is expanded now, so that no upgrade sends an endpoint more than was agreed."""
    names: set[str] = set()
    for pattern in patterns:
        if not (found := [name for name in catalogue.TYPES if fnmatchcase(name, pattern)]):
            known = ", ".join(sorted(catalogue.TYPES))
            raise Invalid(f"There is no type “{pattern[:60]}”. The types are {known}.")
        names.update(found)
    if not names:
        raise Invalid("Choose at least one type.")
    return sorted(names)


def _listed(endpoint: WebhookEndpoint) -> str:
    return ", ".join(endpoint.types)


def _announce(what: str, endpoint: WebhookEndpoint, actor: Actor, deed: str) -> None:
    facts = {"name": endpoint.name, "host": endpoint.host, "types": endpoint.types}
    events.record(f"webhook_endpoint.{what}", endpoint, actor=actor, **facts)
    raise_alert(Topic.ACCESS, f"{actor.name or 'A server command'} {deed}.")
