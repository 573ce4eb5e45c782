"""Receipts for expense claims. Each can be paid only once, on any booking."""

import hashlib

from approvals.models import Receipt, RefundRequest
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.locks import Space, lock
from rebooking.core.phrases import phrase
from rebooking.models import Offer
from rebooking.offers import lifecycle

MAX_BYTES = 5 * 1024 * 1024

# The type is judged by content, never by file name. None of these can run a script in a page.
_SIGNATURES = {
    b"%PDF-": "application/pdf",
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
}


def attach(offer: Offer, content: bytes, *, actor: Actor) -> Receipt:
    """Validate a receipt and attach it to an offer. The caller holds the booking's lock.

    It replaces an open offer for the same receipt on the same booking, so that a claim can be
    corrected until it is accepted. Any other live claim for it is a refusal.
    """
    if not content:
        raise Invalid(phrase("Expenses need a receipt."))
    content_type = next(
        (_SIGNATURES[prefix] for prefix in _SIGNATURES if content.startswith(prefix)), ""
    )
    if not content_type or len(content) > MAX_BYTES:
        problem = phrase("A receipt is a PDF, PNG or JPEG of {size} MB at most.")
        raise Invalid(problem.format(size=MAX_BYTES // 2**20))
    sha256 = hashlib.sha256(content).hexdigest()
    lock(Space.RECEIPT, sha256)
    for earlier in Offer.objects.filter(receipt__sha256=sha256):
        claim = _live_claim(earlier)
        if claim and claim.booking_id == offer.booking_id and claim.state in Offer.OPEN:
            lifecycle.withdraw([claim], because=lifecycle.SUPERSEDED, actor=actor)
        elif claim and actor.staff:
            raise Refusal(f"This receipt has already been claimed, on {claim.booking.locator}.")
        elif claim:
            raise Refusal(phrase("This receipt has already been claimed."))
    receipt = Receipt.objects.create(
        offer=offer, content=content, content_type=content_type, sha256=sha256
    )
    events.record("receipt.attached", receipt, actor=actor, sha256=sha256)
    return receipt


def for_offer(offer: Offer) -> Receipt | None:
    """Return an offer's receipt. Finance's lower offer has that of the request it replaced."""
    if lowered := RefundRequest.objects.filter(decisions__lower_offer=offer).first():
        return for_offer(lowered.offer)
    return Receipt.objects.defer("content").filter(offer=offer).first()


def _live_claim(offer: Offer) -> Offer | None:
    """Return the offer that is or could be paid on this one's receipt: itself or a lower one."""
    if lower := Offer.objects.filter(lowered_by__request__offer=offer).first():
        return _live_claim(lower)
    ended = RefundRequest.objects.filter(offer=offer, state__in=RefundRequest.UNCOUNTED)
    return None if offer.state == Offer.State.WITHDRAWN or ended.exists() else offer
