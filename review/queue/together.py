"""Reviewing drafts that share a wording as one group.

A group saves only reading time. Each draft in it gets its own decision, and goes through the door
like any other.

    group = together.take_next(actor=actor)
    together.send(group.wording, shown=group.ids, ticked=group.ids, actor=actor)
"""

import uuid
from collections.abc import Collection
from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from rebooking.core import events, policy
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Staff
from rebooking.core.policy import KILL_SWITCH, UNDO_TIME
from review import drafts
from review.conversations import urgency
from review.conversations.handover import CONTACT_CENTRE
from review.models import Draft, Review
from review.queue import claims, decisions

MAX_ROWS = 20
MIN_ROWS = 2

_MAY_BE_GROUPED = ~Q(wording="") & Q(edit="")


@dataclass(frozen=True)
class Group:
    """Drafts that have one wording, most urgent first."""

    wording: str
    ids: list[int]


@dataclass(frozen=True)
class Backlog:
    """The drafts that a reviewer could take now, by the way in which they can be reviewed."""

    grouped: int
    alone: int
    urgent: Draft | None
    """The most urgent of them all, if it must be read alone and its flight is imminent."""


@dataclass
class Outcome:
    """What became of a group's drafts."""

    lot: uuid.UUID = field(default_factory=uuid.uuid4)
    """The `together` of its reviews, by which they are undone."""
    sent: list[Review] = field(default_factory=list)
    unticked: list[Draft] = field(default_factory=list)
    refused: dict[Draft, str] = field(default_factory=dict)
    """Those that were ticked and not sent, with why."""


# Finding groups


def backlog(staff: Staff) -> Backlog:
    """Count what is open to this reviewer."""
    free = claims.open_to(staff)
    in_groups = _in_groups(free)
    grouped = in_groups.count()
    first = claims.by_urgency(free.filter(urgency.is_imminent("departs"))).first()
    is_alone = first and not in_groups.filter(pk=first.pk).exists()
    return Backlog(grouped, free.count() - grouped, first if is_alone else None)


def others_like(draft: Draft, staff: Staff) -> int:
    """Return how many drafts this reviewer could read together with this one."""
    if not draft.wording or draft.edit:
        return 0
    return _with_wording(claims.open_to(staff), draft.wording).exclude(pk=draft.pk).count()


def peek(staff: Staff) -> Group | None:
    """Return the most urgent group, without claiming it."""
    free = claims.open_to(staff)
    for wording in _most_urgent_wordings(free):
        rows = claims.by_urgency(_with_wording(free, wording))[:MAX_ROWS]
        return Group(wording, list(rows.values_list("pk", flat=True)))
    return None


@policy.read_once()
def take_next(*, actor: Actor) -> Group | None:
    """Claim the group that the reviewer already has, or else the most urgent draft's."""
    staff = actor.require(*CONTACT_CENTRE)
    for among in (claims.held_by(staff), claims.open_to(staff)):
        for wording in _most_urgent_wordings(among):
            if ids := claims.take_many(_with_wording(among, wording), most=MAX_ROWS, actor=actor):
                return Group(wording, ids)
    return None


def keep(ids: Collection[int], *, actor: Actor) -> None:
    """Renew the reviewer's claims on the drafts that their page shows."""
    theirs = claims.waiting().filter(_MAY_BE_GROUPED, pk__in=ids, claimed_by=actor.staff)
    claims.take_many(theirs, most=MAX_ROWS, actor=actor)


def _with_wording(among: QuerySet[Draft], wording: str) -> QuerySet[Draft]:
    return among.filter(_MAY_BE_GROUPED, wording=wording)


def _in_groups(among: QuerySet[Draft]) -> QuerySet[Draft]:
    among = among.filter(_MAY_BE_GROUPED)
    sizes = among.order_by().values("wording").annotate(size=Count("pk"))
    return among.filter(wording__in=sizes.filter(size__gte=MIN_ROWS).values("wording"))


def _most_urgent_wordings(among: QuerySet[Draft]) -> list[str]:
    first = urgency.most_urgent(_in_groups(among).only("wording"))
    return list(dict.fromkeys(draft.wording for draft in first))


# Deciding


