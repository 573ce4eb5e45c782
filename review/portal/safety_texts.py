"""Which passengers are owed the safety notice by text. `texts` sends it.

The notice answers what someone has just written, where they wrote it. So it is texted only if their
last message before the hand-over was a text: a booking's phone may be an agency's, or belong to the
very person whom they fear. It is never e-mailed, and holds no link.

It is found from the hand-overs, since the agent's workers, which make most of them, may not write
notifications.
"""

from django.db import transaction
from django.db.models import F, OuterRef, QuerySet, Subquery

from review.models import TEXT_KEY, Channel, Conversation, Delivery, Handover, Message
from review.portal import opt_outs

_IN_DANGER = {
    "conversation__state": Conversation.State.WITH_STAFF,
    "conversation__priority": Conversation.Priority.DANGER,
}


def store_new() -> bool:
    """Store a `Delivery` for each hand-over that is owed one. Return whether there were any."""
    theirs = Message.objects.filter(
        conversation=OuterRef("conversation"), role=Message.Role.PASSENGER, at__lte=OuterRef("at")
    )
    owed = Handover.objects.alias(key=Subquery(theirs.reverse().values("form_key")[:1])).filter(
        **_IN_DANGER,
        reason=Handover.Reason.DANGER,
        at__gte=F("conversation__waiting_since"),
        key__startswith=TEXT_KEY,
        safety_text=None,
    )
    owed = owed.select_related("conversation__booking")
    return sum(_store(one) for one in owed if opt_outs.can_text(one.conversation.booking)) > 0


def unsent() -> QuerySet[Delivery]:
    """Return those that Twilio is not known to have, until staff answer the passenger."""
    return Delivery.objects.filter(
        **_IN_DANGER,
        state=Delivery.State.SENDING,
        handover__at__gte=F("conversation__waiting_since"),
    )


@transaction.atomic
def _store(handover: Handover) -> bool:
    conversation = handover.conversation
    conversation.lock()
    if not (phone := conversation.booking.phone):  # It has just been erased.
        return False
    fields = {"channel": Channel.TEXT, "address": phone, "up_to": 0}
    return conversation.deliveries.get_or_create(handover=handover, defaults=fields)[1]
