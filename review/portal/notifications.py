"""Keeping track of news that a passenger has not seen. `mail` tells them of what is left."""

# MERGED: Passengers whom news has not reached, and what staff can do about them.

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.db.models import F, Max, Min, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from approvals.models import Payout, RefundRequest
from rebooking.core import bulk, events, jobs
from rebooking.core.actors import DESK, Actor
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.core.policy import EMAIL_DELAY
from rebooking.models import Acceptance, Booking, Offer, Segment
from rebooking.models.rights import Breakage
from review.conversations.handover import CONTACT_CENTRE
from review.models import Briefing, Conversation, Letter, Message

KEPT_FOR = timedelta(days=30)
"""Until then, news that has reached nobody is tried again and listed for staff."""

_TOPICS: dict[str, Letter.Topic] = {
    Message.Role.ASSISTANT: Letter.Topic.REPLY,
    Message.Role.STAFF: Letter.Topic.REPLY,
    Message.Role.NOTICE: Letter.Topic.UPDATE,
}
_DECIDED = (RefundRequest.State.PAYING, RefundRequest.State.REJECTED)


OVERDUE_AFTER = timedelta(minutes=15)
"""Mail that has waited this long has not arrived, whatever is holding it up."""

CHANNELS = {
    Acceptance.Channel.PHONE.value: "By phone",
    Acceptance.Channel.IN_PERSON.value: "In person",
    "other": "Another way",
}
MAX_SHOWN = 3
_STILL_STRANDED = timedelta(days=1)


def can_reach(booking: Booking) -> bool:
    """Whether the desk sends mail, and the booking has exactly one address to send it to."""
    try:
        validate_email(booking.email)
    except ValidationError:
        return False
    return bool(settings.DESK_EMAIL_URL)


def notify_of_messages(*, messages: Iterable[Message], **_: Any) -> None:
    news = [message for message in messages if message.role in _TOPICS]
    since = min((message.at for message in news), default=None)
    _note([(message.conversation_id, _TOPICS[message.role]) for message in news], since)


def notify_of_decision(*, refund: RefundRequest, actor: Actor, **_: Any) -> None:
    if actor.staff is None or refund.state not in _DECIDED:
        return
    failed_before = refund.payouts.filter(state=Payout.State.FAILED)
    if refund.state == RefundRequest.State.PAYING and failed_before.exists():
        return  # Another attempt at paying is no new decision.
    theirs = Conversation.objects.filter(booking=refund.booking_id).values_list("pk", flat=True)
    _note([(conversation_id, Letter.Topic.DECISION) for conversation_id in theirs])


def latest_unseen(conversation_id: UUID) -> int | None:
    """What a page gives back to `cancel_seen`, once it is on screen."""
    unseen = Letter.objects.filter(conversation=conversation_id)
    return max(unseen.values_list("pk", flat=True), default=None)


def mark_seen(conversation_id: UUID, *, up_to: int) -> bool:
    """They have this news. Says whether any of it was still waiting."""
    return mark_delivered(
        conversation_id, Letter.objects.filter(conversation=conversation_id, pk__lte=up_to)
    )


def mark_delivered(conversation_id: UUID, delivered: QuerySet[Letter]) -> bool:
    """Drop letters whose news has reached the passenger, whose time to choose starts now."""
    if (newest := delivered.aggregate(at=Max("at"))["at"]) is None:  # A read blocks nobody.
        return False
    theirs = Briefing.objects.filter(booking__conversation=conversation_id)
    with transaction.atomic():
        theirs.filter(reached_at=None, told_at__lte=newest).update(reached_at=timezone.now())
        delivered.delete()
    return True


def resend(letters: QuerySet[Letter]) -> int:
    return letters.update(problem="", leases=0, leased_until=None, wake_at=timezone.now())


def resend_to_new_addresses(*, booking_ids: Iterable[int], **_: Any) -> None:
    """Try the new address with what failed, and with what may have gone to a stranger."""
    for ids in bulk.batches(booking_ids):
        standing = Breakage.objects.filter(booking__in=ids, stands=True, told_at__isnull=False)
        offered = Offer.objects.filter(booking__in=ids, state=Offer.State.SHOWN)
        undecided = Conversation.objects.filter(
            Q(booking__in=standing.values("booking")) | Q(booking__in=offered.values("booking"))
        )
        Briefing.objects.filter(booking__in=ids).update(reached_at=None)
        _note([(pk, Letter.Topic.UPDATE) for pk in undecided.values_list("pk", flat=True)])
        resend(Letter.objects.filter(conversation__booking__in=ids))


def delete_expired() -> None:
    old = Letter.objects.filter(at__lt=timezone.now() - KEPT_FOR)
    if ids := set(old.values_list("conversation", flat=True)[: jobs.BATCH]):
        with transaction.atomic():
            old.filter(conversation__in=ids).delete()
            theirs = Conversation.objects.filter(pk__in=ids)
            events.record_many("email.given_up", ((row, {}) for row in theirs), actor=DESK)


def _note(news: list[tuple[UUID, Letter.Topic]], since: datetime | None = None) -> None:
    """No doorbell: nothing is due yet, and the sweep rings once for all that is."""
    if news:
        at = since or timezone.now()
        due = timezone.now() + EMAIL_DELAY.get()
        Letter.objects.bulk_create(
            (
                Letter(conversation_id=whose, topic=topic, at=at, wake_at=due)
                for whose, topic in news
            ),
            batch_size=1_000,
        )


def unreached_ids() -> QuerySet[Letter, object]:
    waited = EMAIL_DELAY.get() + (OVERDUE_AFTER if settings.DESK_EMAIL_URL else timedelta(0))
    stuck = Letter.objects.filter(~Q(problem="") | Q(at__lte=timezone.now() - waited))
    return stuck.order_by().values_list("conversation", flat=True).distinct()


def unreached_conversations() -> QuerySet[Conversation]:
    """Soonest flight first, each with that flight, `since`, `unseen` and `problem`."""
    flights = Segment.objects.filter(
        booking=OuterRef("booking"),
        state__in=Segment.CURRENT,
        flight__estimated_departs__gt=timezone.now() - _STILL_STRANDED,
    )
    soonest = flights.order_by("flight__estimated_departs")
    found = Conversation.objects.filter(pk__in=unreached_ids()).annotate(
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
    if not mark_seen(conversation.pk, up_to=up_to):
        raise Stale("They have been told already. Nothing changed.")
    events.record("passenger.told_by_staff", conversation, actor=actor, channel=channel)


@transaction.atomic
def retry_email(conversation: Conversation, *, actor: Actor) -> None:
    actor.require(*CONTACT_CENTRE)
    conversation.lock()
    if not can_reach(conversation.booking):
        raise Refusal("No e-mail can be sent without a mail server and a valid address.")
    if not resend(conversation.letters.all()):
        raise Stale("They have been told already. Nothing changed.")
    events.record("email.tried_again", conversation, actor=actor)
