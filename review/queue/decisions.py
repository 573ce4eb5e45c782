"""A reviewer's decision to send, edit or reject a draft.

A decision is stored first, and can be undone for a few seconds. After that, `carry_out_due` takes
it to the door. If the door refuses, the decision is dropped and the reviewer is told.
"""

from datetime import datetime, timedelta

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
from review.models import MAX_REPLY_LENGTH, Draft, Review, clean_text
from review.queue import claims, intake
from review.translated import Reply, is_same

Verdict = Review.Verdict
OUT_OF_DATE = (AllOffersWithdrawn, drafts.Outdated, FeedStale)
"""Refusals that no edit can fix, so the assistant writes a new draft."""
_DROPPED = Draft.objects.only("dropped")


class NeedsCategory(Invalid):
    """An edit or a rejection came without the `Category` that says what was wrong."""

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
    category: int | None = None,
    overruling: Overruling = NOT_OVERRULED,
    actor: Actor,
) -> Review:
    """Record a decision to send the draft as `text`, which is its own text or an edit of it.

    `translation` is an edit of the draft's. `shown` is the `Reply.digest` of what the reviewer saw
    that the passenger would get.
    """
    staff = actor.require(*CONTACT_CENTRE)
    draft = _lock(draft, staff)
    text = clean_text(text, max_length=MAX_REPLY_LENGTH)
    if KILL_SWITCH.get():
        raise drafts.kill_switch_error()
    drafts.check_current(draft)
    is_as_drafted = (
        is_same(text, draft.text) if draft.language else text.split() == draft.text.split()
    )
    text = draft.text if is_as_drafted else text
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
        category=category if is_edited else None,
        text=text,
        translation=reply.translation,
        overrule=overruling.reason.strip(),
        overruled=list(overruling.keys),
    )
    return _decide(draft, review, actor)


@transaction.atomic
def reject(draft: Draft, *, category: int | None, actor: Actor) -> Review:
    """Record a decision to reject the draft and take over the conversation."""
    staff = actor.require(*CONTACT_CENTRE)
    review = Review(reviewer=staff, verdict=Verdict.REJECTED, category=category)
    return _decide(_lock(draft, staff), review, actor)


@transaction.atomic
def undo(draft: Draft, *, actor: Actor) -> str:
    """Cancel a decision that has not been carried out, and give the draft back to its reviewer.

    Return their reason for overruling the checks, if any, so that the page can show it again.
    """
    staff = actor.require(*CONTACT_CENTRE)
    draft = drafts.lock(draft)
    if draft.state != Draft.State.DECIDED or draft.review.reviewer != staff:
        raise Stale(f"There is nothing to undo. {drafts.why_closed(draft)}".strip())
    _requeue(draft, "review.undone", actor)
    claims.take(draft, actor=actor)
    return draft.review.overrule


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


def _lock(draft: Draft, staff: Staff) -> Draft:
    """Lock the draft. Raise `Stale` unless it is waiting and no colleague has claimed it."""
    draft = drafts.lock(draft)
    if closed := drafts.why_closed(draft):
        raise Stale(f"{closed} Nothing changed.")
    if draft.is_claimed_by_other(staff):
        raise Stale(f"{draft.holder} has this draft now. Nothing changed.")
    return draft


def _decide(draft: Draft, review: Review, actor: Actor) -> Review:
    """Save the review and start its time to undo, or carry it out at once if that time is zero."""
    if review.verdict != Verdict.SENT and review.category is None:
        raise NeedsCategory
    now, time_to_undo = timezone.now(), UNDO_TIME.get()
    review.draft, review.release = draft, draft.release
    review.at, review.due_at = now, now + time_to_undo
    review.seconds = _time_spent(draft, review.reviewer, now).total_seconds()
    review.save()
    drafts.set_state(
        draft, Draft.State.DECIDED, "draft.decided", actor=actor, verdict=review.verdict
    )
    if not time_to_undo:
        door.carry_out(review)
    return review


def _time_spent(draft: Draft, staff: Staff, now: datetime) -> timedelta:
    """Return how long the reviewer had the draft. An expired claim counts only until it expired."""
    if draft.claimed_by_id != staff.pk or draft.claimed_at is None:
        return timedelta(0)
    return min(now, draft.claimed_until or now) - draft.claimed_at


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
