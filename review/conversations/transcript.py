"""The only code that adds messages to a conversation.

An import contract lets just three modules use it: `door`, `notices` and `messaging`. So nothing can
show a passenger a reply without going through the door.

Every addition sends `messages_added`, on which `portal.notifications.notify_of_messages` schedules
an e-mail for a passenger who may have left the page.
"""

from collections.abc import Mapping
from typing import Any

from django.db.models import Max

from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.phrases import translations
from review import signals
from review.models import Conversation, Message

Topics = list[tuple[str, int]]
"""What a notice reports, as stored in `Message.about`."""

_LATEST_NUMBERS = Message.objects.order_by("-number").values_list("number", flat=True)


def append(
    conversation: Conversation,
    role: Message.Role,
    text: str,
    *,
    event: str,
    actor: Actor,
    logged: Mapping[str, object] | None = None,
    **fields: Any,
) -> Message:
    """Add the next message and record `event`, with `logged`. The caller holds the lock."""
    last = next(iter(_LATEST_NUMBERS.filter(conversation=conversation.pk)[:1]), 0)
    if role == Message.Role.NOTICE:
        fields["translations"] = translations(text, conversation.reads)
    message = Message.objects.create(
        conversation=conversation, number=last + 1, role=role, text=text, **fields
    )
    events.record(event, message, actor=actor, **(logged or {}))
    signals.messages_added.send(Message, messages=[message])
    return message


def append_notices(
    notices: dict[Conversation, str], *, kind: str, about: Mapping[int, Topics], actor: Actor
) -> list[Message]:
    """Add one notice to each conversation, in bulk. The caller holds the bookings' locks.

    `about` is by booking id.
    """
    earlier = Message.objects.filter(conversation__in=notices).order_by()
    last = dict(earlier.values_list("conversation").annotate(Max("number")))
    messages = [
        Message(
            conversation=conversation,
            number=last.get(conversation.pk, 0) + 1,
            role=Message.Role.NOTICE,
            kind=kind,
            about=about.get(conversation.booking_id, []),
            text=text,
            translations=translations(text, conversation.reads),
        )
        for conversation, text in notices.items()
    ]
    Message.objects.bulk_create(messages)
    events.record_many("notice.posted", ((message, {}) for message in messages), actor=actor)
    if messages:
        signals.messages_added.send(Message, messages=messages)
    return messages
