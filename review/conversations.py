"""What a passenger can do: open their conversation and write in it."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from rebooking import tokens
from rebooking.core import events
from rebooking.core.actors import DESK, Actor
from rebooking.core.errors import Throttled
from rebooking.core.policy import kill_switch
from rebooking.models import Booking
from review import drafts, handover, masking, texts, transcript
from review.models import LONGEST_MESSAGE, Conversation, Handover, Message

MOST_MESSAGES = 30
MOST_MESSAGES_PER = timedelta(minutes=5)


@transaction.atomic
def open_for(booking: Booking, *, actor: Actor) -> tuple[Conversation, bool]:
    """The booking's conversation, from whichever device or channel, and whether it is new."""
    conversation, created = Conversation.objects.get_or_create(booking=Booking.lock(booking.pk))
    if created:
        events.record("conversation.opened", conversation, actor=actor)
    return conversation, created


@transaction.atomic
def receive(conversation: Conversation, text: str, *, form_key: str = "", actor: Actor) -> Message:
    """Take a passenger's message. A form that a weak signal sends twice counts once."""
    text = masking.masked(tokens.redact(texts.clean(text, longest=LONGEST_MESSAGE)))
    conversation.lock()
    written = conversation.messages.filter(role=Message.Role.PASSENGER)
    if form_key and (first := written.filter(form_key=form_key, text=text).first()):
        return first
    if written.filter(at__gt=timezone.now() - MOST_MESSAGES_PER).count() >= MOST_MESSAGES:
        raise Throttled(
            "That is a lot of messages. We have them all; please wait a few minutes.",
            wait=MOST_MESSAGES_PER,
        )

    message = transcript.append(
        conversation,
        Message.Role.PASSENGER,
        text,
        event="passenger.wrote",
        actor=actor,
        form_key=form_key,
    )
    conversation.waiting_since = conversation.waiting_since or message.at
    conversation.save(update_fields=["waiting_since"])
    if conversation.state == Conversation.State.WITH_STAFF:
        return message
    if kill_switch.is_thrown():
        handover.hand_over(conversation, Handover.Reason.KILL_SWITCH, actor=DESK)
    else:
        drafts.ask_assistant(conversation, actor=actor)
    return message
