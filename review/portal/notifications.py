"""Track what each passenger has not yet seen, and who has not been reached at all.

Each reply, notice or decision creates a notification, stored as a `Letter`, for each contact on the
booking. All are deleted when the passenger sees their page, or staff record that they passed it on.
When `mail` or `texts` delivers one, the other is marked as covered: it still goes out, but nobody
need call if it fails.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.db.models import Count, Exists, F, Max, Min, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from approvals.models import Payout, RefundRequest
from rebooking.core import bulk, events, jobs
from rebooking.core.actors import DESK, Actor
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.core.policy import EMAIL_DELAY
from rebooking.models import Acceptance, Booking, Offer, Segment
from rebooking.models.rights import Breakage
from review.conversations.handover import CONTACT_CENTRE
from review.models import Briefing, Channel, Conversation, Delivery, Letter, Message
from review.portal import opt_outs

KEPT_FOR = timedelta(days=30)
"""How long an undelivered notification is retried and listed for staff."""

_TOPICS: dict[str, Letter.Topic] = {
    Message.Role.ASSISTANT: Letter.Topic.REPLY,
    Message.Role.STAFF: Letter.Topic.REPLY,
    Message.Role.NOTICE: Letter.Topic.UPDATE,
}
_DECIDED = (RefundRequest.State.PAYING, RefundRequest.State.REJECTED)

OVERDUE_AFTER = timedelta(minutes=15)
"""A passenger whose e-mail or text is this late counts as unreached, whatever the cause."""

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


def notify_of_decision(*, refunds: list[RefundRequest], actor: Actor, **_: Any) -> None:
    """Create a notification when Finance approves or rejects. Receives `refund_changed`."""
    decided = [refund for refund in refunds if refund.state in _DECIDED]
    if actor.staff is None or not decided:
        return
    # Retrying a payment is not a new decision.
    paying = [refund for refund in decided if refund.state == RefundRequest.State.PAYING]
    failed = Payout.objects.filter(request__in=paying, state=Payout.State.FAILED)
    retried = set(failed.values_list("request", flat=True))
    bookings = [refund.booking_id for refund in decided if refund.pk not in retried]
    theirs = Conversation.objects.filter(booking__in=bookings).values_list("pk", flat=True)
    _create([(conversation_id, Letter.Topic.DECISION) for conversation_id in theirs])


def resend_to_new_addresses(*, new_emails: list[int], new_phones: list[int], **_: Any) -> None:
    """Write to a booking's new address or phone. Receives `addresses_changed`.

    It gets whatever failed to arrive, and word of any open choice, since the earlier message may
    have gone to a stranger.
    """
    for ids in bulk.batches({*new_emails, *(new_phones if Channel.TEXT.is_on else ())}):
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
    return Channel.EMAIL.is_on


def channels_for(email: str, phone: str) -> list[Channel]:
    """Return the channels that are set up and have a contact."""
    contacts = {Channel.EMAIL: email, Channel.TEXT: phone}
    return [channel for channel in Channel.in_use() if contacts[channel]]


def latest_unseen(conversation_id: UUID) -> int | None:
    """Return the newest notification's id, which a page passes to `mark_seen` once on screen."""
    unseen = Letter.objects.filter(conversation=conversation_id)
    return max(unseen.values_list("pk", flat=True), default=None)


def latest_unopened(conversation_id: UUID) -> int | None:
    """Return `latest_unseen`, counting also news that was delivered but has not been on screen."""
    unseen = Letter.objects.filter(conversation=conversation_id).values_list("pk", flat=True)
    sent = _unopened(conversation_id).order_by().values_list("up_to", flat=True)
    return max(unseen.union(sent), default=None)


def mark_seen(conversation_id: UUID, *, up_to: int) -> None:
    """Record that news was on the passenger's screen, up to and including a notification's id.

    Only this makes an e-mail or text count as opened, since scanners and previewers follow links.
    """
    seen = Letter.objects.filter(conversation=conversation_id, pk__lte=up_to)
    opened = _unopened(conversation_id).filter(up_to__lte=up_to)
    if not (seen.exists() or opened.exists()):  # Check first, since a read takes no write lock.
        return
    with transaction.atomic():
        conversation = Conversation.objects.get(pk=conversation_id)
        conversation.lock()
        for channel in opened.values_list("channel", flat=True):
            events.record(Channel(channel).event("opened"), conversation, actor=DESK)
        was_sent = opened.update(opened_at=timezone.now())
        if mark_delivered(conversation_id, seen) and not was_sent:
            events.record("passenger.saw_news", conversation, actor=DESK)


