"""Erasure on request: at once where it can be, and otherwise as soon as it can."""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from rebooking.core import events, jobs
from rebooking.core.actors import DESK, Actor
from rebooking.models import Booking
from rebooking.models.privacy import ErasureRequest
from rebooking.privacy import customers, erasing, erasure

TRY_AGAIN_AFTER = timedelta(minutes=10)
_AT_ONCE = 20


def unfinished() -> QuerySet[ErasureRequest]:
    return ErasureRequest.objects.filter(finished_at=None)


@transaction.atomic
def enter(booking: Booking, *, actor: Actor) -> ErasureRequest:
    """Asking again while it waits is the same request, and also takes what was written since."""
    staff = customers.admin_or_command(actor)
    booking = Booking.lock(booking.pk)
    request, is_new = unfinished().get_or_create({"entered_by": staff}, booking=booking)
    if is_new:
        events.record("erasure.requested", request, actor=actor)
    _attempt(request, actor)
    return request


def hurry(booking_id: int) -> None:
    """Try now what was waiting for its next try, but not what a restore has put off."""
    now = timezone.now()
    unfinished().filter(booking=booking_id, due_at__lte=now + TRY_AGAIN_AFTER).update(due_at=now)


def finish_due() -> None:
    due = ErasureRequest.objects.filter(due_at__lte=timezone.now()).order_by("due_at")
    if requests := list(due[:_AT_ONCE]):
        # To the back of the line first, so that those which wait or fail hold up no other.
        taken = due.filter(pk__in=[each.pk for each in requests])
        taken.update(due_at=timezone.now() + TRY_AGAIN_AFTER)
        jobs.each(requests, _try_again)


@transaction.atomic
def _try_again(request: ErasureRequest) -> None:
    Booking.lock(request.booking_id)
    request.refresh_from_db()
    # Someone who writes again before they fly must not see it vanish every ten minutes.
    waits_for_the_trip = request.words_erased_at and _is_still_to_fly(request)
    if not (request.finished_at or waits_for_the_trip):
        _attempt(request, DESK)


def _attempt(request: ErasureRequest, actor: Actor) -> None:
    now = timezone.now()
    obstacles = erasure.erase([request.booking], on_request=True, actor=actor)
    if not (reasons := obstacles.get(request.booking_id, [])):
        request.words_erased_at = now
        reasons = [erasing.STILL_TO_FLY] if _is_still_to_fly(request) else []
    request.waits_for = " ".join(reasons)
    request.due_at, request.finished_at = (now + TRY_AGAIN_AFTER, None) if reasons else (None, now)
    request.save()
    if request.finished_at:
        events.record("erasure.finished", request, actor=actor)


def _is_still_to_fly(request: ErasureRequest) -> bool:
    return erasing.still_to_fly([request.booking_id]).exists()
