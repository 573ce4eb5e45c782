import hashlib
import secrets
from collections.abc import Iterable

from django.contrib.auth.models import AnonymousUser
from django.db import transaction
from rest_framework.authentication import BaseAuthentication, get_authorization_header
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid
from rebooking.core.models import ApiKey, Scope


@transaction.atomic
def issue(name: str, scopes: Iterable[Scope], *, actor: Actor) -> str:
    """Return a new key. Only its hash is stored, so it cannot be shown again."""
    if not 1 <= len(name.strip()) <= 100:
        raise Invalid("A key's name has 1 to 100 characters.")
    secret = f"desk_{secrets.token_urlsafe(32)}"
    key = ApiKey.objects.create(
        name=name.strip(), secret_hash=_hash(secret.encode()), scopes=sorted(set(scopes))
    )
    events.record("api_key.issued", key, actor=actor, scopes=key.scopes)
    return secret


class BearerKey(BaseAuthentication):
    """A key is never a person, so no API call can do what needs a role."""

    def authenticate(self, request: Request) -> tuple[AnonymousUser, ApiKey]:
        scheme, _, secret = get_authorization_header(request).partition(b" ")
        if scheme.lower() != b"bearer":
            raise AuthenticationFailed("Send the header “Authorization: Bearer KEY”.")
        key = ApiKey.objects.filter(secret_hash=_hash(secret.strip())).first()
        if key is None:
            raise AuthenticationFailed("This API key is not known.")
        return AnonymousUser(), key

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


def _hash(secret: bytes) -> str:
    return hashlib.sha256(secret).hexdigest()
