"""Notices are written by code from records. They hold nobody's words, so need no review."""

from rebooking.core import events
from rebooking.core.actors import DESK
from rebooking.models import Booking
from review.conversations import messaging, transcript
from review.models import Conversation, Message


def post(booking: Booking, text: str) -> Message:
    conversation, _ = messaging.open_for(booking, actor=DESK)
    return transcript.append(
        conversation, Message.Role.NOTICE, text, event="notice.posted", actor=DESK
    )


def post_to_all(texts: dict[Booking, str], kind: str = Message.Kind.STATUS) -> list[Message]:
    """News of each booking's trip, which reopens its conversation. The caller holds their locks."""
    theirs = messaging.open_for_all(texts, actor=DESK)
    closed = [each for each in theirs.values() if each.state == Conversation.State.CLOSED]
    reopened = Conversation.objects.filter(pk__in=[each.pk for each in closed])
    reopened.update(state=Conversation.State.WITH_PASSENGER)
    events.record_many("conversation.reopened", ((each, {}) for each in closed), actor=DESK)
    return transcript.append_notices(
        {theirs[each.pk]: texts[each] for each in texts}, kind=kind, actor=DESK
    )
