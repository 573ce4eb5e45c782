"""The queue's order, and the claims that give each draft to one reviewer at a time.

A claim is taken by a conditional update, so only one reviewer can win it. It expires unless it is
renewed.
"""

from typing import Any

from django.db import transaction
from django.db.models import Case, F, Q, QuerySet, When
from django.utils import timezone

from rebooking.core import policy
from rebooking.core.actors import Actor
from rebooking.core.models import Staff
from rebooking.core.policy import CLAIM_TIME
from review.conversations import urgency
from review.conversations.handover import CONTACT_CENTRE
from review.models import Draft


def waiting() -> QuerySet[Draft]:
    return Draft.objects.filter(state=Draft.State.WAITING)


def in_order() -> QuerySet[Draft]:
    """Return the queue, most urgent first."""
    return by_urgency(waiting())


def by_urgency(drafts: QuerySet[Draft]) -> QuerySet[Draft]:
    """Sort drafts: imminent departures, soonest first, and then the longest waits."""
    imminent = Case(When(urgency.is_imminent("departs"), then=F("departs")))
    return drafts.annotate(imminent=imminent).order_by(
        F("imminent").asc(nulls_last=True), "waiting_since", "id"
    )


def held_by(staff: Staff) -> QuerySet[Draft]:
    return waiting().filter(_is_held_by(staff))


def open_to(staff: Staff) -> QuerySet[Draft]:
    """Return the waiting drafts that no colleague has."""
    return waiting().filter(_is_free() | _is_held_by(staff))


@policy.read_once()
def take_next(*, actor: Actor) -> int | None:
    """Claim the draft that the reviewer already has, or else the most urgent. Return its id."""
    staff = actor.require(*CONTACT_CENTRE)
    candidates = list(held_by(staff).values_list("pk", flat=True))
    if len(candidates) > 1:  # They have left a group.
        held_by(staff).update(claimed_until=None)
        candidates = []
    candidates = candidates or _most_urgent()
    while candidates:
        for draft_id in candidates:
            if _claim(draft_id, staff):
                return draft_id
        candidates = _most_urgent()
    return None


def take(draft: Draft, *, actor: Actor) -> bool:
    """Claim or renew this draft, and release any other. Return whether the claim succeeded."""
    staff = actor.require(*CONTACT_CENTRE)
    if won := _claim(draft.pk, staff):
        _release_others([draft.pk], staff)
    return won


@transaction.atomic
def take_many(among: QuerySet[Draft], *, most: int, actor: Actor) -> list[int]:
    """Claim or renew the `most` most urgent of these drafts, and release any other.

    Return their ids. Rows that a colleague is claiming at this moment are passed over.
    """
    staff = actor.require(*CONTACT_CENTRE)
    free = by_urgency(among & open_to(staff)).select_for_update(skip_locked=True)
    if ids := list(free.values_list("pk", flat=True)[:most]):
        _claim_all(ids, staff)
        _release_others(ids, staff)
    return ids


def put_back(draft: Draft, *, actor: Actor) -> None:
    """Release the reviewer's claim on the draft."""
    waiting().filter(pk=draft.pk, claimed_by=actor.staff).update(claimed_until=None)


def release_after_role_loss(staff: Staff, **_: Any) -> None:
    """Release the claims of someone who may no longer review."""
    if not staff.appointments.filter(role__in=CONTACT_CENTRE).exists():
        waiting().filter(claimed_by=staff).update(claimed_until=None)


def save_edit(draft: Draft, text: str, translation: str | None = None, *, actor: Actor) -> bool:
    """Autosave a reviewer's edit, unless a colleague has the draft. Return whether it was saved.

    It is saved even if the draft has just been superseded, so that the typing is not lost.
    """
    staff = actor.require(*CONTACT_CENTRE)
    open_to_them = _is_free() | Q(claimed_by=staff)
    undecided = Q(state__in=(Draft.State.WAITING, Draft.State.SUPERSEDED))
    undecided &= ~Q(text="")  # Never store new text on an erased draft.
    if translation is None or not draft.language:
        translation = draft.translation
    edit: dict[str, Any] = {"edit": text, "translation_edit": translation, "edited_by": staff}
    if (text, translation) == (draft.text, draft.translation):
        edit = {"edit": "", "translation_edit": "", "edited_by": None}
    return bool(Draft.objects.filter(open_to_them, undecided, pk=draft.pk).update(**edit))


def _most_urgent() -> list[int]:
    return [draft.pk for draft in urgency.most_urgent(waiting().filter(_is_free()).only("pk"))]


def _claim(draft_id: int, staff: Staff) -> bool:
    return bool(_claim_all([draft_id], staff))


def _claim_all(ids: list[int], staff: Staff) -> int:
    now = timezone.now()
    return (
        open_to(staff)
        .filter(pk__in=ids)
        .update(
            claimed_by=staff,
            claimed_at=Case(When(_is_held_by(staff), then=F("claimed_at")), default=now),
            claimed_until=now + CLAIM_TIME.get(),
        )
    )


def _release_others(ids: list[int], staff: Staff) -> None:
    waiting().filter(claimed_by=staff).exclude(pk__in=ids).update(claimed_until=None)


def _is_held_by(staff: Staff) -> Q:
    return Q(claimed_by=staff, claimed_until__gt=timezone.now())


def _is_free() -> Q:
    return Q(claimed_until=None) | Q(claimed_until__lte=timezone.now())
