"""What a passenger can do: open their conversation and write in it."""

from collections.abc import Collection
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from rebooking.core import events, policy
from rebooking.core.actors import DESK, Actor
from rebooking.core.errors import Throttled
from rebooking.models import Booking
from rebooking.offers import tokens
from review import drafts, models
from review.conversations import handover, masking, transcript
from review.models import MAX_MESSAGE_LENGTH, Conversation, Handover, Message

MAX_MESSAGES = 30
MAX_MESSAGES_PER = timedelta(minutes=5)


@transaction.atomic
def open_conversation(booking: Booking, *, actor: Actor) -> tuple[Conversation, bool]:
    """The booking's conversation, from whichever device or channel, and whether it is new."""
    Booking.take_lock(booking.pk)
    if conversation := Conversation.objects.filter(booking=booking).first():
        return conversation, False
    conversation = Conversation.objects.create(booking=Booking.objects.get(pk=booking.pk))
    events.record("conversation.opened", conversation, actor=actor)
    return conversation, True


def open_conversations(bookings: Collection[Booking], *, actor: Actor) -> dict[int, Conversation]:
    """By booking, opening those that are missing. The caller holds the bookings' locks."""
    theirs = {each.booking_id: each for each in Conversation.objects.filter(booking__in=bookings)}
    opened = Conversation.objects.bulk_create(
        Conversation(booking=booking) for booking in bookings if booking.pk not in theirs
    )
    events.record_many("conversation.opened", ((each, {}) for each in opened), actor=actor)
    return theirs | {each.booking_id: each for each in opened}


@transaction.atomic
def receive(conversation: Conversation, text: str, *, form_key: str = "", actor: Actor) -> Message:
    """Take a passenger's message. A form that a weak signal sends twice counts once."""
    text = masking.masked(tokens.redact(models.clean_text(text, longest=MAX_MESSAGE_LENGTH)))
    conversation.lock()
    written = conversation.messages.filter(role=Message.Role.PASSENGER)
    if form_key and (sent_before := written.filter(form_key=form_key, text=text).first()):
        return sent_before
    if written.filter(at__gt=timezone.now() - MAX_MESSAGES_PER).count() >= MAX_MESSAGES:
        raise Throttled(
            "That is a lot of messages. We have them all; please wait a few minutes.",
            wait=MAX_MESSAGES_PER,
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
    if policy.kill_switch_is_on():
        handover.hand_over(conversation, Handover.Reason.KILL_SWITCH, actor=DESK)
    else:
        drafts.ask_assistant(conversation, about=message, actor=actor)
    return message
