"""Passengers whom news has not reached, and what staff can do about them."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import F, Max, Min, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.airline import EMAIL_DELAY
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.models import Acceptance, Segment
from review.conversations.handover import CONTACT_CENTRE
from review.models import Conversation, Message
from review.models.passengers import Letter
from review.portal import notifications

OVERDUE_AFTER = timedelta(minutes=15)
"""Mail that has waited this long has not arrived, whatever is holding it up."""

CHANNELS = {
    Acceptance.Channel.PHONE.value: "By phone",
    Acceptance.Channel.IN_PERSON.value: "In person",
    "other": "Another way",
}
MAX_SHOWN = 3
_STILL_STRANDED = timedelta(days=1)


def conversation_ids() -> QuerySet[Letter, object]:
    waited = EMAIL_DELAY.get() + (OVERDUE_AFTER if settings.DESK_EMAIL_URL else timedelta(0))
    stuck = Letter.objects.filter(~Q(problem="") | Q(at__lte=timezone.now() - waited))
    return stuck.order_by().values_list("conversation", flat=True).distinct()


def conversations() -> QuerySet[Conversation]:
    """Soonest flight first, each with that flight, `since`, `unseen` and `problem`."""
    flights = Segment.objects.filter(
        booking=OuterRef("booking"),
        state__in=Segment.CURRENT,
        flight__estimated_departs__gt=timezone.now() - _STILL_STRANDED,
    )
    soonest = flights.order_by("flight__estimated_departs")
    found = Conversation.objects.filter(pk__in=conversation_ids()).annotate(
        next_departure=Subquery(soonest.values("flight__estimated_departs")[:1]),
        next_origin=Subquery(soonest.values("flight__origin")[:1]),
        since=Min("letters__at"),
        unseen=Max("letters__pk"),
        problem=Max("letters__problem"),
    )
    ordered = found.order_by(F("next_departure").asc(nulls_last=True), "since", "pk")
    return ordered.select_related("booking").prefetch_related("booking__passengers")


def unseen_messages(listed: Sequence[Any]) -> dict[UUID, list[Message]]:
    """What staff have to pass on, for each of these `conversations`: its last few messages."""
    ours = Message.objects.filter(conversation__in=listed).exclude(role=Message.Role.PASSENGER)
    by_conversation = defaultdict(list)
    for message in ours:
        by_conversation[message.conversation_id].append(message)
    unseen = {}
    for conversation in listed:
        messages = by_conversation[conversation.pk][-MAX_SHOWN:]
        new = [message for message in messages if message.at >= conversation.since]
        unseen[conversation.pk] = new or messages[-1:]
    return unseen


@transaction.atomic
def record_told(conversation: Conversation, *, up_to: int, channel: str, actor: Actor) -> None:
    """Staff have passed on the news that they saw. Anything newer stays on the list."""
    actor.require(*CONTACT_CENTRE)
    if channel not in CHANNELS:
        raise Invalid("Say how you told them.")
    conversation.lock()
    if not notifications.cancel_seen(conversation.pk, up_to=up_to):
        raise Stale("They have been told already. Nothing changed.")
    events.record("passenger.told_by_staff", conversation, actor=actor, channel=channel)


@transaction.atomic
def try_again(conversation: Conversation, *, actor: Actor) -> None:
    actor.require(*CONTACT_CENTRE)
    conversation.lock()
    if not notifications.can_reach(conversation.booking):
        raise Refusal("No e-mail can be sent without a mail server and a valid address.")
    if not notifications.send_afresh(conversation.letters.all()):
        raise Stale("They have been told already. Nothing changed.")
    events.record("email.tried_again", conversation, actor=actor)
