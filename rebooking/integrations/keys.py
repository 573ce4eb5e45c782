import hashlib
import secrets
from collections.abc import Iterable
from datetime import timedelta

from django.contrib.auth.models import AnonymousUser
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from rest_framework.authentication import BaseAuthentication, get_authorization_header
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Invalid, Stale
from rebooking.core.models import ActorKind, ApiKey, Role, Scope

USE_NOTED_EVERY = timedelta(minutes=5)
_ENDING_LENGTH = 4


def in_force() -> QuerySet[ApiKey]:
    return ApiKey.objects.filter(revoked_at=None)


@transaction.atomic
def issue(name: str, scopes: Iterable[Scope], *, actor: Actor) -> str:
    """Return a new key. Only its hash and its ending are stored, so it cannot be shown again."""
    _require_an_admin(actor)
    if not 1 <= len(name.strip()) <= 100:
        raise Invalid("A key's name has 1 to 100 characters.")
    secret = f"desk_{secrets.token_urlsafe(32)}"
    key = ApiKey.objects.create(
        name=name.strip(),
        secret_hash=_hash(secret.encode()),
        ending=secret[-_ENDING_LENGTH:],
        scopes=sorted(set(scopes)),
    )
    events.record("api_key.issued", key, actor=actor, scopes=key.scopes)
    if actor.staff:
        raise_alert(Topic.ACCESS, f"{actor.staff} issued an API key: {key}")
    return secret


@transaction.atomic
def revoke(key: ApiKey, *, actor: Actor) -> None:
    _require_an_admin(actor)
    if not in_force().filter(pk=key.pk).update(revoked_at=timezone.now()):
        raise Stale(f"The key {key} was already revoked.")
    events.record("api_key.revoked", key, actor=actor)
    raise_alert(Topic.ACCESS, f"{actor.staff or 'A server command'} revoked an API key: {key}")


class BearerKey(BaseAuthentication):
    """A key is never a person, so no API call can do what needs a role."""

    def authenticate(self, request: Request) -> tuple[AnonymousUser, ApiKey]:
        scheme, _, secret = get_authorization_header(request).partition(b" ")
        if scheme.lower() != b"bearer":
            raise AuthenticationFailed("Send the header “Authorization: Bearer KEY”.")
        key = ApiKey.objects.filter(secret_hash=_hash(secret.strip())).first()
        if key is None:
            raise AuthenticationFailed("This API key is not known.")
        if key.revoked_at:
            raise AuthenticationFailed("This API key has been revoked.")
        _note_use(key, secret.strip().decode())
        return AnonymousUser(), key

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


def _require_an_admin(actor: Actor) -> None:
    if actor.kind == ActorKind.STAFF:
        actor.require(Role.ADMIN)


def _note_use(key: ApiKey, secret: str) -> None:
    """Note the time, and the ending of a key that was issued before endings were kept."""
    now = timezone.now()
    if key.last_used_at is None or key.last_used_at <= now - USE_NOTED_EVERY:
        unchanged = ApiKey.objects.filter(pk=key.pk, last_used_at=key.last_used_at)
        unchanged.update(last_used_at=now, ending=secret[-_ENDING_LENGTH:])


def _hash(secret: bytes) -> str:
    return hashlib.sha256(secret).hexdigest()