def send(wording: str, *, shown: Collection[int], ticked: Collection[int], actor: Actor) -> Outcome:
    """Send the `ticked` drafts of a group, and leave the rest of those `shown` to be read alone.

    Each draft has its own transaction, so one that cannot be sent holds up no other. Sending the
    same group again changes nothing.
    """
    staff = actor.require(*CONTACT_CENTRE)
    if not (wording and 0 < len(shown) <= MAX_ROWS and set(ticked) <= set(shown)):
        raise Invalid(f"Tick only drafts from one group of up to {MAX_ROWS}. Nothing was sent.")
    if KILL_SWITCH.get():
        raise drafts.kill_switch_error()
    outcome = Outcome()
    share = decisions.Share(outcome.lot, rows=len(shown))
    rows = Draft.objects.filter(pk__in=shown).exclude(review__reviewer=staff)
    for draft in claims.by_urgency(rows.select_related("conversation__booking")):
        if draft.pk not in ticked:
            if _untick(draft, wording, share, actor):
                outcome.unticked.append(draft)
            continue
        try:
            outcome.sent.append(_send_one(draft, wording, share, actor))
        except decisions.OUT_OF_DATE as refusal:
            drafts.redraft(draft)
            outcome.refused[draft] = f"{refusal} The assistant is writing a new one."
        except Stale as refusal:
            outcome.refused[draft] = str(refusal).removesuffix(" Nothing changed.")
            _leave_alone(draft, actor)
        except Refusal:
            outcome.refused[draft] = "It no longer passes every check, so read it alone."
            _leave_alone(draft, actor)
    # The time to undo runs from now for all of them, however long the first ones have waited.
    _pending(outcome.lot).update(due_at=timezone.now() + UNDO_TIME.get())
    return outcome


@transaction.atomic
def undo(lot: uuid.UUID, *, actor: Actor) -> list[Draft]:
    """Cancel those of a group's decisions that have not been carried out, and return their drafts.

    The reviewer gets them back as a group. Those that were unticked stay out of it.
    """
    staff = actor.require(*CONTACT_CENTRE)
    theirs = _pending(lot).filter(reviewer=staff, draft__state=Draft.State.DECIDED)
    lock(Space.BOOKING, *theirs.values_list("draft__conversation__booking", flat=True))
    undone = [review.draft for review in theirs.select_related("draft__conversation")]
    if not undone:
        raise Stale("There is nothing to undo. The time for that is over.")
    for draft in undone:
        decisions.cancel(draft, actor=actor)
    ids = [draft.pk for draft in undone]
    claims.take_many(claims.waiting().filter(pk__in=ids), most=MAX_ROWS, actor=actor)
    return undone


def _pending(lot: uuid.UUID) -> QuerySet[Review]:
    return Review.objects.filter(together=lot, due_at__isnull=False)


@transaction.atomic
def _send_one(draft: Draft, wording: str, share: decisions.Share, actor: Actor) -> Review:
    """Send a draft, if it is still what this reviewer's page showed."""
    staff = actor.require(*CONTACT_CENTRE)
    draft = decisions.lock_waiting(draft, staff)
    if draft.claimed_by_id != staff.pk:
        raise Stale("It is not one of the drafts that you have now.")
    if draft.wording != wording or draft.edit:
        raise Stale("It has been edited or unticked since, so read it alone.")
    return decisions.send(draft, text=draft.text, share=share, actor=actor)


@transaction.atomic
def _untick(draft: Draft, wording: str, share: decisions.Share, actor: Actor) -> bool:
    """Keep a draft, and any that has replaced it, out of groups. Return False if it is too late."""
    staff = actor.require(*CONTACT_CENTRE)
    draft = drafts.lock(draft)
    if draft.wording != wording or draft.state not in (Draft.State.WAITING, Draft.State.SUPERSEDED):
        return False
    seconds = decisions.seconds_spent(draft, staff, share)
    draft.wording, draft.unticked_by = "", staff
    draft.save(update_fields=["wording", "unticked_by"])
    claims.waiting().filter(conversation=draft.conversation_id).update(wording="")
    claims.put_back(draft, actor=actor)
    about = {"release": draft.release, "seconds": round(seconds, 1)}
    events.record("draft.unticked", draft, actor=actor, **about)
    return True


def _leave_alone(draft: Draft, actor: Actor) -> None:
    """Move the reviewer's refused draft to the single queue, or every group would refuse it."""
    theirs = claims.waiting().filter(pk=draft.pk, claimed_by=actor.staff)
    theirs.update(wording="", claimed_until=None)
