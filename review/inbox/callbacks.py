"""Calls that staff owe. The desk places none: it remembers them, and says when one is late."""

import re
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from rebooking.core import events, jobs
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Invalid, Stale
from rebooking.models import Booking
from review.conversations.handover import CONTACT_CENTRE
from review.inbox import notes
from review.models import Conversation
from review.models.handovers import Callback

FURTHEST_AHEAD = timedelta(days=30)
_NUMBER = re.compile(r"\+?(?:[ ().-]{0,2}[0-9]){5,15}(?: ?(?:x|ext\.?) ?[0-9]{1,6})?", re.I)
_LONGEST_NUMBER = 40


def owed() -> QuerySet[Callback]:
    """Closing a conversation or handing it back does not cancel these."""
    return Callback.objects.filter(done_at=None).order_by("due_at")


@transaction.atomic
def note(
    conversation: Conversation, *, number: str, due_at: datetime, about: str = "", actor: Actor
) -> Callback:
    staff = actor.require(*CONTACT_CENTRE)
    number, about = " ".join(number.split()), notes.clean(about)
    if len(number) > _LONGEST_NUMBER or not _NUMBER.fullmatch(number):
        raise Invalid("Write the phone number in digits, such as +1 212 555 0142.")
    if not timedelta(0) < due_at - timezone.now() <= FURTHEST_AHEAD:
        raise Invalid(f"A callback must be due within the next {FURTHEST_AHEAD.days} days.")
    conversation.lock()
    callback, is_new = conversation.callbacks.get_or_create(
        number=number, due_at=due_at, text=about, done_at=None, defaults={"author": staff}
    )
    if is_new:
        events.record("callback.noted", callback, actor=actor, due_at=due_at.isoformat())
    return callback


@transaction.atomic
def mark_done(callback: Callback, *, actor: Actor) -> None:
    staff = actor.require(*CONTACT_CENTRE)
    Booking.lock(callback.booking_id)
    if not owed().filter(pk=callback.pk).update(done_at=timezone.now(), done_by=staff):
        raise Stale("This call has already been made.")
    events.record("callback.made", callback, actor=actor)


def escalate_overdue() -> None:
    overdue = owed().filter(due_at__lte=timezone.now(), escalated_at=None)
    jobs.each(overdue[: jobs.BATCH], _escalate)


@transaction.atomic
def _escalate(callback: Callback) -> None:
    booking = Booking.lock(callback.booking_id)
    if owed().filter(pk=callback.pk, escalated_at=None).update(escalated_at=timezone.now()):
        events.record("callback.overdue", callback, actor=DESK)
        raise_alert(Topic.UNANSWERED, f"{booking} is owed a call that {callback.author} noted.")
