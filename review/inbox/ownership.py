"""One person at a time has a conversation, and nobody keeps a passenger waiting by having it."""

from django.db import transaction
from django.db.models import QuerySet
from django.template.defaultfilters import pluralize
from django.utils import timezone

from rebooking.core import events, jobs
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.durations import spoken_duration
from rebooking.core.errors import Stale
from rebooking.core.models import Alert, Appointment, Staff
from rebooking.core.takeover import ESCALATE_AFTER, OWNER_QUIET_TIME
from review.conversations import handover, urgency
from review.conversations.handover import CONTACT_CENTRE
from review.inbox import inbox
from review.models import Conversation, Handover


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
        raise handover.owned(conversation)
    handover.hand_over(conversation, Handover.Reason.TAKEN_OVER, actor=actor)


def take_next(*, actor: Actor) -> Conversation | None:
    staff = actor.require(*CONTACT_CENTRE)
    while candidates := urgency.most_pressing(inbox.pool()):
        for conversation in candidates:
            with transaction.atomic():
                if _is_still(conversation, inbox.pool()):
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
    owned = inbox.with_staff().filter(owner__gt=0)  # A range, which SQLite finds by the index.
    quiet = owned.filter(owner_active_at__lte=long_ago, waiting_since__lte=long_ago)
    dismissed = owned.exclude(owner__in=contact_centre())
    jobs.each(quiet[: jobs.BATCH], lambda each: _release(each, quiet, "quiet"))
    jobs.each(dismissed[: jobs.BATCH], lambda each: _release(each, dismissed, "no_role"))


def escalate_long_waits() -> None:
    limit = ESCALATE_AFTER.get()
    waiting = inbox.with_staff().filter(waiting_since__lte=timezone.now() - limit)
    due = waiting.exclude(inbox.ESCALATED, escalated_at__isnull=False)

    @transaction.atomic
    def escalate(conversation: Conversation) -> None:
        if _is_still(conversation, due):
            conversation.escalated_at = timezone.now()
            conversation.save(update_fields=["escalated_at"])
            events.record("conversation.escalated", conversation, actor=DESK)
            waited = f"{conversation.booking} has waited over {spoken_duration(limit)}"
            raise_alert(Topic.UNANSWERED, f"{waited} for {conversation.owner or 'a person'}.")

    jobs.each(due.order_by("waiting_since")[: jobs.BATCH], escalate)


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
