"""Opening a booking's conversation, and receiving the passenger's messages."""

from collections.abc import Collection
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from rebooking.core import events, policy
from rebooking.core.actors import DESK, Actor
from rebooking.core.errors import Throttled
from rebooking.core.phrases import phrase
from rebooking.core.queries import one_or_none
from rebooking.models import Booking
from rebooking.offers import tokens
from review import drafts, signals
from review.conversations import handover, masking, topics, transcript
from review.models import MAX_MESSAGE_LENGTH, Conversation, Handover, Message, clean_text

MAX_MESSAGES = 30
MAX_MESSAGES_PER = timedelta(minutes=5)
"""A passenger may send `MAX_MESSAGES` in any period of this length."""


@transaction.atomic(savepoint=False)
def open_conversation(booking: Booking, *, actor: Actor) -> tuple[Conversation, bool]:
    """Get or create the booking's conversation. Return it, and whether it is new.

    A booking has one conversation, shared by every device and channel.
    """
    Booking.take_lock(booking.pk)
    if conversation := one_or_none(Conversation.objects.filter(booking=booking.pk)):
        return conversation, False
    conversation = Conversation.objects.create(booking=Booking.objects.get(pk=booking.pk))
    events.record("conversation.opened", conversation, actor=actor)
    return conversation, True


def open_conversations(bookings: Collection[Booking], *, actor: Actor) -> dict[int, Conversation]:
    """Get or create these bookings' conversations, and return them by booking id.

    The caller holds the bookings' locks.
    """
    existing = {
        conversation.booking_id: conversation
        for conversation in Conversation.objects.filter(booking__in=bookings)
    }
    for booking in bookings:
        if booking.pk in existing:
            existing[booking.pk].booking = booking
    opened = Conversation.objects.bulk_create(
        Conversation(booking=booking) for booking in bookings if booking.pk not in existing
    )
    events.record_many(
        "conversation.opened", ((conversation, {}) for conversation in opened), actor=actor
    )
    return existing | {conversation.booking_id: conversation for conversation in opened}


@transaction.atomic
def receive(conversation: Conversation, text: str, *, form_key: str = "", actor: Actor) -> Message:
    """Store a passenger's message, and have the assistant or staff answer it.

    Acceptance tokens and card and passport numbers are removed first. Idempotent on `form_key`,
    since phones resend forms.
    """
    text = masking.masked(tokens.redact(clean_text(text, max_length=MAX_MESSAGE_LENGTH)))
    conversation.lock()
    written = Message.objects.filter(conversation=conversation.pk, role=Message.Role.PASSENGER)
    earlier = list(written.order_by().values_list("form_key", "at"))
    is_resent = form_key and any(key == form_key for key, _ in earlier)
    if is_resent and (sent_before := written.filter(form_key=form_key, text=text).first()):
        return sent_before
    since = timezone.now() - MAX_MESSAGES_PER
    if sum(at > since for _, at in earlier) >= MAX_MESSAGES:
        raise Throttled(
            phrase("That is a lot of messages. We have them all; please wait a few minutes."),
            wait=MAX_MESSAGES_PER,
        )

    if conversation.priority == Conversation.Priority.SELF_SERVED:  # They want something more.
        conversation.priority = Conversation.Priority.NORMAL
        conversation.save(update_fields=["priority"])
    message = transcript.append(
        conversation,
        Message.Role.PASSENGER,
        text,
        event="passenger.wrote",
        actor=actor,
        form_key=form_key,
    )
    conversation.waiting_since = conversation.waiting_since or message.at
    sorted_by = topics.note(conversation, [text]) if conversation.is_with_staff else []
    conversation.save(update_fields=["waiting_since", *sorted_by])
    if not conversation.is_with_staff and policy.kill_switch_is_on():
        handover.hand_over(conversation, Handover.Reason.KILL_SWITCH, actor=DESK)
    if conversation.is_with_staff:
        signals.left_to_staff.send(Conversation, conversation=conversation, texts=[text])
    else:
        drafts.ask_assistant(conversation, about=message, actor=actor)
    return message
