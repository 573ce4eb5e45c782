"""The queue's order, and the claims that give each draft to one reviewer at a time.

A claim is taken by a conditional update, so only one reviewer can win it. It expires unless it is
renewed.
"""

from typing import Any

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
    """Return the queue: imminent departures, soonest first, and then the longest waits."""
    imminent = Case(When(urgency.is_imminent("departs"), then=F("departs")))
    return (
        waiting()
        .annotate(imminent=imminent)
        .order_by(F("imminent").asc(nulls_last=True), "waiting_since", "id")
    )


@policy.read_once()
def take_next(*, actor: Actor) -> int | None:
    """Claim the draft that the reviewer already has, or else the most urgent. Return its id."""
    staff = actor.require(*CONTACT_CENTRE)
    claimed = waiting().filter(claimed_by=staff, claimed_until__gt=timezone.now())
    candidates = list(claimed.values_list("pk", flat=True)) or _most_urgent()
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
        waiting().filter(claimed_by=staff).exclude(pk=draft.pk).update(claimed_until=None)
    return won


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
    now = timezone.now()
    is_theirs = Q(claimed_by=staff, claimed_until__gt=now)
    return bool(
        waiting()
        .filter(_is_free() | is_theirs, pk=draft_id)
        .update(
            claimed_by=staff,
            claimed_at=Case(When(is_theirs, then=F("claimed_at")), default=now),
            claimed_until=now + CLAIM_TIME.get(),
        )
    )


def _is_free() -> Q:
    return Q(claimed_until=None) | Q(claimed_until__lte=timezone.now())
