"""The inbox's lists, and who owns each conversation in them.

One person at a time owns a conversation. So that no passenger is left waiting, periodic jobs return
it to the pool if its owner goes quiet, and alert leads to long waits.
"""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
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
from rebooking.core.policy import ESCALATE_AFTER, IMMINENT_WITHIN, OWNER_QUIET_TIME
from rebooking.core.times import spoken_duration
from rebooking.models import Flight, Leg, Offer, Segment
from review import door
from review.conversations import handover, urgency
from review.conversations.handover import CONTACT_CENTRE
from review.models import Conversation, Draft, Handover, Message, Review

ESCALATED = Q(escalated_at__gte=F("waiting_since"))
"""Matches conversations that were escalated during their current wait."""
IN_DANGER = Q(priority=Conversation.Priority.DANGER)
_EVERYONE = Q()
_MAX_REFRESHED = 2_000
_STILL_STRANDED = timedelta(days=3)
_NEVER = datetime(9999, 1, 1, tzinfo=UTC)


# Lists


class Tray(models.TextChoices):
    """The inbox's tabs."""

    MINE = "mine"
    UNASSIGNED = "unassigned"
    ESCALATED = "escalated"
    ALL = "all"

    @classmethod
    def named(cls, value: str) -> "Tray":
        """Return the tray that a URL names, or else all of them."""
        return cls(value) if value in cls.values else cls.ALL


def with_staff() -> QuerySet[Conversation]:
    return Conversation.objects.filter(state=Conversation.State.WITH_STAFF)


def unanswered() -> QuerySet[Conversation]:
    """Return the conversations with staff in which the passenger is waiting for an answer."""
    return with_staff().filter(waiting_since__isnull=False)


def pool() -> QuerySet[Conversation]:
    """Return the unanswered conversations that have no owner."""
    return unanswered().filter(owner=None)


def in_tray(tray: Tray, staff: Staff) -> QuerySet[Conversation]:
    return {
        Tray.MINE: with_staff().filter(owner=staff),
        Tray.UNASSIGNED: pool(),
        Tray.ESCALATED: unanswered().filter(ESCALATED | IN_DANGER),
        Tray.ALL: with_staff(),
    }[tray]


def in_order(conversations: QuerySet[Conversation]) -> QuerySet[Conversation]:
    """Sort by priority, soonest flight and then longest wait, with answered conversations last.

    Only ids are loaded, so that sorting reads only an index. `as_rows` loads the rest.
    """
    is_waiting = Q(waiting_since__isnull=False)
    keys = (Case(When(is_waiting, then=key)) for key in (F("priority"), _needs_answer_by()))
    last = (key.asc(nulls_last=True) for key in keys)
    return conversations.only("pk").order_by(*last, F("waiting_since").asc(nulls_last=True), "pk")


def _needs_answer_by() -> Case:
    """Return the time that a conversation is sorted by, which is that of its next flight.

    Someone whose cancelled flight should have left by now is stranded, and may have no next flight
    but a return. They come straight after the imminent departures.
    """
    now = timezone.now()
    missed = Flight.objects.filter(
        status=Flight.Status.CANCELLED, estimated_departs__range=(now - _STILL_STRANDED, now)
    )
    return Case(
        When(urgency.is_imminent("departs"), then=F("departs")),
        When(flight__in=missed, then=Value(now + IMMINENT_WITHIN.get())),
        When(departs__gt=now, then=F("departs")),
        default=Value(_NEVER),
    )


def ahead_of(conversation: Conversation) -> int:
    """Return how many unanswered conversations come before this one."""
    waiting = unanswered().annotate(by=_needs_answer_by())
    by = next(iter(waiting.filter(pk=conversation.pk).values_list("by", flat=True)), _NEVER)
    longer = Q(by=by, waiting_since__lt=conversation.waiting_since or timezone.now())
    priority = conversation.priority
    earlier = Q(priority__lt=priority) | Q(Q(by__lt=by) | longer, priority=priority)
    return waiting.filter(earlier).exclude(pk=conversation.pk).count()


def as_rows(conversations: Iterable[Conversation]) -> list[Conversation]:
    """Reload conversations with all that the inbox list shows, in a fixed number of queries."""
    ids = [conversation.pk for conversation in conversations]
    written = Message.objects.filter(conversation=OuterRef("pk"), role=Message.Role.PASSENGER)
    latest = Handover.objects.only("reason", "conversation").order_by("-id")
    rows = (
        Conversation.objects.annotate(
            last_text=Subquery(written.order_by("-number").values("text")[:1]),
            is_imminent=Case(When(urgency.is_imminent("departs"), then=True), default=False),
        )
        .select_related("booking", "owner", "flight", "self_served__offer")
        .prefetch_related(
            "booking__passengers",
            Prefetch("handovers", latest, "reasons"),
            Prefetch("self_served__offer__legs", Leg.objects.select_related("flight")),
        )
        .in_bulk(ids)
    )
    return [rows[pk] for pk in ids if pk in rows]


# Owners


def contact_centre() -> QuerySet[Staff]:
    """Return the staff who may own a conversation."""
    appointed = Appointment.objects.filter(role__in=CONTACT_CENTRE).values("staff")
    return Staff.objects.filter(is_active=True, pk__in=appointed)


@transaction.atomic
def take(conversation: Conversation, *, away_from: int | None = None, actor: Actor) -> None:
    """Take the conversation from the assistant or the pool.

    It can be taken from a colleague only if `away_from` is their id.
    """
    staff = actor.require(*CONTACT_CENTRE)
    conversation.lock()
    if conversation.owner_id not in (None, staff.pk, away_from):
        raise handover.already_owned_error(conversation)
    handover.hand_over(conversation, Handover.Reason.TAKEN_OVER, actor=actor)


