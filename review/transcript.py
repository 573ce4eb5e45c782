"""The one way that a message is added. Import rules keep it to the door, notices and passengers."""

from typing import Any

from rebooking.core import events
from rebooking.core.actors import Actor
from review import signals
from review.models import Conversation, Message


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
    signals.messages_added.send(Message, messages=[message])
    return message
