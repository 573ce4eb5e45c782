"""Offering to cancel a trip by choice. Its money then meets the same line as any other."""

from django.db import transaction

from rebooking.core.actors import Actor
from rebooking.core.errors import Refusal
from rebooking.models import Booking, Offer
from rebooking.offers import lifecycle, money_offers, quotes


@transaction.atomic
def offer(booking: Booking, *, note: str = "", actor: Actor) -> Offer:
    """What the rules give back for the flights ahead. Only staff offer it less a fee."""
    booking = Booking.lock(booking.pk)
    quote = quotes.for_cancelling(booking)
    if quote.ground == Offer.Ground.DISRUPTION:
        return money_offers.offer_refund(booking, note=note, actor=actor)
    quote.check(actor)
    if quote.back is None:
        raise Refusal(f"{quote.sentence} So there is no sum to offer.", code="not_owed")
    return lifecycle.create(
        booking, quote.kind, quote.ground, quote.back, quote.segments, note, actor, quote.basis
    )
