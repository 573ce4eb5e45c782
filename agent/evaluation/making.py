"""Making a case from a review, and amending or retiring it afterwards."""

from django.db import transaction
from django.db.models import F

from agent.evaluation import expecting, from_reviews, sections, suite
from agent.evaluation.anonymise import Disguise
from agent.models.evaluations import MadeCase
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role
from rebooking.models import Booking
from review.models import Review

LONGEST_CASE = 100_000


@transaction.atomic
def make(review: Review, *, actor: Actor) -> MadeCase:
    """Asking twice gives the same case."""
    lead = actor.require(Role.LEAD)
    lock(Space.NAME, "made cases")
    if made := MadeCase.objects.filter(review=review).first():
        return made
    if not sections.misses().filter(pk=review.pk).exists():
        raise Invalid("Only an edit or a rejection that can no longer be undone makes a case.")
    booking = Booking.lock(review.booking_id)
    if Review.objects.filter(pk=review.pk, draft__text="").exists():
        raise Stale("This conversation has been erased.")
    disguise = Disguise(booking)
    category = review.get_category_display().lower()
    written = {
        "name": f"review-{review.pk}-{category}",
        "spec": sections.of(review),
        "about": f"A reviewer {review.verdict} this reply: “{disguise(review.draft.text)}”",
        **from_reviews.of(review.draft, disguise),
    }
    written["conversation"][-1]["expect"] = expecting.from_review(review, disguise)
    text = suite.as_yaml([written])
    made = MadeCase.objects.create(name=_name_in(text), text=text, review=review, made_by=lead)
    events.record("case.made", made, actor=actor, review=review.pk)
    return made


@transaction.atomic
def amend(made: MadeCase, text: str, *, seen: int, actor: Actor) -> None:
    actor.require(Role.LEAD)
    if len(text) > LONGEST_CASE:
        raise Invalid(f"A case has up to {LONGEST_CASE:,} characters.")
    if _name_in(text) != made.name:
        raise Invalid(f"Keep its name, {made.name}, since results are filed under it.")
    _change(made, "case.amended", seen, actor, text=text)


@transaction.atomic
def set_retired(made: MadeCase, retired: bool, *, seen: int, actor: Actor) -> None:
    actor.require(Role.LEAD)
    _change(made, "case.retired" if retired else "case.brought_back", seen, actor, retired=retired)


def _name_in(text: str) -> str:
    entries = suite.read(text, "The case")
    if len(entries) != 1:
        raise Invalid("Write exactly one case.")
    return entries[0].name


def _change(made: MadeCase, event: str, seen: int, actor: Actor, **fields: object) -> None:
    as_seen = MadeCase.objects.filter(pk=made.pk, revision=seen)
    if not as_seen.update(revision=F("revision") + 1, **fields):
        raise Stale("Somebody changed this case after you opened it. Nothing was saved.")
    events.record(event, made, actor=actor)
