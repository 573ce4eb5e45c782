"""Track what each passenger has not yet seen, and who has not been reached at all.

Each reply, notice or decision creates a notification, stored as a `Letter`. It is deleted when the
passenger sees their page, `mail` delivers it, or staff record that they passed it on.
"""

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
"""How long an undelivered notification is retried and listed for staff."""

_TOPICS: dict[str, Letter.Topic] = {
    Message.Role.ASSISTANT: Letter.Topic.REPLY,
    Message.Role.STAFF: Letter.Topic.REPLY,
    Message.Role.NOTICE: Letter.Topic.UPDATE,
}
_DECIDED = (RefundRequest.State.PAYING, RefundRequest.State.REJECTED)

OVERDUE_AFTER = timedelta(minutes=15)
"""A passenger whose e-mail is this late counts as unreached, whatever the cause."""

CHANNELS = {
    Acceptance.Channel.PHONE.value: "By phone",
    Acceptance.Channel.IN_PERSON.value: "In person",
    "other": "Another way",
}
MAX_SHOWN = 3
_STILL_STRANDED = timedelta(days=1)


def notify_of_messages(*, messages: Iterable[Message], **_: Any) -> None:
    """Create a notification for each new reply or notice. Receives `messages_added`."""
    news = [message for message in messages if message.role in _TOPICS]
    since = min((message.at for message in news), default=None)
    _create([(message.conversation_id, _TOPICS[message.role]) for message in news], since)


def notify_of_decision(*, refund: RefundRequest, actor: Actor, **_: Any) -> None:
    """Create a notification when Finance approves or rejects. Receives `refund_changed`."""
    if actor.staff is None or refund.state not in _DECIDED:
        return
    failed_before = refund.payouts.filter(state=Payout.State.FAILED)
    if refund.state == RefundRequest.State.PAYING and failed_before.exists():
        return  # Retrying a payment is not a new decision.
    theirs = Conversation.objects.filter(booking=refund.booking_id).values_list("pk", flat=True)
    _create([(conversation_id, Letter.Topic.DECISION) for conversation_id in theirs])


def resend_to_new_addresses(*, booking_ids: Iterable[int], **_: Any) -> None:
    """Mail a booking's new address. Receives `addresses_changed`.

    It gets whatever failed to arrive, and word of any open choice, since the earlier e-mail may
    have gone to a stranger.
    """
    for ids in bulk.batches(booking_ids):
        standing = Breakage.objects.filter(booking__in=ids, stands=True, told_at__isnull=False)
        offered = Offer.objects.filter(booking__in=ids, state=Offer.State.SHOWN)
        undecided = Conversation.objects.filter(
            Q(booking__in=standing.values("booking")) | Q(booking__in=offered.values("booking"))
        )
        Briefing.objects.filter(booking__in=ids).update(reached_at=None)
        _create([(pk, Letter.Topic.UPDATE) for pk in undecided.values_list("pk", flat=True)])
        resend(Letter.objects.filter(conversation__booking__in=ids))


def can_reach(booking: Booking) -> bool:
    """Whether e-mail is set up, and the booking has exactly one valid address."""
    try:
        validate_email(booking.email)
    except ValidationError:
        return False
    return bool(settings.DESK_EMAIL_URL)


def latest_unseen(conversation_id: UUID) -> int | None:
    """Return the newest notification's id, which a page passes to `mark_seen` once on screen."""
    unseen = Letter.objects.filter(conversation=conversation_id)
    return max(unseen.values_list("pk", flat=True), default=None)


def mark_seen(conversation_id: UUID, *, up_to: int) -> bool:
    """Mark notifications as seen, up to and including an id. Return whether there were any."""
    return mark_delivered(
        conversation_id, Letter.objects.filter(conversation=conversation_id, pk__lte=up_to)
    )


def mark_delivered(conversation_id: UUID, delivered: QuerySet[Letter]) -> bool:
    """Delete notifications that have reached the passenger. Return whether there were any.

    This also starts the time that they have to choose before an automatic refund.
    """
    # Check first, since a read takes no write lock.
    if (newest := delivered.aggregate(at=Max("at"))["at"]) is None:
        return False
    theirs = Briefing.objects.filter(booking__conversation=conversation_id)
    with transaction.atomic():
        theirs.filter(reached_at=None, told_at__lte=newest).update(reached_at=timezone.now())
        delivered.delete()
    return True


def resend(letters: QuerySet[Letter]) -> int:
    """Make notifications due at once, forgetting earlier failures. Return how many there are."""
    return letters.update(problem="", leases=0, leased_until=None, wake_at=timezone.now())


def delete_expired() -> None:
    """Give up on notifications older than `KEPT_FOR`, and log it."""
    old = Letter.objects.filter(at__lt=timezone.now() - KEPT_FOR)
    if ids := set(old.values_list("conversation", flat=True)[: jobs.BATCH]):
        with transaction.atomic():
            old.filter(conversation__in=ids).delete()
            theirs = Conversation.objects.filter(pk__in=ids)
            events.record_many("email.given_up", ((row, {}) for row in theirs), actor=DESK)


def _create(news: list[tuple[UUID, Letter.Topic]], since: datetime | None = None) -> None:
    """Store notifications, due after the e-mail delay.

    Nothing is enqueued here: `mail.enqueue_if_due` enqueues one task for all that are due.
    """
    if news:
        at = since or timezone.now()
        due = timezone.now() + EMAIL_DELAY.get()
        Letter.objects.bulk_create(
            (
                Letter(conversation_id=conversation_id, topic=topic, at=at, wake_at=due)
                for conversation_id, topic in news
            ),
            batch_size=1_000,
        )


# Passengers who have not been reached


def unreached_ids() -> QuerySet[Letter, object]:
    """Return the ids of the conversations whose e-mail has failed or is overdue."""
    waited = EMAIL_DELAY.get() + (OVERDUE_AFTER if settings.DESK_EMAIL_URL else timedelta(0))
    stuck = Letter.objects.filter(~Q(problem="") | Q(at__lte=timezone.now() - waited))
    return stuck.order_by().values_list("conversation", flat=True).distinct()


def unreached_conversations() -> QuerySet[Conversation]:
    """Return the unreached conversations, soonest flight first.

    Each is annotated with `next_departure`, `next_origin`, `since`, `unseen` and `problem`.
    """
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
    """Return the last few messages that staff must pass on, for each unreached conversation."""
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
    """Record that staff passed on the news, up to the notification they saw. Newer ones stay."""
    actor.require(*CONTACT_CENTRE)
    if channel not in CHANNELS:
        raise Invalid("Say how you told them.")
    conversation.lock()
    if not mark_seen(conversation.pk, up_to=up_to):
        raise Stale("They have been told already. Nothing changed.")
    events.record("passenger.told_by_staff", conversation, actor=actor, channel=channel)


@transaction.atomic
def retry_email(conversation: Conversation, *, actor: Actor) -> None:
    """Try a passenger's e-mail again at once, at a member of staff's request."""
    actor.require(*CONTACT_CENTRE)
    conversation.lock()
    if not can_reach(conversation.booking):
        raise Refusal("No e-mail can be sent without a mail server and a valid address.")
    if not resend(conversation.letters.all()):
        raise Stale("They have been told already. Nothing changed.")
    events.record("email.tried_again", conversation, actor=actor)
