"""Access tokens: how a browser proves that a conversation is its own.

A token arrives in a link (`?pass=`) or is issued when a booking is found, and is then kept in its
own cookie, apart from any staff session. The page shows acceptance tokens, so access tokens are
signed with the same key, and a copy of the database is not enough to make one. A token stops
working when the booking's `access_version` rises.
"""

from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from rebooking.core.keyfiles import token_key
from rebooking.core.queries import one_or_none
from rebooking.models import Booking

LIFETIME = timedelta(days=7)
_COOKIE = "desk_pass"
_ACCESS_VERSIONS = Booking.objects.values_list("access_version", flat=True)


def page_url(conversation_id: UUID) -> str:
    """Return the path of a conversation's page, with no token."""
    return reverse("review:passenger", args=[conversation_id])


def link(conversation_id: UUID, access_version: int | None = None) -> str:
    """Return a path that includes a token. It is reusable, so a mail scanner cannot use it up.

    Pass the `access_version` that was read together with the name or address that the link is for.
    """
    return f"{page_url(conversation_id)}?pass={issue(conversation_id, access_version)}"


def can_be_issued() -> bool:
    """Whether this process has the web server's key.

    A separate worker must not generate its own.
    """
    is_given = settings.DESK_TOKEN_KEY or (settings.DESK_HOME / "token.key").exists()
    return bool(is_given or not settings.REDIS_URL)


def admit(conversation_id: UUID, existing: str = "") -> HttpResponse:
    """Store a token in a cookie and redirect to the page, so that its address holds no secret."""
    response = redirect(page_url(conversation_id))
    response.set_cookie(
        _COOKIE,
        existing or issue(conversation_id),
        max_age=LIFETIME,
        path=page_url(conversation_id),
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response


def forget(conversation_id: UUID, response: HttpResponse) -> None:
    """Delete the token's cookie."""
    response.delete_cookie(_COOKIE, path=page_url(conversation_id), samesite="Lax")


def is_held_by(request: HttpRequest, conversation_id: UUID) -> bool:
    """Whether the request's cookie holds a valid token for this conversation."""
    return is_valid(request.COOKIES.get(_COOKIE, ""), conversation_id)


def is_valid(text: str, conversation_id: UUID) -> bool:
    if not text.startswith(conversation_id.hex):
        return False
    try:
        signer = _signer(_access_version(conversation_id))
        return signer.unsign(text, max_age=LIFETIME) == conversation_id.hex
    except signing.BadSignature:
        return False


def issue(conversation_id: UUID, access_version: int | None = None) -> str:
    """Sign a new token, for the booking's current `access_version` unless one is given."""
    if access_version is None:
        access_version = _access_version(conversation_id)
    return _signer(access_version).sign(conversation_id.hex)


def _access_version(conversation_id: UUID) -> int:
    return one_or_none(_ACCESS_VERSIONS.filter(conversation=conversation_id)) or 0


def _signer(access_version: int) -> signing.TimestampSigner:
    salt = f"pass{access_version or ''}"
    return signing.TimestampSigner(key=token_key(), salt=salt, sep=".", fallback_keys=[])