@transaction.atomic
def finish_rejecting(conversation: Conversation, *, actor: Actor) -> None:
    """Carry out the actor's rejection of its draft now, if that still has time to be undone.

    They are already acting on the conversation, which is not theirs until then.
    """
    if conversation.state != Conversation.State.IN_REVIEW:
        return
    conversation.lock()
    rejected = Review.objects.filter(reviewer=actor.staff, verdict=Review.Verdict.REJECTED)
    for review in rejected.filter(
        draft__conversation=conversation, draft__state=Draft.State.DECIDED
    ):
        door.carry_out(review)
        conversation.refresh_from_db()


def take_next(*, among: Q = _EVERYONE, actor: Actor) -> Conversation | None:
    """Take the most urgent conversation in the pool, or return None if there is none.

    `among` narrows the pool, but never passes over someone in danger.
    """
    staff = actor.require(*CONTACT_CENTRE)
    free = pool().filter(among | IN_DANGER) if among else pool()
    while first := list(in_order(free).values_list("pk", flat=True)[: urgency.CANDIDATES]):
        for conversation in (Conversation.objects.get(pk=pk) for pk in first):
            with transaction.atomic():
                if _is_still(conversation, pool()):
                    handover.assign(conversation, staff, actor=actor)
                    return conversation
    return None


@transaction.atomic
def work_on(conversation: Conversation, *, actor: Actor) -> None:
    """Record that the actor is active on their conversation, or take it if it has no owner."""
    staff = actor.require(*CONTACT_CENTRE)
    conversation.lock()
    if conversation.is_with_staff and conversation.owner_id in (None, staff.pk):
        handover.assign(conversation, staff, actor=actor)


@transaction.atomic
def put_back(conversation: Conversation, *, actor: Actor) -> None:
    """Return the actor's conversation to the pool."""
    staff = actor.require(*CONTACT_CENTRE)
    conversation.lock()
    if conversation.owner_id != staff.pk:
        raise Stale("This conversation is not yours. Nothing changed.")
    handover.assign(conversation, None, actor=actor, because="put_back")


# Periodic jobs


def release_abandoned() -> None:
    """Periodic job: return conversations to the pool if the owner is idle or lost their role.

    Idle time runs from the owner's last action, or from the passenger's message if that is later.
    """
    long_ago = timezone.now() - OWNER_QUIET_TIME.get()
    owned = with_staff().filter(owner__gt=0)  # Unlike `isnull`, SQLite uses the index for this.
    quiet = owned.filter(owner_active_at__lte=long_ago, waiting_since__lte=long_ago)
    dismissed = owned.exclude(owner__in=contact_centre())
    jobs.run_each(quiet[: jobs.BATCH], lambda conversation: _release(conversation, quiet, "quiet"))
    jobs.run_each(
        dismissed[: jobs.BATCH], lambda conversation: _release(conversation, dismissed, "no_role")
    )


def escalate_long_waits() -> None:
    """Periodic job: alert leads, once per wait, when a passenger waits too long for staff."""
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


def escalate_review_queue() -> None:
    """Periodic job: raise one alert for all the drafts that have waited too long for review.

    It is repeated every `escalate_after` for as long as there are any.
    """
    limit, where = ESCALATE_AFTER.get(), "in the review queue."
    long_ago = timezone.now() - limit
    late = Conversation.objects.filter(
        state=Conversation.State.IN_REVIEW, waiting_since__lte=long_ago
    )
    told = Alert.objects.filter(topic=Topic.UNANSWERED.name, at__gt=long_ago, text__endswith=where)
    if (count := late.count()) and not told.exists():
        who = f"{count:,} {pluralize(count, 'passenger has,passengers have')}"
        raise_alert(Topic.UNANSWERED, f"{who} waited over {spoken_duration(limit)} {where}")


def refresh_departures() -> None:
    """Periodic job: update `departs`, since flights leave, slip and change while passengers wait.

    This is `urgency.next_departure` in SQL, for all unanswered conversations at once.
    """
    now = timezone.now()
    booked = Segment.objects.filter(
        booking=OuterRef("booking"), state__in=Segment.CURRENT, flight__estimated_departs__gt=now
    ).values(at=F("flight__estimated_departs"))
    offered = Leg.objects.filter(
        offer__booking=OuterRef("booking"), offer__state=Offer.State.SHOWN, departs__gt=now
    ).values(at=F("departs"))
    never = Value(_NEVER)
    soonest = [Coalesce(Subquery(times.order_by("at")[:1]), never) for times in (booked, offered)]
    stale = unanswered().annotate(next=Least(*soonest)).exclude(next=Coalesce("departs", never))
    moved: dict[datetime, list[UUID]] = {}
    for conversation_id, departs in stale.values_list("pk", "next")[:_MAX_REFRESHED]:
        moved.setdefault(departs, []).append(conversation_id)
    for departs, ids in moved.items():
        with transaction.atomic():
            # Skip locked rows, since waiting for them in no fixed order could deadlock. The next
            # run picks them up.
            free = Conversation.objects.filter(pk__in=ids).select_for_update(
                skip_locked=True, no_key=True
            )
            Conversation.objects.filter(pk__in=list(free.values_list("pk", flat=True))).update(
                departs=None if departs == _NEVER else departs
            )


@transaction.atomic
def _release(conversation: Conversation, among: QuerySet[Conversation], because: str) -> None:
    if _is_still(conversation, among):
        handover.assign(conversation, None, actor=DESK, because=because)


def _is_still(conversation: Conversation, among: QuerySet[Conversation]) -> bool:
    """Lock the conversation, and return whether it still matches `among`."""
    conversation.lock()
    return among.filter(pk=conversation.pk).exists()
