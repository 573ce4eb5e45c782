"""Noting that a passenger rebooked or took a refund by themselves, while staff had their case.

Staff see it, and serve those who are still stuck first. The conversation is never closed for it,
since the passenger may have asked for something else. Callers hold the booking's lock.
"""

from collections.abc import Iterable
from typing import Any

from approvals.models import RefundRequest
from rebooking.bookings import trips
from rebooking.core.queries import one_or_none
from rebooking.models import Confirmation, Offer
from review.conversations import handover
from review.models import Conversation

Priority = Conversation.Priority


def note_acceptance(*, offer: Offer, **_: Any) -> None:
    """Note new flights or a refund that the passenger accepted after the latest hand-over.

    They keep their place in the inbox if it is urgent, or if another journey is still disrupted.
    """
    conversation = one_or_none(
        Conversation.objects.filter(booking=offer.booking_id, state=Conversation.State.WITH_STAFF)
    )
    if conversation is None or not _changed_their_own_trip(offer):
        return
    if handover.arrivals(conversation).filter(at__gt=offer.acceptance.at).exists():
        return
    conversation.self_served = offer.acceptance
    if conversation.waiting_since and conversation.priority == Priority.NORMAL:
        is_stuck = any(journey.is_broken for journey in trips.journeys_of(conversation.booking))
        conversation.priority = Priority.NORMAL if is_stuck else Priority.SELF_SERVED
    conversation.save(update_fields=["self_served", "priority"])


def note_confirmed_change(*, change: Confirmation, **_: Any) -> None:
    """Note new flights once the reservation system has confirmed them."""
    if change.is_rebooking and change.state == Confirmation.State.CONFIRMED:
        note_acceptance(offer=change.offer)


def forget_withdrawn_refund(*, refunds: list[RefundRequest], **_: Any) -> None:
    """Give the passenger their place back if they withdraw the refund that they took."""
    for refund in refunds:
        if refund.state == RefundRequest.State.WITHDRAWN:
            theirs = Conversation.objects.filter(booking=refund.booking_id)
            forget(theirs.filter(self_served__offer=refund.offer_id))


def forget(conversations: Iterable[Conversation]) -> None:
    """Give these passengers their place back, since they may be stuck again."""
    for conversation in conversations:
        if changed := conversation.forget_self_service():
            conversation.save(update_fields=changed)


def _changed_their_own_trip(offer: Offer) -> bool:
    is_theirs = offer.state == Offer.State.ACCEPTED and offer.acceptance.how == "by_token"
    return is_theirs and (offer.kind == Offer.Kind.ITINERARY or offer.segments.exists())
