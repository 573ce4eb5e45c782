"""A reviewer's decision to send, edit or reject a draft.

A decision is stored first, and can be undone for a few seconds. After that, `carry_out_due` takes
it to the door. If the door refuses, the decision is dropped and the reviewer is told.
"""

from dataclasses import dataclass
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from rebooking.bookings.feed import FeedStale
from rebooking.core import jobs, policy
from rebooking.core.actors import DESK, Actor
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.core.models import Staff
from rebooking.core.policy import KILL_SWITCH, UNDO_TIME
from rebooking.offers.showing import AllOffersWithdrawn
from review import door, drafts
from review.checks import objections
from review.checks.objections import NOT_OVERRULED, Overruling
from review.conversations.handover import CONTACT_CENTRE
from review.models import MAX_REPLY_LENGTH, Draft, EditReason, Review, clean_text
from review.queue import claims, intake
from review.translated import Reply, is_same

Verdict = Review.Verdict
OUT_OF_DATE = (AllOffersWithdrawn, drafts.Outdated, FeedStale)
"""Refusals that no edit can fix, so the assistant writes a new draft."""
_DROPPED = Draft.objects.only("dropped")


@dataclass(frozen=True)
class Share:
    """A draft's part in a group that was read together."""

    lot: UUID
    rows: int
    """How many drafts the reviewer's time is divided among."""


class NeedsReason(Invalid):
    """An edit or a rejection came without saying what was wrong."""

    code = "needs_category"

    def __init__(self) -> None:
        super().__init__("Say why the draft was not right. Nothing has been sent.")


class NotShown(Invalid):
    """The English of a translated draft was edited, and the page had yet to show the result."""

    code = "not_shown"

    def __init__(self, reply: Reply) -> None:
        step = "tick the box under it" if reply.needs_vouching else "press Send again"
        super().__init__(f"Not sent yet. Read what the passenger will get, and {step}.")


@transaction.atomic
@policy.read_once()
def send(
    draft: Draft,
    *,
    text: str,
    translation: str | None = None,
    shown: str = "",
    reason: str = "",
    category: int | None = None,
    overruling: Overruling = NOT_OVERRULED,
    share: Share | None = None,
    actor: Actor,
) -> Review:
    """Record a decision to send the draft as `text`, which is its own text or an edit of it.

    `translation` is an edit of the draft's. `shown` is the `Reply.digest` of what the reviewer saw
    that the passenger would get. An edit needs an `EditReason`, or a `Category` outright.
    """
    staff = actor.require(*CONTACT_CENTRE)
    draft = lock_waiting(draft, staff)
    text = clean_text(text, max_length=MAX_REPLY_LENGTH)
    if KILL_SWITCH.get():
        raise drafts.kill_switch_error()
    drafts.check_current(draft)
    text = draft.text if is_same(text, draft.text) else text
    reply = Reply(draft, text, draft.translation if translation is None else translation)
    is_edited = reply.is_edited
    # Otherwise the page has just checked this text, and the door will check it again.
    if is_edited or overruling.keys:
        drafts.snapshot_booking(draft)
        backing = objections.backing_of(draft, text, reply.typed)
        objections.require_draft_clear(draft, text, backing, overruling)
    if reply.needs_showing and shown != reply.digest:
        raise NotShown(reply)
    if is_edited:
        claims.save_edit(draft, text, reply.typed, actor=actor)
    review = Review(
        reviewer=staff,
        verdict=Verdict.EDITED if is_edited else Verdict.SENT,
        reason=reason if is_edited else "",
        category=category if is_edited else None,
        text=text,
        translation=reply.translation,
        overrule=overruling.reason.strip(),
        overruled=list(overruling.keys),
    )
    return _decide(draft, review, actor, share)


@transaction.atomic
def reject(draft: Draft, *, reason: str = "", category: int | None = None, actor: Actor) -> Review:
    """Record a decision to reject the draft and take over the conversation."""
    staff = actor.require(*CONTACT_CENTRE)
    review = Review(reviewer=staff, verdict=Verdict.REJECTED, reason=reason, category=category)
    return _decide(lock_waiting(draft, staff), review, actor)


@transaction.atomic
def undo(draft: Draft, *, actor: Actor) -> str:
    """Cancel a decision that has not been carried out, and give the draft back to its reviewer.

    Return their reason for overruling the checks, if any, so that the page can show it again.
    """
    overrule = cancel(draft, actor=actor).overrule
    claims.take(draft, actor=actor)
    return overrule


