"""How a browser proves that a conversation is its own.

The page shows acceptance tokens, so a pass is signed with their key. It is kept in a cookie of its
own, apart from any staff session, and nothing in the database can stand in for it. It is good only
for the booking's `access_version` at the time when it was issued.
"""

from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from rebooking.models import Booking
from rebooking.offers.tokens import passenger_key

LIFETIME = timedelta(days=7)
_COOKIE = "desk_pass"


def page_url(conversation_id: UUID) -> str:
    return reverse("review:passenger", args=[conversation_id])


def link(conversation_id: UUID, access_version: int | None = None) -> str:
    """A path that lets its bearer in. Opening it uses nothing up, so mail scanners do no harm.

    Give the version that was read along with the name or address that the link is for.
    """
    return f"{page_url(conversation_id)}?pass={issue(conversation_id, access_version)}"


def can_be_issued() -> bool:
    """Whether this process has the web's key. A separate worker must not make up its own."""
    is_given = settings.DESK_TOKEN_KEY or (settings.DESK_HOME / "token.key").exists()
    return bool(is_given or not settings.REDIS_URL)


def admit(conversation_id: UUID, existing: str = "") -> HttpResponse:
    """Store a pass and go to the page, whose address then carries no secret."""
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
    response.delete_cookie(_COOKIE, path=page_url(conversation_id), samesite="Lax")


def is_held_by(request: HttpRequest, conversation_id: UUID) -> bool:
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
    if access_version is None:
        access_version = _access_version(conversation_id)
    return _signer(access_version).sign(conversation_id.hex)


def _access_version(conversation_id: UUID) -> int:
    theirs = Booking.objects.filter(conversation=conversation_id)
    return theirs.values_list("access_version", flat=True).first() or 0


def _signer(access_version: int) -> signing.TimestampSigner:
    salt = f"pass{access_version or ''}"
    return signing.TimestampSigner(key=passenger_key(), salt=salt, sep=".", fallback_keys=[])
