"""The door for words: the only code that shows a passenger what the assistant or staff wrote.

A reply gets through on a named reviewer's decision, or unreviewed if `sampling` allows that. Either
way it must pass the checks, unless its sender overrules them. The door verifies all of this itself,
whatever its callers have checked.

A reply's translation is checked with it, and is sent in its place.

Sending a reply shows its offers to the passenger. It never accepts an offer or pays.
"""

from collections.abc import Iterable
from typing import Any

from django.db import transaction

from rebooking.core import events, languages, policy
from rebooking.core.actors import DESK, Actor
from rebooking.core.errors import NotAllowed, Stale
from rebooking.models import Offer
from rebooking.offers import showing
from review import drafts, sampling, signals
from review.checks import Backing, Report, objections
from review.checks.objections import NOT_OVERRULED, Overruling
from review.checks.report import Translation
from review.conversations import handover, transcript
from review.models import (
    MAX_REPLY_LENGTH,
    Conversation,
    Draft,
    Handover,
    Message,
    Overrule,
    Review,
    clean_text,
)

Verdict = Review.Verdict
_BY_STAFF = "staff.replied"


@transaction.atomic
@policy.read_once()
def carry_out(review: Review) -> None:
    """Act on a reviewer's decision: send the draft, or reject it.

    Rejecting hands the conversation to the reviewer, since the passenger still needs an answer.
    """
    actor = Actor.of(review.reviewer)
    actor.require(*handover.CONTACT_CENTRE)
    draft = _lock(review.draft, Draft.State.DECIDED)
    if not Review.objects.filter(pk=review.pk).update(due_at=None):
        raise Stale("This decision was undone. Nothing changed.")
    events.record("draft.reviewed", review, actor=actor, **_review_event_data(review))
    if review.verdict == Verdict.REJECTED:
        drafts.set_state(draft, Draft.State.REJECTED, "draft.rejected", actor=actor)
        handover.hand_over(draft.conversation, Handover.Reason.DRAFT_REJECTED, actor=actor)
    else:
        event = "reply.sent" if review.verdict == Verdict.SENT else "reply.edited_and_sent"
        overruling = Overruling(review.overrule, review.overruled)
        _send(
            draft,
            review.text,
            review.translation,
            overruling,
            event,
            actor,
            read_alone=not review.together,
        )


@transaction.atomic
@policy.read_once()
def send_unreviewed(draft: Draft) -> None:
    """Send a new draft that nobody has read. Raise `NotAllowed` if it needs a reviewer."""
    draft = _lock(draft, Draft.State.NEW)
    if why := sampling.why_reviewed(draft):
        raise NotAllowed(f"A person must read this draft. {why.label}.")
    _send(
        draft,
        draft.text,
        draft.translation,
        NOT_OVERRULED,
        "reply.sent_unreviewed",
        DESK,
        read_alone=False,
    )


@transaction.atomic
@policy.read_once()
def answer_in_person(
    conversation: Conversation,
    *,
    text: str,
    translation: Translation | None = None,
    offers: Iterable[Offer] = (),
    with_buttons: bool = False,
    is_ready_made: bool = False,
    overruling: Overruling = NOT_OVERRULED,
    seen: int,
    actor: Actor,
) -> Message:
    """Send a reply that a member of staff wrote, in a conversation that is with staff.

    `seen` is the number of the latest message that they had read. The reply is refused if another
    has arrived since. `is_ready_made` logs that a saved or shared wording answered them.
    """
    text = clean_text(text, max_length=MAX_REPLY_LENGTH)
    handover.lock_for_staff(conversation, seen=seen, actor=actor)
    backing = Backing(list(offers), by_staff=True, translation=translation)
    report = objections.require_clear(conversation, text, backing, overruling)
    fields = {"has_buttons": with_buttons, "logged": {"ready_made": True} if is_ready_made else {}}
    return _deliver(
        conversation, text, backing, report, overruling, _BY_STAFF, actor, None, **fields
    )


@transaction.atomic
@policy.read_once()
def announce(
    conversation: Conversation, *, text: str, translation: Translation | None = None, actor: Actor
) -> Message:
    """Send what a member of staff tells everyone on a flight, whoever has the conversation.

    It answers nothing, so the passenger's wait, place, owner and draft stay as they are.
    """
    actor.require(*handover.CONTACT_CENTRE)
    text = clean_text(text, max_length=MAX_REPLY_LENGTH)
    conversation.lock()
    backing = Backing(by_staff=True, translation=translation)
    report = objections.require_clear(conversation, text, backing, NOT_OVERRULED)
    fields = {"is_announcement": True, "logged": {"announcement": True}}
    return _deliver(
        conversation, text, backing, report, NOT_OVERRULED, _BY_STAFF, actor, None, **fields
    )


def _lock(draft: Draft, expected: Draft.State) -> Draft:
    draft = drafts.lock(draft)
    if draft.state != expected:
        raise Stale(f"{drafts.why_closed(draft)} Nothing changed.")
    return draft


def _send(
    draft: Draft,
    text: str,
    translation: str,
    overruling: Overruling,
    event: str,
    actor: Actor,
    *,
    read_alone: bool,
) -> None:
    """Check that the draft may still go out, then deliver it as `text` or its translation."""
    if policy.kill_switch_is_on():
        raise drafts.kill_switch_error()
    # `agent.releases.rollouts.refuse_rolled_back_draft` raises if its release was rolled back.
    signals.sending.send(Draft, draft=draft)
    drafts.check_current(draft)
    drafts.snapshot_booking(draft)
    backing = objections.backing_of(draft, text, translation)
    report = objections.require_draft_clear(draft, text, backing, overruling)
    if not (read_alone or report.is_vouched_for):
        raise NotAllowed(
            "A person must read this draft alone, since the checks cannot vouch for it."
        )
    draft.state, draft.conversation.state = Draft.State.SENT, Conversation.State.WITH_PASSENGER
    draft.save(update_fields=["state"])
    _deliver(draft.conversation, text, backing, report, overruling, event, actor, draft)


def _deliver(
    conversation: Conversation,
    text: str,
    backing: Backing,
    report: Report,
    overruling: Overruling,
    event: str,
    actor: Actor,
    draft: Draft | None = None,
    **fields: Any,
) -> Message:
    """Add the reply to the transcript, log any overruled findings, and show its offers."""
    if backing.translation and report.translation:
        fields["language"] = backing.translation.language
        fields["translations"] = {languages.ENGLISH: text}
    message = transcript.append(
        conversation,
        Message.Role.ASSISTANT if draft else Message.Role.STAFF,
        report.translation or text,
        event=event,
        actor=actor,
        sent_by=actor.staff,
        draft=draft,
        citations=list(report.citations),
        **fields,
    )
    if found := objections.in_report(report, text):
        logged = Overrule.objects.create(message=message, findings=found, reason=overruling.reason)
        events.record("findings.overruled", logged, actor=actor, kinds=drafts.kinds_of(found))
    message.offers.add(*showing.show(conversation.booking, backing.offers, actor=actor))
    if not message.is_announcement:
        conversation.save(update_fields=["state", *conversation.end_wait()])
    return message


def _review_event_data(review: Review) -> dict[str, object]:
    """Return the event data from which the oversight dashboard counts reviews."""
    waited = review.at - (review.draft.waiting_since or review.at)
    return {
        "release": review.release,
        "verdict": review.verdict,
        "reason": review.reason,
        "category": review.category,
        "together": bool(review.together),
        "seconds": round(review.seconds, 1),
        "waited": round(waited.total_seconds()),
    }
