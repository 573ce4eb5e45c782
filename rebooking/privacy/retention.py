"""Erasing conversations that have been quiet for the whole retention period.

It follows the event log at that distance, so no busy path has to note when it was last active.
Each event that comes of age puts its booking in line, and a booking that has been active since
leaves the line: its later event will bring it back. One with no later event stays in line, even if
the period has grown meanwhile.
"""

from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Count, F, Max, Q
from django.utils import timezone

from rebooking.core import jobs, sealed
from rebooking.core.actors import DESK
from rebooking.core.locks import Space, lock
from rebooking.core.models import Event
from rebooking.core.privacy import CONVERSATION_RETENTION
from rebooking.models import Booking
from rebooking.models.privacy import ErasureRequest, Lapse, LegalHold, Lifting, RetentionRound
from rebooking.models.rights import Breakage
from rebooking.privacy import erasure

BETWEEN_ROUNDS = timedelta(minutes=10)
TRY_AGAIN_AFTER = timedelta(days=1)
EVENTS_A_ROUND = 5_000
BOOKINGS_A_ROUND = 200
_BOOKINGS_A_TRANSACTION = 50

_NO_ACTIVITY = [
    each._meta.label_lower for each in (Booking, Breakage, ErasureRequest, LegalHold, Lifting)
]
"""Subjects of events. A feed that keeps sending a booking must not keep its conversation alive."""


def erase_lapsed() -> None:
    now = timezone.now()
    round_, _ = RetentionRound.objects.get_or_create({"due_at": now}, pk=1)
    as_read = RetentionRound.objects.filter(pk=1, due_at=round_.due_at)
    if round_.due_at > now or not as_read.update(due_at=now + BETWEEN_ROUNDS):
        return
    has_more_events = _put_in_line(round_.position, now - CONVERSATION_RETENTION.get())
    due = Lapse.objects.filter(due_at__lte=timezone.now()).order_by("due_at", "id")
    booking_ids = list(due.values_list("booking", flat=True)[:BOOKINGS_A_ROUND])
    # To the back of the line first, so that those which must stay or which fail hold up no other.
    Lapse.objects.filter(booking__in=booking_ids).update(due_at=now + TRY_AGAIN_AFTER)
    jobs.in_batches(booking_ids, _erase, size=_BOOKINGS_A_TRANSACTION)
    if has_more_events or len(booking_ids) == BOOKINGS_A_ROUND:
        RetentionRound.objects.filter(pk=1, due_at=now + BETWEEN_ROUNDS).update(due_at=now)


def put_off(until: datetime) -> None:
    """Erase nothing unasked before then."""
    RetentionRound.objects.update_or_create({"due_at": until}, pk=1)
    ErasureRequest.objects.filter(finished_at=None).update(due_at=until)


def _put_in_line(after: int, cutoff: datetime) -> bool:
    """Returns whether more events may have come of age."""
    rows = sealed.after(after).values_list("position", "at", "booking_id", "subject_type")
    reached = after
    booking_ids: set[int] = set()
    for position, at, booking_id, subject_type in rows[:EVENTS_A_ROUND]:
        if at > cutoff:
            break
        reached = position or reached
        if booking_id and subject_type not in _NO_ACTIVITY:
            booking_ids.add(booking_id)
    if reached > after:
        now = timezone.now()
        lapses = [Lapse(booking_id=each, due_at=now) for each in sorted(booking_ids)]
        with transaction.atomic():
            Lapse.objects.bulk_create(lapses, ignore_conflicts=True)
            RetentionRound.objects.filter(pk=1).update(position=reached)
    return reached - after == EVENTS_A_ROUND


@transaction.atomic
def _erase(booking_ids: list[int]) -> None:
    lock(Space.BOOKING, *booking_ids)
    cutoff = timezone.now() - CONVERSATION_RETENTION.get()
    reached = RetentionRound.objects.get(pk=1).position
    old, stay = [], []
    for history in _unerased(booking_ids):
        if history["active_at"] <= cutoff:
            old.append(history["booking_id"])
        elif history["last_position"] <= reached:
            stay.append(history["booking_id"])
    if lapsed := list(Booking.objects.filter(pk__in=old)):
        stay.extend(erasure.erase(lapsed, on_request=False, actor=DESK))
    Lapse.objects.filter(booking__in=booking_ids).exclude(booking__in=stay).delete()


def _unerased(booking_ids: list[int]) -> list[Any]:
    """The histories of those with a conversation that is not erased since it was last active."""
    activity = ~Q(subject_type__in=_NO_ACTIVITY)
    histories = (
        Event.objects.filter(booking_id__in=booking_ids)
        .values("booking_id")
        .annotate(
            conversations=Count("id", filter=Q(kind="conversation.opened")),
            active_at=Max("at", filter=activity),
            last_active=Max("id", filter=activity),
            last_position=Max("position", filter=activity, default=0),
            last_erased=Max("id", filter=Q(kind=erasure.ERASED), default=0),
        )
    )
    return list(histories.filter(conversations__gt=0, last_erased__lt=F("last_active")))
