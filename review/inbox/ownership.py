"""The inbox's lists, and their order: imminent departures, and then the longest wait."""

# MERGED: One person at a time has a conversation, and nobody keeps a passenger waiting by having
# MERGED: it.

from collections.abc import Iterable
from datetime import UTC, datetime
from uuid import UUID

from django.db import models, transaction
from django.db.models import Case, F, OuterRef, Prefetch, Q, QuerySet, Subquery, Value, When
from django.db.models.functions import Coalesce, Least
from django.template.defaultfilters import pluralize
from django.utils import timezone

from rebooking.core import events, jobs
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Stale
from rebooking.core.models import Alert, Appointment, Staff
from rebooking.core.policy import ESCALATE_AFTER, OWNER_QUIET_TIME
from rebooking.core.times import spoken_duration
from rebooking.models import Leg, Offer, Segment
from review.conversations import handover, urgency
from review.conversations.handover import CONTACT_CENTRE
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


def refresh_departures() -> None:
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


def contact_centre() -> QuerySet[Staff]:
    """Those who may have a conversation."""
    appointed = Appointment.objects.filter(role__in=CONTACT_CENTRE).values("staff")
    return Staff.objects.filter(is_active=True, pk__in=appointed)


@transaction.atomic
def take(conversation: Conversation, *, away_from: int | None = None, actor: Actor) -> None:
    """From the assistant or the pool; or from a colleague, but only one who is named."""
    staff = actor.require(*CONTACT_CENTRE)
    conversation.lock()
    if conversation.owner_id not in (None, staff.pk, away_from):
        raise handover.already_owned_error(conversation)
    handover.hand_over(conversation, Handover.Reason.TAKEN_OVER, actor=actor)


def take_next(*, actor: Actor) -> Conversation | None:
    staff = actor.require(*CONTACT_CENTRE)
    while candidates := urgency.most_urgent(pool()):
        for conversation in candidates:
            with transaction.atomic():
                if _is_still(conversation, pool()):
                    handover.assign(conversation, staff, actor=actor)
                    return conversation
    return None


@transaction.atomic
def work_on(conversation: Conversation, *, actor: Actor) -> None:
    """Writing an answer keeps a conversation, or takes one that is nobody's."""
    staff = actor.require(*CONTACT_CENTRE)
    conversation.lock()
    if conversation.is_with_staff and conversation.owner_id in (None, staff.pk):
        handover.assign(conversation, staff, actor=actor)


@transaction.atomic
def put_back(conversation: Conversation, *, actor: Actor) -> None:
    staff = actor.require(*CONTACT_CENTRE)
    conversation.lock()
    if conversation.owner_id != staff.pk:
        raise Stale("This conversation is not yours. Nothing changed.")
    handover.assign(conversation, None, actor=actor, because="put_back")


def release_abandoned() -> None:
    """An owner's time runs from what they last did, or from the passenger's message if later."""
    long_ago = timezone.now() - OWNER_QUIET_TIME.get()
    owned = with_staff().filter(owner__gt=0)  # A range, which SQLite finds by the index.
    quiet = owned.filter(owner_active_at__lte=long_ago, waiting_since__lte=long_ago)
    dismissed = owned.exclude(owner__in=contact_centre())
    jobs.run_each(quiet[: jobs.BATCH], lambda each: _release(each, quiet, "quiet"))
    jobs.run_each(dismissed[: jobs.BATCH], lambda each: _release(each, dismissed, "no_role"))


def escalate_long_waits() -> None:
    limit = ESCALATE_AFTER.get()
    waiting = with_staff().filter(waiting_since__lte=timezone.now() - limit)
    due = waiting.exclude(ESCALATED, escalated_at__isnull=False)

    @transaction.atomic
    def escalate(conversation: Conversation) -> None:
        if _is_still(conversation, due):
            conversation.escalated_at = timezone.now()
            conversation.save(update_fields=["escalated_at"])
            events.record("conversation.escalated", conversation, actor=DESK)
            waited = f"{conversation.booking} has waited over {spoken_duration(limit)}"
            raise_alert(Topic.UNANSWERED, f"{waited} for {conversation.owner or 'a person'}.")

    jobs.run_each(due.order_by("waiting_since")[: jobs.BATCH], escalate)


def escalate_the_review_queue() -> None:
    """One alert for them all, and another for each `escalate_after` that it stays so."""
    limit, where = ESCALATE_AFTER.get(), "in the review queue."
    long_ago = timezone.now() - limit
    late = Conversation.objects.filter(
        state=Conversation.State.IN_REVIEW, waiting_since__lte=long_ago
    )
    told = Alert.objects.filter(topic=Topic.UNANSWERED.name, at__gt=long_ago, text__endswith=where)
    if (count := late.count()) and not told.exists():
        who = f"{count:,} {pluralize(count, 'passenger has,passengers have')}"
        raise_alert(Topic.UNANSWERED, f"{who} waited over {spoken_duration(limit)} {where}")


@transaction.atomic
def _release(conversation: Conversation, among: QuerySet[Conversation], because: str) -> None:
    if _is_still(conversation, among):
        handover.assign(conversation, None, actor=DESK, because=because)


def _is_still(conversation: Conversation, among: QuerySet[Conversation]) -> bool:
    conversation.lock()
    return among.filter(pk=conversation.pk).exists()