@transaction.atomic
def cancel(draft: Draft, *, actor: Actor) -> Review:
    """Delete the reviewer's own decision if it has not been carried out, and return it."""
    staff = actor.require(*CONTACT_CENTRE)
    draft = drafts.lock(draft)
    if draft.state != Draft.State.DECIDED or draft.review.reviewer != staff:
        raise Stale(f"There is nothing to undo. {drafts.why_closed(draft)}".strip())
    _requeue(draft, "review.undone", actor)
    return draft.review


def carry_out_due() -> None:
    """Periodic job: take decisions to the door once their time to undo is over."""
    due = Review.objects.filter(due_at__lte=timezone.now()).select_related("draft", "reviewer")
    jobs.run_each(due.order_by("due_at")[: jobs.BATCH], _carry_out_or_give_up)


def dropped_for(staff: Staff) -> QuerySet[Draft]:
    """Return drafts on which this reviewer's decision was dropped, and they have not been told."""
    return _DROPPED.filter(to_tell=staff.pk)


def pop_dropped_for(staff: Staff) -> list[Draft]:
    """Return `dropped_for(staff)`, and mark the reviewer as told."""
    if dropped := list(dropped_for(staff)):
        dropped_for(staff).filter(pk__in=[draft.pk for draft in dropped]).update(to_tell=None)
    return dropped


def lock_waiting(draft: Draft, staff: Staff) -> Draft:
    """Lock the draft. Raise `Stale` unless it is waiting and no colleague has claimed it."""
    draft = drafts.lock(draft)
    if closed := drafts.why_closed(draft):
        raise Stale(f"{closed} Nothing changed.")
    if draft.is_claimed_by_other(staff):
        raise Stale(f"{draft.holder} has this draft now. Nothing changed.")
    return draft


def _decide(draft: Draft, review: Review, actor: Actor, share: Share | None = None) -> Review:
    """Save the review and start its time to undo, or carry it out at once if that time is zero."""
    if review.reason:
        review.category = EditReason(review.reason).usual_category
    if review.verdict != Verdict.SENT and review.category is None:
        raise NeedsReason
    now, time_to_undo = timezone.now(), UNDO_TIME.get()
    review.draft, review.release = draft, draft.release
    review.at, review.due_at = now, now + time_to_undo
    review.seconds = seconds_spent(draft, review.reviewer, share)
    review.together = share.lot if share else None
    review.save()
    drafts.set_state(
        draft, Draft.State.DECIDED, "draft.decided", actor=actor, verdict=review.verdict
    )
    if not time_to_undo:
        door.carry_out(review)
    return review


def seconds_spent(draft: Draft, staff: Staff, share: Share | None) -> float:
    """Return how long the reviewer had the draft. An expired claim counts only until it expired."""
    if draft.claimed_by_id != staff.pk or draft.claimed_at is None:
        return 0
    now = timezone.now()
    spent = min(now, draft.claimed_until or now) - draft.claimed_at
    return spent.total_seconds() / (share.rows if share else 1)


def _carry_out_or_give_up(review: Review) -> None:
    with intake.hand_over_if_stuck(review.draft, due_at=review.due_at or review.at):
        _carry_out(review)


@transaction.atomic
def _carry_out(review: Review) -> None:
    """Take one decision to the door. If that refuses, requeue the draft or have it rewritten."""
    draft = drafts.lock(review.draft)
    if not Review.objects.filter(pk=review.pk).exclude(due_at=None).exists():
        return
    if draft.state != Draft.State.DECIDED:
        _note_dropped(draft, review, drafts.why_closed(draft))
        review.delete()
        return
    try:
        door.carry_out(review)
    except Refusal as refusal:
        is_stopped = isinstance(refusal, objections.Stopped)
        _note_dropped(draft, review, "The checks now object to it." if is_stopped else str(refusal))
        _requeue(draft, "review.refused", DESK, code=refusal.code)
        if review.together:  # Or it would come back in a group, and be refused again.
            Draft.objects.filter(pk=draft.pk).update(wording="", claimed_until=None)
        if isinstance(refusal, OUT_OF_DATE):
            drafts.redraft(draft)


def _note_dropped(draft: Draft, review: Review, why: str) -> None:
    """Store a message that tells the reviewer why their decision was dropped."""
    names = draft.conversation.booking.names
    what = f"Your reply to {names} was not sent."
    if review.verdict == Verdict.REJECTED:
        what = f"You have not taken over from the assistant for {names}."
    draft.dropped, draft.to_tell = f"{what} {why}", review.reviewer
    draft.save(update_fields=["dropped", "to_tell"])


def _requeue(draft: Draft, event: str, actor: Actor, **data: object) -> None:
    """Delete the decision, and return the draft to the queue."""
    Review.objects.filter(draft=draft).delete()
    drafts.set_state(draft, Draft.State.WAITING, event, actor=actor, **data)
