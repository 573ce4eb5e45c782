"""Catching a mistake on a card: before it is sent, and after."""

from decimal import Decimal

from django.db import transaction

from approvals import rates
from rebooking.core import reference_rates
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.core.money import Money
from rebooking.models import Booking, Offer
from rebooking.offers import lifecycle
from review.conversations import notices
from review.conversations.handover import CONTACT_CENTRE
from review.models import Conversation

MAX_USUAL = Money(1000_00)
WITHDRAWN_BY_STAFF = "Our staff withdrew this offer."


class UnusualSum(Refusal):
    code = "unusual_sum"

    def __init__(self, amount: Money, booking: Booking) -> None:
        super().__init__(
            f"{amount} is unusually large for a booking that cost {booking.paid}. "
            "Correct it, or tick the box to confirm it."
        )
        self.amount = amount


def check_sum(booking: Booking, amount: Money, *, confirmed: str) -> None:
    """Question a typed sum that is above both `MAX_USUAL` and what the passenger paid.

    `confirmed` is the sum that they were asked about, so a tick cannot carry over to another.
    """
    if amount.currency == booking.currency and amount.minor <= booking.paid_minor:
        return
    per_unit = reference_rates.DOLLARS_PER_UNIT.get(amount.currency, Decimal(1))
    if rates.in_dollars(amount, per_unit).minor > MAX_USUAL.minor and confirmed != str(amount):
        raise UnusualSum(amount, booking)


def replace_earlier_goodwill(offer: Offer, *, actor: Actor) -> None:
    """A second goodwill card corrects the first, unless that has been accepted."""
    if offer.ground == Offer.Ground.GOODWILL:
        earlier = offer.booking.offers.filter(kind=offer.kind, ground=offer.ground, pk__lt=offer.pk)
        lifecycle.withdraw(earlier, because=lifecycle.SUPERSEDED, actor=actor)


@transaction.atomic
def withdraw(conversation: Conversation, offer_id: int, *, actor: Actor) -> Offer:
    """Take back a card that has not been accepted. It is urgent, so it needs no taking over."""
    actor.require(*CONTACT_CENTRE)
    conversation.lock()
    offer = conversation.booking.offers.filter(pk=offer_id).exclude(shown_at=None).first()
    if offer is None:
        raise Invalid("The passenger has been sent no such offer.")
    if offer.state in Offer.TAKEN_UP:
        raise Stale("They have already accepted it. A lead or Finance can stop money that waits.")
    if offer.state != Offer.State.WITHDRAWN:
        lifecycle.withdraw([offer], because=WITHDRAWN_BY_STAFF, actor=actor)
        what = "new flights" if offer.kind == Offer.Kind.ITINERARY else offer.amount
        notices.post(conversation.booking, f"We have withdrawn our offer of {what}.")
    return offer
