"""The short link in a text, which lets its reader in to the trip page and does nothing else.

Its code is an HMAC of the delivery and the booking's `access_version`, so it ends with the
booking's other links. Only a hash of the code is stored, to find the delivery by.
"""

import hashlib
import re
import string

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from rebooking.core.errors import NotAllowed
from rebooking.core.keyfiles import token_key
from rebooking.core.phrases import phrase
from review.models import Delivery
from review.portal import access_tokens, pages

_ALPHABET = string.digits + string.ascii_letters
_LENGTH = 12  # Which makes 71 bits. `rebooking.offers.tokens.redact` expects this length.
_PREVIEWER = re.compile(
    r"bot\b|crawler|spider|preview|facebookexternalhit|whatsapp|pagerenderer|googlemessages|snippet",
    re.IGNORECASE,
)


def length() -> int:
    """Return the length of a whole link, which a text must leave room for."""
    return len(settings.DESK_LINKS_TO + reverse("review:short_link", args=["0" * _LENGTH]))


def issue(delivery: Delivery) -> str:
    """Return the path of a delivery's link, and set its `link_digest`. The caller saves it."""
    code = _code(delivery)
    delivery.link_digest = _digest(code)
    return reverse("review:short_link", args=[code])


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def follow(request: HttpRequest, code: str) -> HttpResponse:
    """Let a passenger in. This stores nothing, so a previewer cannot use the link up or open it.

    A known previewer gets a page with nothing of the booking. A person mistaken for one presses on.
    """
    if request.method != "POST" and _is_previewer(request):
        return pages.render_page(request, "short_link", {})
    recent = Delivery.objects.filter(at__gt=timezone.now() - access_tokens.LIFETIME)
    found = recent.select_related("conversation__booking").filter(link_digest=_digest(code)).first()
    if found is None or not constant_time_compare(code, _code(found)):
        problem = NotAllowed(phrase("This link no longer works. Tell us which booking is yours."))
        return pages.render_page(request, "find", {"problem": problem})
    conversation = found.conversation
    token = access_tokens.issue(conversation.pk, conversation.booking.access_version)
    return access_tokens.admit(conversation.pk, token)


def _is_previewer(request: HttpRequest) -> bool:
    purpose = request.headers.get("Sec-Purpose") or request.headers.get("Purpose")
    is_named = _PREVIEWER.search(request.headers.get("User-Agent", ""))
    return bool(request.method == "HEAD" or purpose or is_named)


def _code(delivery: Delivery) -> str:
    signed = f"{delivery.pk} {delivery.conversation.booking.access_version}"
    digest = salted_hmac("short link", signed, token_key(), algorithm="sha256").digest()
    number, base = int.from_bytes(digest), len(_ALPHABET)
    return "".join(_ALPHABET[number // base**place % base] for place in range(_LENGTH))


def _digest(code: str) -> str:
    return hashlib.sha256(code.encode()).hexdigest()