def mark_delivered(conversation_id: UUID, delivered: QuerySet[Letter]) -> bool:
    """Delete notifications that have reached the passenger. Return whether there were any.

    This also starts the time that they have to choose before an automatic refund. The caller holds
    the booking's lock.
    """
    channels = delivered.order_by().values_list("channel").annotate(Max("at"))
    if not (newest := dict(channels)):
        return False
    oldest = delivered.aggregate(at=Min("at"))["at"]
    delivered.delete()
    left = Letter.objects.filter(conversation=conversation_id, is_covered=False)
    for channel, at in newest.items():
        untold = list(left.filter(channel=channel).values_list("at", flat=True))
        left.filter(at__lte=at).exclude(channel=channel).exclude(at__in=untold).update(
            is_covered=True
        )
    # The notice may be in an earlier text, which has not arrived.
    notice_is_left = Exists(left.filter(at__gte=OuterRef("told_at"), at__lt=oldest))
    theirs = Briefing.objects.filter(booking__conversation=conversation_id, reached_at=None)
    reached = theirs.filter(~notice_is_left, told_at__lte=max(newest.values()))
    reached.update(reached_at=timezone.now())
    delete_needless(conversation_id)
    return True


def delete_needless(conversation_id: UUID) -> None:
    """Delete notifications that will not be sent again, and that another channel has covered."""
    Letter.objects.filter(conversation=conversation_id, is_covered=True, wake_at=None).delete()


def resend(letters: QuerySet[Letter]) -> int:
    """Make notifications due at once, forgetting earlier failures. Return how many there are."""
    fall_back(letters)
    theirs = Delivery.objects.filter(conversation__in=letters.values("conversation"))
    theirs.filter(doubts__gt=0).update(doubts=0)
    return letters.update(problem="", leases=0, leased_until=None, wake_at=timezone.now())


def fall_back(letters: QuerySet[Letter]) -> None:
    """Copy undelivered notifications to each channel that could carry them, and lacks them.

    A channel lacks them if it was set up, or the booking gained that contact, after the news.
    """
    for channel in Channel.in_use():
        contact = "email" if channel == Channel.EMAIL else "phone"
        twin = Letter.objects.filter(
            conversation=OuterRef("conversation"), channel=channel, at=OuterRef("at")
        )
        lacking = letters.filter(~Exists(twin), is_covered=False).exclude(
            **{f"conversation__booking__{contact}": ""}
        )
        Letter.objects.bulk_create(
            Letter(conversation_id=pk, topic=topic, at=at, channel=channel, wake_at=timezone.now())
            for pk, topic, at in lacking.values_list("conversation", "topic", "at")
        )


def _unopened(conversation_id: UUID) -> QuerySet[Delivery]:
    sent = Delivery.objects.filter(conversation=conversation_id, state__in=Delivery.ON_ITS_WAY)
    return sent.filter(opened_at=None)


def delete_expired() -> None:
    """Give up on notifications older than `KEPT_FOR`, and log it."""
    old = Letter.objects.filter(at__lt=timezone.now() - KEPT_FOR)
    if ids := set(old.values_list("conversation", flat=True)[: jobs.BATCH]):
        with transaction.atomic():
            for channel in Channel:
                lost = old.filter(conversation__in=ids, channel=channel, is_covered=False)
                theirs = Conversation.objects.filter(pk__in=lost.values("conversation"))
                given_up = [(row, dict[str, object]()) for row in theirs]
                events.record_many(channel.event("given_up"), given_up, actor=DESK)
            old.filter(conversation__in=ids).delete()


