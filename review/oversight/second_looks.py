"""A lead checks a random share of reviews. It measures the reviewers, and recalls no reply."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, NotAllowed, Stale
from rebooking.core.models import Event, Role, Staff
from rebooking.core.oversight import SECOND_LOOK_SAMPLE
from rebooking.core.sealed import Reader
from review import dice
from review.models import Category, Review
from review.models.oversight import SecondLook


def waiting() -> QuerySet[SecondLook]:
    return SecondLook.objects.filter(at=None)


def waiting_for(staff: Staff) -> QuerySet[SecondLook]:
    return waiting().exclude(review__reviewer=staff)


@transaction.atomic
def judge(
    look: SecondLook, *, agrees: bool, category: int | None = None, note: str = "", actor: Actor
) -> None:
    lead = actor.require(Role.LEAD)
    if look.review.reviewer_id == lead.pk:
        raise NotAllowed("This review is your own, so another lead must look at it.")
    if agrees:
        category = None
    elif category not in Category.values:
        raise Invalid("Choose the category that the disagreement falls under.")
    answer = {"agrees": agrees, "category": category}
    unanswered = waiting().filter(pk=look.pk)
    won = unanswered.update(lead=lead, note=note.strip(), at=timezone.now(), **answer)
    look.refresh_from_db()
    if not won:
        raise Stale(f"{look.lead} has already looked at this review. Nothing changed.")
    events.record("review.looked_at_again", look, actor=actor, **answer)


def _pick(reviewed: list[Event]) -> None:
    percent = SECOND_LOOK_SAMPLE.get()
    reviews = Review.objects.filter(pk__in=[each.subject_id for each in reviewed]).only("pk")
    SecondLook.objects.bulk_create(
        SecondLook(review=review) for review in reviews if dice.picks(review, percent=percent)
    )


READER = Reader("second_looks", ("draft.reviewed",), _pick)
