"""The inbox's lists, and their order: imminent departures, and then the longest wait."""

from collections.abc import Iterable
from datetime import UTC, datetime
from uuid import UUID

from django.db import models, transaction
from django.db.models import Case, F, OuterRef, Prefetch, Q, QuerySet, Subquery, Value, When
from django.db.models.functions import Coalesce, Least
from django.utils import timezone

from rebooking.core.models import Staff
from rebooking.models import Leg, Offer, Segment
from review.conversations import urgency
from review.models import Conversation, Handover, Message

ESCALATED = Q(escalated_at__gte=F("waiting_since"))
_MOST_REORDERED = 2_000
_NEVER = datetime(9999, 1, 1, tzinfo=UTC)


class Tray(models.TextChoices):
    MINE = "mine"
    UNASSIGNED = "unassigned"
    ESCALATED = "escalated"
    ALL = "all"


def with_staff() -> QuerySet[Conversation]:
    return Conversation.objects.filter(state=Conversation.State.WITH_STAFF)


def unanswered() -> QuerySet[Conversation]:
    return with_staff().filter(waiting_since__isnull=False)


def pool() -> QuerySet[Conversation]:
    return unanswered().filter(owner=None)


def in_tray(tray: Tray, staff: Staff) -> QuerySet[Conversation]:
    return {
        Tray.MINE: with_staff().filter(owner=staff),
        Tray.UNASSIGNED: pool(),
        Tray.ESCALATED: unanswered().filter(ESCALATED),
        Tray.ALL: with_staff(),
    }[tray]


def in_order(conversations: QuerySet[Conversation]) -> QuerySet[Conversation]:
    """Ids alone, so that sorting reads only an index. Those that are answered come last."""
    is_pressing = urgency.is_imminent("departs") & Q(waiting_since__isnull=False)
    imminent = Case(When(is_pressing, then=F("departs")))
    return conversations.only("pk").order_by(
        imminent.asc(nulls_last=True), F("waiting_since").asc(nulls_last=True), "pk"
    )


def ahead_of(conversation: Conversation) -> int:
    """How many unanswered conversations come before this one."""
    others, imminent = unanswered().exclude(pk=conversation.pk), urgency.is_imminent("departs")
    if unanswered().filter(imminent, pk=conversation.pk).exists():
        sooner = Q(departs__lt=conversation.departs)
        longer = Q(departs=conversation.departs, waiting_since__lt=conversation.waiting_since)
        return others.filter(imminent, sooner | longer).count()
    longer = Q(waiting_since__lt=conversation.waiting_since or timezone.now())
    return others.filter(imminent | longer).count()


def as_rows(conversations: Iterable[Conversation]) -> list[Conversation]:
    """With all that a list shows of each, in a fixed number of queries."""
    ids = [each.pk for each in conversations]
    written = Message.objects.filter(conversation=OuterRef("pk"), role=Message.Role.PASSENGER)
    latest = Handover.objects.only("reason", "conversation").order_by("-id")
    rows = (
        Conversation.objects.annotate(
            last_text=Subquery(written.order_by("-number").values("text")[:1]),
            is_imminent=Case(When(urgency.is_imminent("departs"), then=True), default=False),
        )
        .select_related("booking", "owner")
        .prefetch_related("booking__passengers", Prefetch("handovers", latest, "reasons"))
        .in_bulk(ids)
    )
    return [rows[each] for each in ids if each in rows]


def follow_departures() -> None:
    """Flights leave, slip and are swapped while people wait. This is `next_departure` in SQL."""
    now = timezone.now()
    booked = Segment.objects.filter(
        booking=OuterRef("booking"), state__in=Segment.CURRENT, flight__estimated_departs__gt=now
    ).values(at=F("flight__estimated_departs"))
    offered = Leg.objects.filter(
        offer__booking=OuterRef("booking"), offer__state=Offer.State.SHOWN, departs__gt=now
    ).values(at=F("departs"))
    never = Value(_NEVER)
    soonest = [Coalesce(Subquery(each.order_by("at")[:1]), never) for each in (booked, offered)]
    stale = unanswered().annotate(next=Least(*soonest)).exclude(next=Coalesce("departs", never))
    moved: dict[datetime, list[UUID]] = {}
    for conversation_id, departs in stale.values_list("pk", "next")[:_MOST_REORDERED]:
        moved.setdefault(departs, []).append(conversation_id)
    for departs, ids in moved.items():
        with transaction.atomic():
            # Waiting for rows in no set order could deadlock. The next round gets those in use.
            free = Conversation.objects.filter(pk__in=ids).select_for_update(
                skip_locked=True, no_key=True
            )
            Conversation.objects.filter(pk__in=list(free.values_list("pk", flat=True))).update(
                departs=None if departs == _NEVER else departs
            )