def _create(news: list[tuple[UUID, Letter.Topic]], since: datetime | None = None) -> None:
    """Store notifications, due after the e-mail delay.

    Nothing is enqueued here: `sending.enqueue_if_due` enqueues one task for all that are due. A
    booking that no channel can reach gets one as if for e-mail, so that it is listed for staff.
    """
    if not news:
        return
    at = since or timezone.now()
    due = timezone.now() + EMAIL_DELAY.get()
    channels = {}
    for ids in bulk.batches({pk for pk, _ in news} if Channel.TEXT.is_on else ()):
        theirs = Conversation.objects.filter(pk__in=ids)
        for pk, email, phone in theirs.values_list("pk", "booking__email", "booking__phone"):
            channels[pk] = channels_for(email, phone)
    Letter.objects.bulk_create(
        (
            Letter(conversation_id=pk, topic=topic, at=at, wake_at=due, channel=channel)
            for pk, topic in news
            for channel in channels.get(pk) or [Channel.EMAIL]
        ),
        batch_size=1_000,
    )


# Passengers who have not been reached


def unreached_ids() -> QuerySet[Letter, object]:
    """Return the ids of the conversations with news that has failed or is overdue on every channel.

    A text that waits for the morning is overdue only after that.
    """
    waited = EMAIL_DELAY.get() + (OVERDUE_AFTER if Channel.in_use() else timedelta(0))
    in_hand = Q(problem="", since__gt=timezone.now() - waited)
    letters = Letter.objects.filter(is_covered=False).alias(since=Coalesce("held_until", "at"))
    twin = letters.filter(in_hand, conversation=OuterRef("conversation"), at=OuterRef("at"))
    stuck = letters.filter(~in_hand, ~Exists(twin))
    return stuck.order_by().values_list("conversation", flat=True).distinct()


def _next_flights(booking_field: str) -> QuerySet[Segment]:
    """Select the outer booking's segments, soonest first, with any due in the last day."""
    flights = Segment.objects.filter(
        booking=OuterRef(booking_field),
        state__in=Segment.CURRENT,
        flight__estimated_departs__gt=timezone.now() - _STILL_STRANDED,
    )
    return flights.order_by("flight__estimated_departs")


def next_departure(booking_field: str) -> Subquery:
    """Return an expression for the time of the first of `_next_flights`."""
    return Subquery(_next_flights(booking_field).values("flight__estimated_departs")[:1])


def unreached_conversations() -> QuerySet[Conversation]:
    """Return the unreached conversations, soonest flight first.

    Each is annotated with `next_departure`, `next_origin`, `since` and `unseen`.
    """
    found = Conversation.objects.filter(pk__in=unreached_ids()).annotate(
        next_departure=next_departure("booking"),
        next_origin=Subquery(_next_flights("booking").values("flight__origin")[:1]),
        since=Min("letters__at", filter=Q(letters__is_covered=False)),
        unseen=Max("letters__pk"),
    )
    ordered = found.order_by(F("next_departure").asc(nulls_last=True), "since", "pk")
    return ordered.select_related("booking").prefetch_related("booking__passengers", "letters")


def totals(period: timedelta) -> list[dict[str, Any]]:
    """Count what became of the e-mails and texts of the last `period`, for each channel."""
    recent = Delivery.objects.filter(
        at__gt=timezone.now() - period, state__gt=Delivery.State.SENDING
    )
    counts = recent.values("channel").annotate(
        sent=Count("pk"),
        delivered=Count("pk", filter=Q(state=Delivery.State.DELIVERED)),
        bounced=Count("pk", filter=Q(state=Delivery.State.BOUNCED)),
        opened=Count("opened_at"),
    )
    return [{**row, "channel": Channel(row["channel"])} for row in counts.order_by("channel")]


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
    if not mark_delivered(conversation.pk, conversation.letters.filter(pk__lte=up_to)):
        raise Stale("They have been told already. Nothing changed.")
    events.record("passenger.told_by_staff", conversation, actor=actor, channel=channel)


@transaction.atomic
def retry(conversation: Conversation, *, actor: Actor) -> None:
    """Try a passenger's e-mail and text again at once, at a member of staff's request."""
    actor.require(*CONTACT_CENTRE)
    conversation.lock()
    if not (can_reach(conversation.booking) or opt_outs.can_text(conversation.booking)):
        raise Refusal("The desk has no address that it can e-mail, and no phone that it may text.")
    if not resend(conversation.letters.all()):
        raise Stale("They have been told already. Nothing changed.")
    events.record("email.tried_again", conversation, actor=actor)
