"""One reviewer at a time has a draft. A claim is a conditional update, and lapses by itself."""

from typing import Any

from django.db.models import Case, F, Q, QuerySet, When
from django.utils import timezone

from rebooking.core import policy_kinds
from rebooking.core.actors import Actor
from rebooking.core.models import Staff
from rebooking.core.policy import CLAIM_TIME
from review.conversations import urgency
from review.conversations.handover import CONTACT_CENTRE
from review.models import Draft


def waiting() -> QuerySet[Draft]:
    return Draft.objects.filter(state=Draft.State.WAITING)


def in_order() -> QuerySet[Draft]:
    """Imminent departures, soonest first, and then the longest wait."""
    imminent = Case(When(urgency.is_imminent("departs"), then=F("departs")))
    return (
        waiting()
        .annotate(imminent=imminent)
        .order_by(F("imminent").asc(nulls_last=True), "waiting_since", "id")
    )


@policy_kinds.read_once()
def take_next(*, actor: Actor) -> int | None:
    """The id of the draft that they already have, or else of the most urgent that is free."""
    staff = actor.require(*CONTACT_CENTRE)
    theirs = waiting().filter(claimed_by=staff, claimed_until__gt=timezone.now())
    candidates = list(theirs.values_list("pk", flat=True)) or _most_urgent()
    while candidates:
        for draft_id in candidates:
            if _claim(draft_id, staff):
                return draft_id
        candidates = _most_urgent()
    return None


def take(draft: Draft, *, actor: Actor) -> bool:
    """Claim this draft or keep it for longer, and let go of any other."""
    staff = actor.require(*CONTACT_CENTRE)
    if won := _claim(draft.pk, staff):
        waiting().filter(claimed_by=staff).exclude(pk=draft.pk).update(claimed_until=None)
    return won


def put_back(draft: Draft, *, actor: Actor) -> None:
    waiting().filter(pk=draft.pk, claimed_by=actor.staff).update(claimed_until=None)


def release_after_role_loss(staff: Staff, **_: Any) -> None:
    if not staff.appointments.filter(role__in=CONTACT_CENTRE).exists():
        waiting().filter(claimed_by=staff).update(claimed_until=None)


def save_edit(draft: Draft, text: str, *, actor: Actor) -> bool:
    """Kept even if the draft has just been superseded, but never over a colleague's."""
    staff = actor.require(*CONTACT_CENTRE)
    open_to_them = _is_free() | Q(claimed_by=staff)
    undecided = Q(state__in=(Draft.State.WAITING, Draft.State.SUPERSEDED))
    undecided &= ~Q(text="")  # An erased draft takes no new words.
    is_changed = text != draft.text
    edit = {"edit": text, "edited_by": staff} if is_changed else {"edit": "", "edited_by": None}
    return bool(Draft.objects.filter(open_to_them, undecided, pk=draft.pk).update(**edit))


def _most_urgent() -> list[int]:
    return [each.pk for each in urgency.most_urgent(waiting().filter(_is_free()).only("pk"))]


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
