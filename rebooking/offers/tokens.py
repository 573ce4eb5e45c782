"""Creating and verifying acceptance tokens, which let a passenger accept one offer.

A token is its row's id plus an HMAC of that row and the offer's terms. So a copy of the database is
not enough to redeem one, and a token stops working if the terms are altered.
"""

import re
import uuid

from django.utils.crypto import constant_time_compare, salted_hmac

from rebooking.core.errors import Invalid
from rebooking.core.keyfiles import token_key
from rebooking.core.phrases import phrase
from rebooking.models import AcceptanceToken, Offer

# An id and a signature. A passenger's access token has a timestamp between the two. The code in a
# text's short link opens the page too, and phones quote it when they react to a text.
_SECRET = re.compile(r"[0-9a-f]{32}(\.\w{1,8})?\.[\w-]{43,64}|(?<=/t/)\w{12}", re.ASCII)


def token_for(offer: Offer) -> str | None:
    """Return the token that accepts this offer, if it is shown. Only the passenger may see it."""
    if offer.present_state != Offer.State.SHOWN:
        return None
    token = next(token for token in offer.tokens.all() if token.expires_at == offer.expires_at)
    return f"{token.pk.hex}.{_signature(token)}"


def find(text: str) -> AcceptanceToken:
    """Return the row of a token whose signature is valid. Raises `Invalid` otherwise."""
    public, _, signature = text.strip().partition(".")
    try:
        token = AcceptanceToken.objects.select_related("offer").get(pk=uuid.UUID(public))
    except (ValueError, AcceptanceToken.DoesNotExist):
        raise invalid_token() from None
    if not constant_time_compare(signature, _signature(token)):
        raise invalid_token()
    return token


def redact(text: str) -> str:
    """Remove any token that a passenger has pasted into text, before others can read it."""
    return _SECRET.sub("[removed]", text)


def invalid_token() -> Invalid:
    return Invalid(
        phrase("That is not an offer for this booking. Nothing changed."), code="invalid_token"
    )


def _signature(token: AcceptanceToken) -> str:
    signed = f"{token.pk.hex} {token.expires_at.timestamp()} {token.offer.digest()}"
    return salted_hmac("acceptance", signed, token_key(), algorithm="sha256").hexdigest()
