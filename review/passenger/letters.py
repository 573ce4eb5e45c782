"""Keeping track of news that a passenger has not seen. `mail` tells them of what is left."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db.models import QuerySet
from django.utils import timezone

from approvals.models import Payout, RefundRequest
from rebooking.core import prepared
from rebooking.core.actors import Actor
from rebooking.core.policy.airline import EMAIL_DELAY
from rebooking.models import Booking
from review.models import Conversation, Message
from review.models.passengers import Letter

_TOPICS: dict[str, Letter.Topic] = {
    Message.Role.ASSISTANT: Letter.Topic.REPLY,
    Message.Role.STAFF: Letter.Topic.REPLY,
    Message.Role.NOTICE: Letter.Topic.UPDATE,
}
_DECIDED = (RefundRequest.State.PAYING, RefundRequest.State.REJECTED)


def can_reach(booking: Booking) -> bool:
    """Whether the desk sends mail, and the booking has exactly one address to send it to."""
    try:
        validate_email(booking.email)
    except ValidationError:
        return False
    return bool(settings.DESK_EMAIL_URL)


def note_messages(*, messages: Iterable[Message], **_: Any) -> None:
    _note([(each.conversation_id, _TOPICS[each.role]) for each in messages if each.role in _TOPICS])


def note_decision(*, refund: RefundRequest, actor: Actor, **_: Any) -> None:
    if actor.staff is None or refund.state not in _DECIDED:
        return
    failed_before = refund.payouts.filter(state=Payout.State.FAILED)
    if refund.state == RefundRequest.State.PAYING and failed_before.exists():
        return  # Another attempt at paying is no new decision.
    theirs = Conversation.objects.filter(booking=refund.booking_id).values_list("pk", flat=True)
    _note([(conversation_id, Letter.Topic.DECISION) for conversation_id in theirs])


def latest(conversation_id: UUID) -> int | None:
    """What a page gives back to `cancel_seen`, once it is on screen."""
    return max(_unseen(conversation_id), default=None)


def cancel_seen(conversation_id: UUID, *, up_to: int) -> None:
    seen = Letter.objects.filter(conversation=conversation_id, pk__lte=up_to)
    if seen.exists():  # A read blocks nobody.
        seen.delete()


def _note(news: list[tuple[UUID, Letter.Topic]]) -> None:
    """No doorbell: nothing is due yet, and the sweep rings once for all that is."""
    if news and settings.DESK_EMAIL_URL:
        due = timezone.now() + EMAIL_DELAY.get()
        Letter.objects.bulk_create(
            (Letter(conversation_id=whose, topic=topic, wake_at=due) for whose, topic in news),
            batch_size=1_000,
        )


@prepared.query
def _unseen(conversation_id: UUID) -> QuerySet[Letter, int]:
    return Letter.objects.filter(conversation=conversation_id).values_list("pk", flat=True)
