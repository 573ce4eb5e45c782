"""The one way that a message is added. Import rules keep it to the door, notices and passengers."""

from typing import Any

from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid
from review.models import Conversation, Message


def clean(text: str, *, longest: int) -> str:
    text = text.strip()
    if not any(character.isprintable() and not character.isspace() for character in text):
        raise Invalid("The message is empty.", code="empty_message")
    if len(text) > longest:
        raise Invalid(
            f"The message has {len(text):,} characters, and the most is {longest:,}.",
            code="message_too_long",
        )
    return text


def append(
    conversation: Conversation,
    role: Message.Role,
    text: str,
    *,
    event: str,
    actor: Actor,
    **fields: Any,
) -> Message:
    """The caller holds the booking's lock."""
    last = conversation.messages.last()
    message = conversation.messages.create(
        number=last.number + 1 if last else 1, role=role, text=text, **fields
    )
    events.record(event, message, actor=actor)
    return message
