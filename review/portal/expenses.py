"""A passenger's own claim for what a disruption cost them. Finance reads every such receipt."""

from django.db import transaction

from approvals import receipts
from rebooking import entitlements
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.money import Money
from rebooking.models import Booking, Offer
from rebooking.offers import lifecycle, showing
from review.conversations import masking, notices

MOST_CLAIMS = 10
LONGEST_NOTE = 200


@transaction.atomic
def claim(
    booking: Booking, amount: Money, receipt: bytes, *, note: str = "", actor: Actor
) -> Offer:
    """Put the claim before the passenger as a card. Accepting it sends it to Finance."""
    booking = Booking.lock(booking.pk)
    if amount.minor <= 0:
        raise Invalid("The amount must be more than nothing.")
    if len(note) > LONGEST_NOTE:
        raise Invalid(f"Say what it was for in {LONGEST_NOTE} characters or fewer.")
    if not entitlements.of_booking(booking).is_disrupted:
        raise Refusal("Expenses are repaid after a cancellation or a long delay.", code="not_owed")
    if booking.offers.filter(ground=Offer.Ground.EXPENSES, made_by=None).count() >= MOST_CLAIMS:
        raise Refusal(f"You have sent {MOST_CLAIMS} receipts. Write to us about any more.")
    kind, ground = Offer.Kind.COMPENSATION, Offer.Ground.EXPENSES
    offer = lifecycle.create(booking, kind, ground, amount, [], masking.masked(note), actor)
    receipts.attach(offer, receipt, actor=actor)
    [offer] = showing.show(booking, [offer], actor=actor)
    text = "We have your receipt. Check the amount, then press Accept to send your claim."
    notices.post(booking, text).offers.add(offer)
    return offer
