"""A lead's choice of the fault category for an edit or a rejection.

A reviewer gives only an everyday reason, which counts under its usual category until then.
"""

from django.db import transaction

from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid
from rebooking.core.models import Event, Role
from rebooking.models import Booking
from review.models import Category, Review


@transaction.atomic
def categorise(review: Review, category: int, *, actor: Actor) -> None:
    """Confirm or change a review's category. The dashboard moves it, on the day of the review."""
    lead = actor.require(Role.LEAD)
    Booking.take_lock(review.booking_id)
    review.refresh_from_db()
    if review.category is None or review.due_at:
        raise Invalid("Only an edit or a rejection that can no longer be undone has a category.")
    if category not in Category.values:
        raise Invalid("Choose one of the categories.")
    was, review.category, review.categorised_by = review.category, category, lead
    review.save(update_fields=["category", "categorised_by"])
    counted = Event.objects.filter(
        booking_id=review.booking_id, kind="draft.reviewed", subject_id=str(review.pk)
    ).last()
    events.record(
        "review.categorised",
        review,
        actor=actor,
        release=review.release,
        was=was,
        category=category,
        reviewed_at=counted.at.isoformat() if counted else None,
    )
