"""What a passenger can do: open their conversation and write in it."""

from collections.abc import Collection
from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from rebooking import tokens
from rebooking.core import events, prepared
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
    booking = Booking.lock(booking.pk)
    found = _conversation_of(booking.pk)
    conversation = found[0] if found else prepared.insert(Conversation(booking=booking))
    if not found:
        events.record("conversation.opened", conversation, actor=actor)
    return conversation, not found


def open_for_all(bookings: Collection[Booking], *, actor: Actor) -> dict[int, Conversation]:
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
    text = masking.masked(tokens.redact(texts.clean(text, longest=LONGEST_MESSAGE)))
    conversation.lock()
    if form_key and (sent_before := _sent_with(conversation.pk, form_key, text)):
        return sent_before[0]
    if len(_written_since(conversation.pk, timezone.now() - MOST_MESSAGES_PER)) >= MOST_MESSAGES:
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
    prepared.update(conversation, "waiting_since")
    if conversation.state == Conversation.State.WITH_STAFF:
        return message
    if kill_switch.is_thrown():
        handover.hand_over(conversation, Handover.Reason.KILL_SWITCH, actor=DESK)
    else:
        drafts.ask_assistant(conversation, actor=actor)
    return message


@prepared.query
def _conversation_of(booking_id: int) -> QuerySet[Conversation]:
    return Conversation.objects.filter(booking=booking_id)


@prepared.query
def _sent_with(conversation_id: UUID, form_key: str, text: str) -> QuerySet[Message]:
    return _written_in(conversation_id).filter(form_key=form_key, text=text)


@prepared.query
def _written_since(conversation_id: UUID, since: datetime) -> QuerySet[Message, int]:
    return _written_in(conversation_id).filter(at__gt=since).values_list("pk", flat=True)


def _written_in(conversation_id: UUID) -> QuerySet[Message]:
    return Message.objects.filter(conversation=conversation_id, role=Message.Role.PASSENGER)
